"""What a change does to a project's tests and to the way that they are run. It runs nothing itself."""
