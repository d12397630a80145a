"""One function for each thing that can be done to a task."""
