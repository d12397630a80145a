"""What a slot does with a task in each state."""
