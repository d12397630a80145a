"""One queue in several clones."""
