"""A task queue for coding agents, kept in git refs."""

__version__ = "0.2.0"
