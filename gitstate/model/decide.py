"""`decide(facts, policy)`: the one answer to "what next, and may it land?"."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gitstate.model.task import FIXES, Task
from gitstate.model.usage import Usage
from gitstate.model.values import State
from gitstate.model.workflow import AT_GATE, next_action

Reason = Literal[
    "frozen",
    "untrusted",
    "blocked",
    "idea",
    "stopped",
    "landing_elsewhere",
    "slice_approval",
    "pull_request",
    "person",
    "claimed",
    "entry_gone",
    "entry_clash",
    "entry_hold",
    "blockers",
    "entry_claimed",
    "standing_loop",
    "other_tag",
    "other_target",
    "other_landing",
    "ready_to_land",
    "deferred",
    "task_budget",
    "leased",
    "claim_lost",
    "work_elsewhere",
    "dependency_missing",
    "dependency_reverted",
    "no_verify_command",
]


class Facts(Struct, frozen=True):
    """All that is known about one task at one moment. The defaults are what the log alone can tell."""

    task: Task
    """With its source's edits applied."""
    blockers: dict[str, State] = {}
    """The tasks that it waits for, and that have not landed."""
    footing: str = ""
    """A commit with its blockers' verified and reviewed work, if it may start on that."""
    missing: tuple[str, bool] | None = None
    """A blocker that has landed but is not in the target here, and whether that is because of a revert."""
    leased_by: str = ""
    """Who holds its lease, unless it is free or ours."""
    claim: str = ""
    """The token of the claim that the asker holds it under, if it does."""
    clone: str = ""
    has_work: bool = True
    """Whether what was done on it so far is in this clone."""
    has_commit: bool = True
    needs_rebase: bool = False
    """Whether its commit has to be made again before it can go on."""
    is_retry_due: bool = True
    """For a deferred task: whether anything has changed since this run put it down."""
    ahead: frozenset[str] = frozenset()
    """The ids of the tasks that land just before it, by the same move of the target."""


class Policy(Struct, frozen=True):
    """Which steps the caller of `decide` is willing to take. The defaults allow every step."""

    target: str = ""
    lands: Literal["target", "request", "nothing"] | None = None
    tags: frozenset[str] = frozenset()
    named: frozenset[str] = frozenset()
    """The keys of tasks that were asked for by name, which gets past some reasons to wait."""
    force: bool = False
    is_merge: bool = False
    can_verify: bool = True
    task_budget: float = 0
    task_token_budget: int = 0


class Plan(Struct, frozen=True):
    """Have an agent write the task's plan."""


class Work(Struct, frozen=True):
    """Have an agent implement the task, or fix it."""


class Commit(Struct, frozen=True):
    """Make the finished work a commit on the target's tip, resolving conflicts if need be."""


class Verify(Struct, frozen=True):
    """Run the checks on the change."""


class Review(Struct, frozen=True):
    """Have an agent review the plan or the change."""


class Land(Struct, frozen=True):
    """Land the task: every gate is open, and nothing stands in its way."""


class Wait(Struct, frozen=True):
    """The caller can do nothing for the task now, for the reason given."""

    reason: Reason
    detail: str = ""


class Done(Struct, frozen=True):
    """The task is completed or abandoned."""


Step = Plan | Work | Commit | Verify | Review | Land
Decision = Step | Wait | Done
ANYONE = Policy()


def decide(facts: Facts, policy: Policy = ANYONE) -> Decision:
    if not facts.task.is_open:
        return Done()
    if facts.blockers and facts.ahead.issuperset(facts.blockers):
        unblocked = decide(replace(facts, blockers={}, footing=""), policy)
        if isinstance(unblocked, Land):
            return unblocked
    wait = _wait_for_anyone(facts, policy) or _wait_for_this_asker(facts, policy)
    if wait:
        return wait
    step = _next_step(facts, policy)
    if isinstance(step, Land) and facts.blockers and not policy.force:
        return _waits_for(facts)
    if isinstance(step, Verify) and not policy.can_verify:
        return Wait("no_verify_command")
    if isinstance(step, Plan | Work | Review) and (spent := task_overspent(policy, facts.task.usage)):
        return Wait("task_budget", spent)
    return step


def is_cleared(task: Task, policy: Policy) -> bool:
    """Whether every gate is open, or a person forces the way past them."""
    return task.state == "merge" or (policy.force and task.state in AT_GATE)


