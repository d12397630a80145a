"""Checking the state, and removing what is no longer needed."""
