"""Everything that can happen to a task."""

import re
from typing import Literal

from gitstate.model.handover import Report
from gitstate.model.slices import Checkpoint, Slice
from gitstate.model.usage import Usage
from gitstate.model.values import (
    DEFAULT_ATTEMPTS,
    DEFAULT_FIXES,
    Audit,
    Change,
    Claim,
    Definition,
    Gates,
    Priority,
    PullRequest,
    Review,
    Rung,
    ScreenFinding,
    Source,
    Value,
    Verification,
)


def _kind(class_name: str) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", class_name).lower()


class Event(Value, frozen=True, kw_only=True, tag_field="kind", tag=_kind):
    """One fact in the log. A subclass's name, in snake case, is the kind that is stored."""

    task: str = ""
    """The task's key. The store fills in this and the time."""
    at: int = 0
    saw: str = ""
    """Its premise: names the claim, plan, request or block that its author saw."""
    under: str = ""
    """The token of the claim that a runner wrote it under."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def trigger(self) -> str:
        """Its name in the transition table."""
        return self.kind


class Created(Event, frozen=True):
    """A task entered the log, by a command or because its entry in a source was first acted on."""

    id: str
    definition: Definition
    state: Literal["idea", "specify", "implement"]
    since: str = ""
    """The target's tip. No earlier commit can complete the task."""
    queue: str = ""
    """For an entry: the branch whose queue it is in."""
    earlier: tuple[str, ...] = ()
    """The digests of the older texts that other copies of the entry had."""


class Edited(Event, frozen=True):
    """A task's title, description or other parts of its definition were changed.

    Fields that are None stay, so concurrent edits of different fields both hold.
    """

    title: str | None = None
    description: str | None = None
    priority: Priority | Literal[""] | None = None
    tags: tuple[str, ...] | None = None
    labels: dict[str, str] | None = None
    blocked_by: tuple[str, ...] | None = None
    source: Source | None = None
    entry: Definition | None = None
    """An entry's new text, which is merged by field with whatever has changed since `replaces`."""
    replaces: Definition | None = None
    id: str | None = None
    settles: bool = False
    """A person chose this text, so it is taken whole."""


class Withdrawn(Event, frozen=True):
    """The task's entry has gone from one copy of its source, or is back there."""

    copy: str
    on: bool = True


class Promoted(Event, frozen=True):
    """An idea became work."""

    ready: bool = False

    @property
    def trigger(self) -> str:
        return "promoted_ready" if self.ready else "promoted"


class Specified(Event, frozen=True):
    """The task was given a plan, and perhaps slices and gates with it."""

    plan: str
    gates: Gates = {}
    slices: tuple[Slice, ...] = ()
    """In an order that respects their dependencies."""
    base: str = ""
    """The commit that the plan was written against."""


class SlicesAdded(Event, frozen=True):
    """Slices were added to the plan, to fix what a review found."""

    slices: tuple[Slice, ...]


class SliceApproved(Event, frozen=True):
    """A person approved a slice that had to wait for that."""

    slice: str
    by: str


class SliceFailed(Event, frozen=True):
    """A slice's work failed the screen, or the slice's own checks."""

    slice: str
    output: str
    screened: tuple[ScreenFinding, ...] = ()


class SliceCompleted(Event, frozen=True):
    """A slice is done. The checkpoint has the commits of all the slices that are done so far."""

    slice: str
    checkpoint: Checkpoint | None = None
    summary: str = ""
    reported: bool = False


class SliceDropped(Event, frozen=True):
    """A person took a pending slice out of the order of work."""

    slice: str
    skipped: bool = False
    """A skipped slice stays in the plan for the record; a removed one does not."""


class SliceMoved(Event, frozen=True):
    """A pending slice was put at another place in the order of work."""

    slice: str
    before: str = ""
    """Empty for the end."""


class Held(Event, frozen=True):
    """A person told runners to leave the task alone or, with `on` false, that they may take it again."""

    on: bool = True


class PullRequested(Event, frozen=True):
    """The task's change was offered in a pull request."""

    request: PullRequest


class RequestFollowed(Event, frozen=True):
    """Some of what happened on the task's pull request has been dealt with, and is not acted on again."""

    remarks: tuple[str, ...] = ()
    """The forge's ids of reviews and comments."""
    tip: str = ""
    """A commit on the request's branch whose changes are all in the task's work."""
    max_rounds: int | None = None
    """Given if the remarks lead to rework: the cap on that, for a task with no human gate."""


class Steered(Event, frozen=True):
    """An order to runs, which belongs to no task. Fields that are None stay as they were."""

    prompt: str | None = None
    model: str | None = None
    paused: bool | None = None
    stop: Literal["", "soon", "now"] = ""
    """Applies only to runs that began before it."""


class SpecificationReviewed(Event, frozen=True):
    """An agent or a person gave a verdict on the task's plan."""

    review: Review

    @property
    def trigger(self) -> str:
        return f"specification_{_verdict(self.review)}"


