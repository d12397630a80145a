"""Which task a slot gets, and when."""