def can_be_stood_on(task: Task) -> bool:
    """Whether dependants may start on its work before that lands: it is verified, reviewed and wanted."""
    return (
        task.state in ("human_review", "merge")
        and bool(task.change and task.change.commit)
        and not (task.frozen or task.untrusted or task.held or task.withdrawn_from or task.clashes)
        and not (task.definition.source and task.definition.source.hold)
    )


def overspent(usage: Usage, dollars: float | None, tokens: int | None, flag: str) -> str:
    """Which limit is reached, or nothing. `flag` starts the names of the two flags."""
    if dollars and (usage.cost_usd or 0) >= dollars:
        return f"the {flag}budget of ${dollars:g} is spent"
    if tokens and usage.tokens >= tokens:
        return f"the {flag}token-budget of {tokens:,} is spent"
    return ""


def task_overspent(policy: Policy, usage: Usage) -> str:
    return overspent(usage, policy.task_budget, policy.task_token_budget, "--task-")


def _wait_for_anyone(facts: Facts, policy: Policy) -> Wait | None:
    task, source = facts.task, facts.task.definition.source
    is_forced = policy.force and task.state in AT_GATE
    if task.frozen:
        return Wait("frozen", task.frozen)
    if task.untrusted:
        return Wait("untrusted", task.untrusted)
    if task.block:
        return Wait("blocked", task.block.reason)
    if task.state == "idea":
        return Wait("idea")
    if commit := next((commit for clone, commit in task.announced.items() if clone != facts.clone), ""):
        return Wait("landing_elsewhere", commit)
    if task.held:
        return Wait("stopped")
    if not is_forced and (wait := _wait_for_a_person(task)):
        return wait
    if task.outside_claim:
        return Wait("claimed", task.outside_claim.holder)
    if is_forced:
        return None
    if task.withdrawn_from:
        return Wait("entry_gone")
    if task.clashes:
        return Wait("entry_clash")
    if source and source.hold:
        return Wait("entry_hold", source.hold)
    if facts.blockers and not facts.footing:
        return _waits_for(facts)
    if source and task.key not in policy.named:
        if source.claimed_by:
            return Wait("entry_claimed", source.claimed_by)
        if source.standing:
            return Wait("standing_loop")
    return None


def _wait_for_a_person(task: Task) -> Wait | None:
    if task.awaits_slice_approval():
        return Wait("slice_approval", task.next_slice)
    if task.pull_request and task.awaits_pull_request():
        return Wait("pull_request", task.pull_request.url)
    return Wait("person") if next_action(task) == "wait" else None


def _wait_for_this_asker(facts: Facts, policy: Policy) -> Wait | None:
    task, is_named = facts.task, facts.task.key in policy.named
    if facts.leased_by:
        return Wait("leased", facts.leased_by)
    if facts.claim and not (task.claim and task.claim.token == facts.claim):
        return Wait("claim_lost")  # And with it this run's gates.
    if policy.tags and not is_named and policy.tags.isdisjoint(tag.lower() for tag in task.definition.tags):
        return Wait("other_tag", ",".join(sorted(policy.tags)))
    if policy.target and task.change and task.target != policy.target and not is_named:
        return Wait("other_target", task.target)
    if task.pull_request and policy.lands in ("target", "nothing") and not policy.is_merge:
        return Wait("other_landing")
    if task.state == "merge" and policy.lands == "nothing" and not facts.needs_rebase:
        return Wait("ready_to_land")
    if task.deferred and (facts.claim or not facts.is_retry_due):
        return Wait("deferred", task.deferred)
    if is_named:
        return None
    if task.change and not task.claim and not facts.has_work:
        return Wait("work_elsewhere")
    if facts.missing:
        return Wait("dependency_reverted" if facts.missing[1] else "dependency_missing", facts.missing[0])
    return None


def _next_step(facts: Facts, policy: Policy) -> Step:
    task = facts.task
    if task.state == "specify":
        return Plan()
    if task.state == "specification_review":
        return Review()
    if task.state == "implement" or task.state in FIXES:
        return Work()
    if task.needs_commit() or not facts.has_commit or facts.needs_rebase:
        return Commit()
    if is_cleared(task, policy):
        return Land()
    return Review() if task.state == "automated_review" else Verify()


def _waits_for(facts: Facts) -> Wait:
    names = (f"{id} (abandoned)" if state == "abandoned" else id for id, state in facts.blockers.items())
    return Wait("blockers", ", ".join(names))
