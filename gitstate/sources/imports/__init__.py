"""Turning other tools' task files, and an agent's reading of prose, into entries for TASKS.md."""
