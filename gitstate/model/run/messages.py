"""What the coordinator of a run is told, and what it orders in return."""

from typing import Literal

from msgspec import Struct

from gitstate.model.decide import Facts, Step

Activity = Literal[
    "starting",
    "checking_in",
    "syncing",
    "not_following",
    "working",
    "sweeping",
    "session_over",
    "cooling_down",
    "waiting_for_network",
    "network_back",
    "waiting_for_others",
    "waiting_for_tasks",
    "queue_refilled",
]
"""What a run as a whole is doing."""

Collision = Literal["", "conflict", "check"]
"""Why a task came back from the train: its change does not apply there, or fails there."""


class Standing(Struct, frozen=True):
    """How a task stands once a worker is done with it."""

    facts: Facts
    paths: frozenset[str] = frozenset()
    """The files that its change touches, once it is ready to land."""
    collision: Collision = ""
    is_interrupted: bool = False
    has_dependants: bool = False


class Tick(Struct, frozen=True):
    """Only time has passed."""


class Changed(Struct, frozen=True):
    """Something in the repository has changed, so another look may find work."""


class Closed(Struct, frozen=True):
    """No more tasks are to be started. With `at_once`, those under way are stopped and released too."""

    at_once: bool = False


class Looked(Struct, frozen=True):
    """A look at the queue has ended, with these tasks claimed."""

    claimed: tuple[Standing, ...] = ()
    is_exhausted: bool = False
    """Whether it ran out of tasks that could be taken."""
    is_paused: bool = False
    awaited_holder: str = ""
    """Another runner whose task may free work for this one."""
    has_passed_over: bool = False
    has_held_tasks: bool = False
    outage: str = ""
    """Why the remote could not be reached."""
    left: int = 0
    """About how many of the tasks that are still in the queue will fall to this run."""


class Finished(Struct, frozen=True):
    """The worker in a slot has done its step, or its landing."""

    slot: int
    standings: tuple[Standing, ...]
    outage: str = ""
    is_out_of_turn: bool = False
    """Another machine has the turn to land."""


class Released(Struct, frozen=True):
    """The run has given up its claim and its lease on a task."""

    key: str


Message = Tick | Changed | Closed | Looked | Finished | Released


class Look(Struct, frozen=True):
    """Bring the queue up to date, and claim a task for each of these slots."""

    slots: tuple[int, ...]
    is_busy: bool
    """Whether the run holds any task."""


class Do(Struct, frozen=True):
    """Carry out one step of a task in a slot."""

    key: str
    step: Step
    slot: int
    is_idle: bool = False
    """It is a check slot, and no other task waits for one."""
    on: str = ""
    """For a task that came back from the train: the commit of the task ahead, to mend it on top of."""


class LandBatch(Struct, frozen=True):
    """Land these tasks, in this order."""

    keys: tuple[str, ...]
    slot: int


class PutDown(Struct, frozen=True):
    """Release the claim and the lease on a task."""

    key: str


class Report(Struct, frozen=True):
    """Say what the run is doing. The time that it waits is added to its deadline."""

    activity: Activity
    note: str = ""
    waits: float = 0


class GiveUp(Struct, frozen=True):
    """End the run, since the remote has been out of reach for too long."""

    cause: str


Effect = Look | Do | LandBatch | PutDown | Report | GiveUp
