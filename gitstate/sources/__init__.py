"""Where tasks come from, apart from the log."""
