"""Taking turns to land, so that machines do not verify their batches only to lose the race for the branch."""

import hashlib
import time
from collections.abc import Callable, Sequence

from gitstate.actions.workspace import Workspace
from gitstate.store import refs
from gitstate.store.remote import Push, Remote

_COURTESY = 0.15
"""The share of its own turn's length for which a machine lets the others go first."""


class LandingTurns:
    """A lease on the target branch. It saves work and guards nothing: the landing push is what is fenced.

    No machine asks for it until it has lost a race, or has seen another hold it.
    """

    def __init__(
        self, workspace: Workspace, remote: Remote, branch: str, win: Callable[[Sequence[str]], bool]
    ) -> None:
        """`win` asks the remote for locks that are held here."""
        self._leases = workspace.leases
        self._remote = remote
        self._win = win
        self._lock = f"{refs.LANDING_LOCKS}{hashlib.sha256(branch.encode(errors='replace')).hexdigest()[:16]}"
        self._is_contended = False
        self._taken_at = self._not_before = 0.0

    def take(self, holder: str, *, has_lost_race: bool) -> bool:
        """Whether to go on now, as of the last fetch."""
        leases, remote = self._leases, self._remote
        if self._lock in leases.held and remote.seen(self._lock) == leases.held[self._lock]:
            return True
        is_taken = leases.expires_in(remote.copy_of(self._lock)) > 0
        self._is_contended = self._is_contended or is_taken or has_lost_race
        if not self._is_contended:
            return True
        leases.release(self._lock)
        if is_taken or time.monotonic() < self._not_before:
            return False
        self._taken_at = time.monotonic()
        return leases.acquire(self._lock, holder) and self._win([self._lock])

    def removal(self) -> list[Push]:
        """Goes with the landing push."""
        held = self._leases.held.get(self._lock)
        return (
            [self._remote.setting(self._lock, "", held)]
            if held and self._remote.seen(self._lock) == held
            else []
        )

    def give_up(self) -> None:
        """Releases the turn. If the landing push did not take the lock away, the next push of state does."""
        if self._lock in self._leases.held:
            self._leases.release(self._lock)
            self._not_before = time.monotonic() + _COURTESY * (time.monotonic() - self._taken_at)
