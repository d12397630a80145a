"""A task as its events leave it, and the questions that the workflow asks of it."""

from msgspec.structs import replace

from gitstate.model.handover import Handover
from gitstate.model.slices import SliceProgress
from gitstate.model.usage import Usage
from gitstate.model.values import (
    DEFAULT_ATTEMPTS,
    DEFAULT_FIXES,
    Audit,
    Block,
    Change,
    Claim,
    Clash,
    Definition,
    Gate,
    GateName,
    Gates,
    Landing,
    Loop,
    PullRequest,
    Review,
    Reviewer,
    ScreenFinding,
    State,
    Value,
    Verification,
    Waiver,
)

HUMAN_REVIEW_TAG = "human-review"
PLAN_TAG = "plan"
SWEEP = {"grind": "sweep"}
"""The label of a task whose change is new entries in the queue."""
PROPOSAL = {"grind": "proposal"}
"""The label of an idea that a session had. It waits for a person to accept it."""
REVERT = {"grind": "revert"}
"""The label of a task that undoes a landed one."""
FINISHED: tuple[State, ...] = ("completed", "abandoned")
FIXES: dict[State, GateName] = {
    "fix_verification_failure": "verification",
    "fix_automated_review_findings": "agent_review",
    "fix_human_review_findings": "human_review",
}


