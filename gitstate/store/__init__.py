"""State as git objects and refs, and the cache over them."""
