"""Runs on machines that share no disk with the study. See docs/clusters.md.

`dispatch` and `cluster` work in the study's process, and `host` in the executor's workers.
"""
