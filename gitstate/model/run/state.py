"""What the coordinator of a run knows."""

import math

from msgspec import Struct

from gitstate.model.decide import Policy, Step
from gitstate.model.run.messages import Collision


class Schedule(Struct, frozen=True):
    """The settings that scheduling goes by. They never change during a run."""

    policy: Policy
    session_slots: tuple[int, ...]
    check_slots: tuple[int, ...] = ()
    """With none, the one slot does everything, and each task lands before the next starts."""
    has_remote: bool = False
    watch: bool = False
    empty_queue_wait: float = 0
    cool: float = 0
    heartbeat: float = 120
    net_wait: float = 30
    net_max_wait: float = 4 * 3600


class HeldTask(Struct, frozen=True):
    """A task whose lease this run holds."""

    step: Step | None
    """What is to be done next. None once it is being put down."""
    since: float
    """When it began to wait for that, or to have it done."""
    slot: int | None = None
    """Where that is being done."""
    last_slot: int | None = None
    id: str = ""
    commit: str = ""
    blockers: frozenset[str] = frozenset()
    """The ids of those that have not landed."""
    has_dependants: bool = False
    place: float = math.inf
    """Its place in the train, from the first time that it was ready to land."""
    paths: frozenset[str] = frozenset()
    collision: Collision = ""
    check_seconds: float = 0


class State(Struct):
    """All that the coordinator knows at one moment. `step` returns a new one, and never changes the old."""

    schedule: Schedule
    tasks: dict[str, HeldTask] = {}
    """By key, in the order that they were claimed."""
    places_given: int = 0
    is_looking: bool = False
    is_look_stale: bool = False
    """Whether something has changed since the look under way began."""
    look_at: float = 0
    land_at: float = 0
    rest_until: float = 0
    is_closed: bool = False
    is_stopping: bool = False
    has_given_up: bool = False
    is_out_of_work: bool = False
    is_exhausted: bool = False
    """Whether the last look ran out of tasks."""
    left: int = 0
    """About how many tasks the last look left for this run."""
    has_looked_twice: bool = False
    idle_since: float | None = None
    empty_since: float | None = None
    down_since: float | None = None
    last_note: str = ""
    wake_at: float = math.inf
    """When to send a `Tick`, if no other message has come."""

    @property
    def is_over(self) -> bool:
        return (self.is_closed or self.is_out_of_work) and not (self.tasks or self.is_looking)

    @property
    def wants_work(self) -> bool:
        """Whether a change in the repository could give a free slot something to do."""
        return self.is_exhausted and not self.is_closed