class Claimed(Event, frozen=True):
    """A run, a person or an outside agent took the task. This records its target and its caps too."""

    claim: Claim
    target: str
    base: str
    gates: Gates | None = None
    """A runner's gates. They replace an earlier runner's, and never the task's own."""
    max_attempts: int = DEFAULT_ATTEMPTS
    max_fixes: int = DEFAULT_FIXES
    sandbox: str = ""


class Released(Event, frozen=True):
    """The claim on the task was given up, so that others may take it."""


class SessionEnded(Event, frozen=True):
    """An agent's session ended. This records who ran it, for how long, and what it used."""

    role: str
    backend: str
    seconds: float
    slot: int
    model: str = ""
    usage: Usage = Usage()
    failure: str = ""
    host: str = ""
    slice: str = ""
    rung: Rung | None = None


class SessionReported(Event, frozen=True):
    """A working session said something about its work."""

    role: str
    report: Report


class LessonForgotten(Event, frozen=True):
    """A person or the reviewer took back one of the task's lessons."""

    lesson: str


class PlanRequested(Event, frozen=True):
    """A task that was ready to implement is to be planned first."""

    reason: str


class SetAside(Event, frozen=True):
    """Files that a session made were kept out of its change, since they hold credentials or are ignored."""

    paths: tuple[str, ...]


class AttemptFailed(Event, frozen=True):
    """A try at the task gave no usable result. It counts towards the cap on attempts."""

    reason: str


class Implemented(Event, frozen=True):
    """The first version of the task's work is finished, and goes on to its gates."""

    change: Change
    gates: Gates = {}
    worktree: str = ""
    branch: str = ""
    clone: str = ""
    """The log of the clone that has the branch."""


class Revised(Event, frozen=True):
    """The work was fixed, amended or rebased."""

    change: Change


class HandedOver(Event, frozen=True):
    """A runner's work was put on a branch for a person to carry on."""

    worktree: str
    branch: str
    change: Change | None = None
    clone: str = ""


class Restarted(Event, frozen=True):
    """Finished work goes back to `implement`, for instance because the task's text changed."""

    reason: str


class Verified(Event, frozen=True):
    """The task's checks were run, or an outside agent reported on them. They may have failed."""

    verification: Verification
    change: Change | None = None
    """The work as it was checked, when nothing else has recorded it."""
    audit: Audit | None = None
    """It replaces the task's last one."""

    @property
    def trigger(self) -> str:
        return "verification_passed" if self.verification.passed else "verification_failed"


class WorkRefused(Event, frozen=True):
    """The screen, a commit hook or the setup command failed the work. It counts as a failed verification."""

    verification: Verification
    screened: tuple[ScreenFinding, ...] = ()


class FindingsWaived(Event, frozen=True):
    """A person let through what the screen found."""

    ids: tuple[str, ...]
    by: str


class Reviewed(Event, frozen=True):
    """An agent or a person gave a verdict on the task's change."""

    review: Review

    @property
    def trigger(self) -> str:
        return _verdict(self.review)


class ReworkOrdered(Event, frozen=True):
    """A person ordered a fix for what a gate without auto-fix found."""


class Committed(Event, frozen=True):
    """The task's change is now in a commit, with this message."""

    change: Change
    message: str


class Deferred(Event, frozen=True):
    """The task cannot go on for now, through no fault of its own."""

    reason: str


class LandingAnnounced(Event, frozen=True):
    """A clone is about to put the change on its own branch, which no push can fence."""

    commit: str
    clone: str


class LandingRetracted(Event, frozen=True):
    """The branch did not move after all."""

    clone: str


class Unlanded(Event, frozen=True):
    """The landing was taken off the target, as by a reset, and a person wants it landed again."""

    since: str


class Merged(Event, frozen=True):
    """The task's change reached the target branch, which completes the task."""

    commit: str
    target: str
    unproven: bool = False
    """A person said so, and git does not show it. The commit is then only the target's tip."""


class Escalated(Event, frozen=True):
    """The task was blocked until a person looks at it."""

    stage: str
    reason: str


class Unblocked(Event, frozen=True):
    """A person let a blocked task go on, perhaps with more rounds for the loop that ran out."""

    reason: str
    rounds: int = 0


class Climbed(Event, frozen=True):
    """The task ran out of tries, and the ladder's next rung takes it on."""

    rung: int
    """From 1."""
    reason: str


class Replanned(Event, frozen=True):
    """A person sent a blocked task back to planning."""

    reason: str


class Mended(Event, frozen=True):
    """A person changed the work by hand, so it goes to its gates before any session."""

    change: Change


class Abandoned(Event, frozen=True):
    """The task was ended without being done."""

    reason: str


class Deleted(Event, frozen=True):
    """The task was removed from every list. Its events stay in the log."""


class Reopened(Event, frozen=True):
    """A completed, abandoned or deleted task starts afresh. No commit up to `since` can complete it."""

    since: str
    reason: str = ""


def _verdict(review: Review) -> str:
    return f"{review.reviewer}_{'approved' if review.approved else 'rejected'}"


EVENT_TYPES: dict[str, type[Event]] = {_kind(cls.__name__): cls for cls in Event.__subclasses__()}
