"""Failures that a user can act on. Each message names the cause and, where there is one, the way out."""


class GrindError(Exception):
    """A request was refused or has failed. The message is shown to the user, with no traceback."""

    exit_code = 1


class UsageError(GrindError):
    """The request itself is malformed."""

    exit_code = 2


class Interrupted(Exception):
    """Raised to stop work on a task where it is. The task is released, and is charged no attempt."""
