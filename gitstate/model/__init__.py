"""Tasks, events and the workflow, as pure functions."""
