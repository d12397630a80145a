"""Notes, plans and slices."""
