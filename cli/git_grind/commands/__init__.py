"""The commands that are not one action on one task."""
