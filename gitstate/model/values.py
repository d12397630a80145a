"""The facts that events carry and tasks are made of."""

from typing import Literal

from msgspec import Struct

State = Literal[
    "idea",
    "specify",
    "specification_review",
    "implement",
    "verify",
    "fix_verification_failure",
    "automated_review",
    "fix_automated_review_findings",
    "commit",
    "human_review",
    "fix_human_review_findings",
    "merge",
    "completed",
    "blocked",
    "abandoned",
]
Priority = Literal["P0", "P1", "P2", "P3"]
Reviewer = Literal["agent", "human"]
GateName = Literal["agent_spec_review", "human_spec_review", "verification", "agent_review", "human_review"]
SourceKind = Literal["file", "issue"]
Loop = GateName | Literal["attempts"]

DEFAULT_ATTEMPTS = 3
DEFAULT_FIXES = 3
DEFAULT_REVIEW_ROUNDS = 5


class Value(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The base of the immutable records that are stored in the log.

    An unknown field is an error, which is how state from a newer version is recognised.
    """


class Source(Value, frozen=True):
    """Where a task is written, in a queue file or an issue, and what recognises it after an edit."""

    path: str
    """For an issue, its URL."""
    digest: str
    title_digest: str
    body_digest: str = ""
    body_is_unique: bool = False
    neighbours: tuple[str, str] = ("", "")
    """Title digests of the entries before and after it."""
    has_id: bool = False
    headings: tuple[str, ...] = ()
    policies: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    claimed_by: str = ""
    hold: str = ""
    standing: bool = False
    backend: str = ""
    model: str = ""
    issue: int = 0
    """The number of the issue, if it is one."""
    issue_label: str = ""
    """The label that put the issue in the queue. Empty if a person named it."""

    @property
    def kind(self) -> SourceKind:
        return "issue" if self.issue else "file"


class Definition(Value, frozen=True):
    """What a task asks for, as its author wrote it."""

    title: str
    description: str = ""
    priority: Priority | None = None
    tags: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    blocked_by: tuple[str, ...] = ()
    source: Source | None = None

    @property
    def issue(self) -> int:
        """The number of the issue that it comes from, or 0."""
        return self.source.issue if self.source else 0


class Clash(Value, frozen=True):
    """A field of an entry that two people changed at once, each in their own way."""

    field: str
    kept: str
    other: str


class Gate(Value, frozen=True):
    """The rules of one check or review that a task must pass, and of the fixing that follows a failure."""

    max_rounds: int
    auto_fix: bool = True
    checks: tuple[str, ...] = ()
    """The kinds of check that an outside agent must report."""
    command: str = ""
    """Set by a runner, which accepts only its own run of this command."""
    use_subagent: bool = False
    fix_in_subagent: bool = False


Gates = dict[GateName, Gate]


class Claim(Value, frozen=True):
    """Who has taken a task: a run, or a person or agent outside one."""

    holder: str
    by_runner: bool = False
    token: str = ""
    """Tells this claim from every other, for events to name it by."""


class Change(Value, frozen=True):
    """A task's work. Content ids name a tree, queue files aside."""

    id: str
    """Names the diff as it was last edited. A clean rebase keeps it, so reviews are bound to it."""
    content: str
    """The content now. Verification is bound to it."""
    base: str
    commit: str = ""
    """Empty while some of the work is uncommitted."""
    no_change: str = ""
    """The agent's reason why the task needs no change."""
    edits_settings: bool = False


class Counts(Value, frozen=True):
    """The numbers of tests that a check printed."""

    ran: int
    skipped: int


class Verification(Value, frozen=True):
    """The result of running a task's checks on one content id."""

    passed: bool
    content: str
    command: str = ""
    output: str = ""
    flaky: bool = False
    seconds: float = 0
    reported: bool = False
    """Told to us by an outside agent; we did not run it."""
    checks: dict[str, str] = {}
    batch: str = ""
    """The content that the command ran on, when that had other tasks' changes on top of this one."""
    counts: Counts | None = None


NewTests = Literal["", "fail", "pass"]


class Audit(Value, frozen=True):
    """What a change does to the tests, and what its passing them is worth."""

    change: str
    """The id of the change. As for a review, a clean rebase keeps it."""
    weakened: tuple[str, ...] = ()
    """Edits to tests, or to how they are run, without which the check fails."""
    remarks: tuple[str, ...] = ()
    """Its other edits to existing tests."""
    new_tests: NewTests = ""
    """What its new tests do without the rest of it. Empty if that was not tried."""


class ScreenFinding(Value, frozen=True):
    """Something that a change adds and must not. It never quotes a credential."""

    id: str
    """The same for the same fault in the same place, on any base."""
    message: str


class Waiver(Value, frozen=True):
    """A person's decision that a finding of the screen is false."""

    finding: ScreenFinding
    by: str


class Finding(Value, frozen=True):
    """One thing that a reviewer wants fixed."""

    message: str
    file: str = ""
    line: int | None = None
    severity: str = ""
    suggestion: str = ""

    def describe(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        text = f"{place}: {self.message}" if place else self.message
        return f"{text} (suggestion: {self.suggestion})" if self.suggestion else text


class Review(Value, frozen=True):
    """A verdict on a task's plan or change, by an agent or a person."""

    reviewer: Reviewer
    approved: bool
    name: str
    summary: str = ""
    findings: tuple[Finding, ...] = ()
    change: str = ""
    """The id of the change that was seen; empty for a specification."""
    message: str = ""
    """The commit message that an approving reviewer proposed."""
    in_session: bool = False
    """Given by a session that we started."""


class Block(Value, frozen=True):
    """Why a task is blocked, and the state that it goes back to once it is unblocked."""

    reason: str
    stage: str
    resume: State
    loop: Loop | None = None
    """The loop that ran out, or None for an escalation."""


class Rung(Value, frozen=True):
    """One agent of a run's ladder."""

    number: int
    """From 1."""
    name: str


class Landing(Value, frozen=True):
    """Where and when a task's change reached its target, and which gates it bypassed."""

    commit: str
    target: str
    at: int
    bypassed: tuple[GateName, ...] = ()
    unproven: bool = False


class PullRequest(Value, frozen=True):
    """The pull request that offers a task's change."""

    url: str
    branch: str
    head: str
    """The task's commit whose tree the branch has."""
