"""A run as pure rules: `step` schedules it, and `landing` orders one landing. Neither does any I/O."""
