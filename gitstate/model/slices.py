"""The slices of a plan. A task holds only their ids and progress, so a long plan costs nothing per event."""

from typing import Literal

from gitstate.model.values import Value

SliceStatus = Literal["pending", "completed", "skipped"]


class RequiredInput(Value, frozen=True):
    """A file or folder that must exist before a slice is worked."""

    path: str
    kind: str = ""
    reason: str = ""


class SliceChecks(Value, frozen=True):
    """How to tell that a slice is done: commands to run, and steps and checks in words."""

    commands: tuple[str, ...] = ()
    source: str = ""
    steps: tuple[str, ...] = ()
    manual_checks: tuple[str, ...] = ()


class SliceApproval(Value, frozen=True):
    """Whether a person must approve a slice before it is worked, and why."""

    required: bool = False
    reason: str = ""


class Slice(Value, frozen=True):
    """One part of a plan, which is worked in a session of its own and checked by itself."""

    id: str
    title: str
    goal: str
    context: str = ""
    tasks: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    expected_files: tuple[str, ...] = ()
    required_inputs: tuple[RequiredInput, ...] = ()
    verification: SliceChecks = SliceChecks()
    approval: SliceApproval = SliceApproval()


class Checkpoint(Value, frozen=True):
    """The commits of the slices that are done: `base..commit`."""

    base: str
    commit: str


class SliceProgress(Value, frozen=True):
    """How far a task has come through its slices."""

    pending: tuple[str, ...] = ()
    """In the order of work, which respects their dependencies."""
    completed: int = 0
    unapproved: dict[str, str] = {}
    """Those that wait for a person's word, and why."""
    checkpoint: Checkpoint | None = None
    failure: str = ""
    """What the next slice's checks said, if they failed."""
    plans: int = 0
    """Counts the times that slices were defined, so that a copy of the definitions can be kept."""
