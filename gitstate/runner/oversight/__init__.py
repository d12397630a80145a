"""A run's limits, its orders, and what it tells people."""
