"""Where tasks are worked."""
