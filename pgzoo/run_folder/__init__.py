"""Run folders: their files, and how they are written and read. docs/runs.md has the format."""
