"""The hosts that take pull requests."""
