"""Getting a session out of a backend that may be failing."""
