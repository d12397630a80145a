"""Works the queue: sessions, gates and landing."""
