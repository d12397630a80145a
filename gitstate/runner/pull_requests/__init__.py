"""Landing by pull request: opening one, and following it until it is merged."""
