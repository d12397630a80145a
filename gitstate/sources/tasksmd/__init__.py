"""Reading and editing TASKS.md files."""