class Task(Value, frozen=True):
    """One piece of work, as the fold of its events leaves it."""

    key: str
    """Unique for all time, unlike the id, which a later task may use again."""
    id: str
    state: State
    definition: Definition
    created_at: int = 0
    """Zero for a queue entry that is not in the log yet."""
    updated_at: int = 0
    since: str = ""
    target: str = ""
    queue: str = ""
    """The branch whose queue its entry was in when it entered the log."""
    texts: tuple[str, ...] = ()
    """The digest of each text that its entry has had, oldest first."""
    withdrawn_from: tuple[str, ...] = ()
    """The copies of its source that have lost its entry."""
    clashes: tuple[Clash, ...] = ()
    claim: Claim | None = None
    claims: tuple[str, ...] = ()
    """The tokens of the latest claims by runners."""
    announced: dict[str, str] = {}
    """The commit that each clone has said it is landing."""
    plan: str = ""
    plan_id: str = ""
    planned_at: str = ""
    slices: SliceProgress = SliceProgress()
    own_gates: Gates = {}
    runner_gates: Gates = {}
    sandbox: str = ""
    """What confines the run that last took it: a mechanism's name, or "off"."""
    max_attempts: int = DEFAULT_ATTEMPTS
    max_fixes: int = DEFAULT_FIXES
    max_reworks: int | None = None
    """The cap on rework that people ask for on its pull request."""
    failures: dict[Loop, int] = {}
    grants: dict[Loop, int] = {}
    rung: int = 1
    """Its place on the ladder, in a run that has one."""
    last_failure: str = ""
    answers: tuple[str, ...] = ()
    """What people have said about it, each with its occasion. A reopening keeps them."""
    handover: Handover = Handover()
    plan_reason: str = ""
    """Why it was sent to planning."""
    worktree: str = ""
    branch: str = ""
    clone: str = ""
    change: Change | None = None
    set_aside: tuple[str, ...] = ()
    """Files that its sessions made and that were kept out of the change."""
    screened: tuple[ScreenFinding, ...] = ()
    """What the screen found in its work as that stands."""
    waivers: tuple[Waiver, ...] = ()
    verification: Verification | None = None
    audit: Audit | None = None
    specification_reviews: dict[Reviewer, Review] = {}
    reviews: dict[Reviewer, Review] = {}
    rejections: tuple[Review, ...] = ()
    """The last few of our reviewer's rejections in a row, to see when rework goes in circles."""
    rework_ordered: bool = False
    block: Block | None = None
    deferred: str = ""
    landing: Landing | None = None
    pull_request: PullRequest | None = None
    held: bool = False
    needs_plan: bool = False
    is_note: bool = False
    """It began as an idea and has not been promoted."""
    abandoned: str = ""
    deleted: bool = False
    stops: int = 0
    """How often it has been held back by `queue stop`."""
    reopenings: int = 0
    was_landed: bool = False
    """Whether it had landed before it was opened again."""
    sessions: int = 0
    agents: tuple[str, ...] = ()
    usage: Usage = Usage()
    frozen: str = ""
    """Why this version must leave the task alone."""
    untrusted: str = ""
    """The unknown key that started it."""

    @property
    def is_open(self) -> bool:
        return self.state not in FINISHED

    @property
    def is_sweep(self) -> bool:
        return SWEEP.items() <= self.definition.labels.items()

    @property
    def is_ordered_revert(self) -> bool:
        """Whether its change undoes a landed task, and is still the very one that a person ordered."""
        return REVERT.items() <= self.definition.labels.items() and self.approved_by("human")

    @property
    def is_with_runner(self) -> bool:
        return bool(self.claim and self.claim.by_runner)

    @property
    def outside_claim(self) -> Claim | None:
        """The claim of a person or an outside agent, if there is one. It keeps runners off the task."""
        return None if self.is_with_runner else self.claim

    @property
    def gates(self) -> Gates:
        return self.runner_gates | self.own_gates

    def gate(self, name: GateName) -> Gate:
        """The named gate, or a default one.

        A loop has a cap even when nobody asked for its gate: a commit hook can fail anywhere.
        """
        reworks = self.max_reworks if name == "human_review" else None
        return self.gates.get(name) or Gate(self.max_fixes if reworks is None else reworks)

    def cap(self, loop: Loop) -> int:
        base = max(self.max_attempts, 1) if loop == "attempts" else self.gate(loop).max_rounds
        return base + self.grants.get(loop, 0)

    def is_exhausted(self, loop: Loop) -> bool:
        # The first attempt counts against its cap; a gate's cap counts the fixes after the first failure.
        return self.failures.get(loop, 0) + (loop == "attempts") > self.cap(loop)

    def needs_agent_spec_review(self) -> bool:
        return "agent_spec_review" in self.gates and not self._specification_approved("agent")

    def needs_human_spec_review(self) -> bool:
        return "human_spec_review" in self.gates and not self._specification_approved("human")

    def needs_verification(self) -> bool:
        if "verification" not in self.gates:
            return False
        result, ours = self.verification, self.runner_gates.get("verification")
        if not (result and result.passed and self.change and result.content == self.change.content):
            return True
        return bool(self.is_with_runner and ours and (result.reported or result.command != ours.command))

    def needs_agent_review(self) -> bool:
        return "agent_review" in self.gates and not self.approved_by("agent")

    def needs_commit(self) -> bool:
        return not (self.change and self.change.commit)

    def needs_human_review(self) -> bool:
        change = self.change
        unconfirmed = change and change.no_change and "agent_review" not in self.gates
        asked_for = "human_review" in self.gates or HUMAN_REVIEW_TAG in self.definition.tags
        # On a pull request, the approval that answers a person's rejection is their merging it.
        was_rejected = "human_review" in self.failures and not self.pull_request
        required = asked_for or was_rejected or unconfirmed or (change and change.edits_settings)
        return bool(required or self.has_weakened_check()) and not self.approved_by("human")

    def has_weakened_check(self) -> bool:
        """Whether the audit found that the change weakens the check.

        Only a later audit clears this, so a run with no check cannot.
        """
        return bool(self.audit and self.audit.weakened)

    def closed_gates(self) -> tuple[GateName, ...]:
        needs: dict[GateName, bool] = {
            "agent_spec_review": self.needs_agent_spec_review(),
            "human_spec_review": self.needs_human_spec_review(),
            "verification": self.needs_verification(),
            "agent_review": self.needs_agent_review(),
            "human_review": self.needs_human_review(),
        }
        return tuple(name for name, closed in needs.items() if closed)

    def approved_by(self, reviewer: Reviewer) -> bool:
        review = self.reviews.get(reviewer)
        return bool(review and review.approved and self.change and review.change == self.change.id)

    def may_ask_for_a_plan(self) -> bool:
        """Whether a session may ask for the task to be planned.

        Only while it has none, so that asking cannot go on for ever.
        """
        has_plan = self.slices.pending or self.slices.completed or (self.plan_reason and self.plan)
        return self.state == "implement" and not (has_plan or self.is_sweep)

    def is_tagged_for_a_plan(self) -> bool:
        is_tagged = any(tag.lower() == PLAN_TAG for tag in self.definition.tags)
        return is_tagged and not self.plan and self.may_ask_for_a_plan()

    @property
    def closed_because(self) -> str:
        """For a task that was completed with no change, the reason."""
        return self.change.no_change if self.landing and self.change else ""

    def has_no_change(self) -> bool:
        return self.change is None

    def is_announced(self) -> bool:
        return bool(self.announced)

    def is_stopped_by_screen(self) -> bool:
        return bool(self.screened)

    def not_waived(self, findings: tuple[ScreenFinding, ...]) -> tuple[ScreenFinding, ...]:
        waived = {waiver.finding.id for waiver in self.waivers}
        return tuple(finding for finding in findings if finding.id not in waived)

    def awaits_rework_order(self) -> bool:
        return self.state in FIXES and not self.gate(FIXES[self.state]).auto_fix and not self.rework_ordered

    @property
    def next_slice(self) -> str:
        return self.slices.pending[0] if self.slices.pending else ""

    def has_slices_left(self) -> bool:
        return bool(self.slices.pending)

    def has_no_slices_left(self) -> bool:
        return not self.slices.pending

    def has_unapproved_slices(self) -> bool:
        return bool(self.slices.unapproved)

    def awaits_slice_approval(self) -> bool:
        return self.state == "implement" and self.next_slice in self.slices.unapproved

    def can_work_a_slice(self) -> bool:
        return self.has_slices_left() and self.next_slice not in self.slices.unapproved

    def is_handed_back(self) -> bool:
        """Whether a runner did the work, and left the commit to a person."""
        return bool(self.state == "commit" and self.outside_claim and self.worktree and self.sessions)

    def awaits_pull_request(self) -> bool:
        request = self.pull_request
        return bool(self.state == "merge" and request and self.change and request.head == self.change.commit)

    def with_request_taken_up(self) -> "Task":
        """The task as a run takes it when its pull request needs something: that stands for no commit."""
        assert self.pull_request
        return replace(self, pull_request=replace(self.pull_request, head=""))

    def _specification_approved(self, reviewer: Reviewer) -> bool:
        review = self.specification_reviews.get(reviewer)
        return bool(review and review.approved)
