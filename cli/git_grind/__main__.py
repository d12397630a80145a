"""Runs the program as `python -m git_grind`."""

from git_grind.main import main

main()
