"""The front ends of git grind."""
