"""Views of the work. None of them changes anything."""
