"""The ways in which a call to a forge fails."""

from gitstate.errors import GrindError


class ForgeError(GrindError):
    """The forge said no, or it cannot be used as things are set up."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or 0 if there was none."""


class Outage(ForgeError):
    """The forge is down, silent or out of patience with us. The same call may work later."""
