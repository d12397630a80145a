"""The order of one landing, as a generator: it yields requests, and is sent what became of each.

The runner carries them out with git, and the simulation in memory.
"""

from collections.abc import Generator, Sequence
from typing import Any, Literal

from msgspec import Struct

Outcome = Literal["done", "unreachable", "out_of_turn"]


class Rules(Struct, frozen=True):
    """What a way to land needs besides moving the branch."""

    has_remote: bool = False
    """A remote has a copy of the queue, which must be fetched at the last moment."""
    announces: bool = False
    """Other clones must be told first, because the branch that moves is this clone's own."""
    takes_turns: bool = False
    """Other machines move the same branch."""


class Fetch(Struct, frozen=True):
    """Fetch the target and the state. Answer: whether the remote could be reached."""


class TakeTurn(Struct, frozen=True):
    """Get the turn to land, if machines are taking turns. Answer: an `Outcome`, "done" to go on."""

    has_lost_race: bool


class Build(Struct, frozen=True):
    """Stack these tasks on the target's tip. Answer: the keys of those that may land and that apply."""

    keys: tuple[str, ...]


class Check(Struct, frozen=True):
    """Verify the stack. Answer: whether it passed. A task that fails alone has that logged."""


class Vet(Struct, frozen=True):
    """Show the stack to the batch's reviewer and the user's pre-push hook.

    Answer: "done", "changed" if a task was sent back, "refused" or "unreachable".
    """


class IssuePermit(Struct, frozen=True):
    """Decide again, and log the evidence. Answer: whether every task in the stack may still land."""


class Announce(Struct, frozen=True):
    """Log the landing, and push that against the leases. Answer: "done", "refused" or "unreachable"."""


class Move(Struct, frozen=True):
    """Move the target. Answer: "done", "raced", "in_the_way", "refused" or "unreachable"."""


class Conclude(Struct, frozen=True):
    """Log the completion or the retraction, as git shows it, and give the permit back."""


class Defer(Struct, frozen=True):
    """Put the stack's tasks off, for the reason that stopped the last move."""


Request = Fetch | TakeTurn | Build | Check | Vet | IssuePermit | Announce | Move | Conclude | Defer


def landing(keys: Sequence[str], rules: Rules) -> Generator[Request, Any, Outcome]:
    """When it is "done", each task has landed, has to wait or needs a slot again."""
    batches, has_lost_race = [tuple(keys)], False
    while batches:
        if rules.has_remote and not (yield Fetch()):
            return "unreachable"
        if rules.takes_turns and (turn := (yield TakeTurn(has_lost_race))) != "done":
            return "unreachable" if turn == "unreachable" else "out_of_turn"
        stack: tuple[str, ...] = yield Build(batches.pop(0))
        if not stack:
            continue
        result = yield from _attempt(rules)
        has_lost_race = result == "raced"
        if result == "unreachable":
            return "unreachable"
        if result in ("raced", "changed"):
            batches.insert(0, stack)
        elif result in ("failed", "in_the_way") and len(stack) > 1:
            # Halves, so that the culprit is found and the rest land.
            batches[:0] = stack[: len(stack) // 2], stack[len(stack) // 2 :]
        elif result in ("in_the_way", "refused"):
            yield Defer()
    return "done"


def _attempt(rules: Rules) -> Generator[Request, Any, str]:
    """All that is slow comes before the permit, so that a person can still stop the task during it."""
    if not (yield Check()):
        return "failed"
    if (vetted := (yield Vet())) != "done":
        return str(vetted)
    if rules.has_remote and not (yield Fetch()):
        return "unreachable"
    if not (yield IssuePermit()):
        return "changed"
    result: str = (yield Announce()) if rules.announces else "done"
    if result == "done":
        result = yield Move()
    elif result == "refused":
        result = "changed"
    if result != "unreachable" or rules.announces:  # A push that got no answer may have gone through.
        yield Conclude()
    return result
