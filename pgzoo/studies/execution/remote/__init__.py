"""Runs on machines that share no disk with the study. See docs/clusters.md.

`executor` and `cluster` work in the study's process, and `worker` in the executor's workers.
"""
