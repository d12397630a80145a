"""What an outside agent or a person reports as a task moves on. Where git can check a report, it does."""

import os
from pathlib import Path
from typing import Annotated, Literal

from msgspec.structs import replace

from gitstate.actions.claims import own_claim
from gitstate.actions.completion import find_landing
from gitstate.actions.envelope import Document, current
from gitstate.actions.guards import idle_task, require
from gitstate.actions.outside import follow_branch, observe
from gitstate.actions.requests import Count, OnTask, doc
from gitstate.actions.specification_gates import specification_gates
from gitstate.actions.transact import complete, record
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.model import events as e
from gitstate.model.guidance import command_line
from gitstate.model.task import FIXES, Task
from gitstate.model.values import Gate, GateName, Gates, Verification
from gitstate.model.workflow import AT_GATE
from gitstate.settings import Settings

CHECKS = ("unit", "integration", "end_to_end", "linters")
Rounds = Annotated[Count | None, doc("Rounds of fixing before the task is blocked.")]
Result = Annotated[Literal["ok", "error"] | None, doc("How this check went.")]


class ReviewOptions(OnTask, kw_only=True):
    """The options for reviews that `specified` and `implemented` share."""

    agent_review: Annotated[bool, doc("Require a review by an agent.")] = False
    agent_review_use_subagent: Annotated[bool, doc("Do that review in a subagent.")] = False
    agent_review_auto_fix: Annotated[bool, doc("Fix its findings without asking a person.")] = False
    agent_review_auto_fix_max_rounds: Rounds = None
    agent_review_auto_fix_use_subagent: Annotated[bool, doc("Fix its findings in a subagent.")] = False
    human_review: Annotated[bool, doc("Require a person's approval.")] = False
    human_review_auto_fix: Annotated[bool, doc("Fix what they reject without asking again.")] = False
    human_review_auto_fix_max_rounds: Rounds = None
    human_review_auto_fix_use_subagent: Annotated[bool, doc("Fix what they reject in a subagent.")] = False


class Specify(ReviewOptions, kw_only=True):
    """The request of `specified`: a plan, and the reviews that it needs."""

    plan: Annotated[str, doc("How the task will be done.")]


def specified(workspace: Workspace, request: Specify) -> Document:
    """Report a task's plan, and choose who must review it."""
    task = idle_task(workspace, request.id)
    require(workspace, task, "specified")
    settings = workspace.settings_for(task)
    gates = specification_gates(settings) | _review_gates(
        settings, request, "agent_spec_review", "human_spec_review"
    )
    return current(workspace, record(workspace, task, e.Specified(request.plan, gates)))


class Implement(ReviewOptions, kw_only=True):
    """The request of `implemented`: where the work is, and the checks and reviews that it needs."""

    worktree: Annotated[str, doc("Where the work was done. Default: where the branch is checked out.")] = ""
    branch: Annotated[str, doc("The branch that it is on. Default: the worktree's.")] = ""
    unit: Annotated[bool, doc("Require unit tests.")] = False
    integration: Annotated[bool, doc("Require integration tests.")] = False
    end_to_end: Annotated[bool, doc("Require end-to-end tests.")] = False
    linters: Annotated[bool, doc("Require linters.")] = False
    verification_auto_fix: Annotated[bool, doc("Fix failed checks without asking a person.")] = False
    verification_auto_fix_max_rounds: Rounds = None
    verification_auto_fix_use_subagent: Annotated[bool, doc("Fix failed checks in a subagent.")] = False


def implemented(workspace: Workspace, request: Implement) -> Document:
    """Report that the work is done, and choose the checks and reviews that it must pass."""
    task = idle_task(workspace, request.id)
    require(workspace, task, "implemented")
    settings = workspace.settings_for(task)
    checks = tuple(name.replace("_", "-") for name in CHECKS if getattr(request, name))
    gates: Gates = {"human_review": Gate(settings.max_rework_attempts)} if settings.human_review else {}
    gates |= _review_gates(settings, request, "agent_review", "human_review")
    if gate := _gate(request, "verification", bool(checks), settings.max_fix_attempts):
        gates["verification"] = replace(
            gate, checks=tuple(dict.fromkeys(task.gate("verification").checks + checks))
        )
    worktree, branch = place_of_work(workspace, request)
    change, _ = observe(workspace, replace(task, branch=branch))
    claims = [] if task.outside_claim else [own_claim(workspace, task)]
    events = (*claims, e.Implemented(change, gates, worktree, branch))
    return current(workspace, record(workspace, task, *events))


class Verify(OnTask, kw_only=True):
    """The request of `verified`: the result of each kind of check."""

    unit: Result = None
    integration: Result = None
    end_to_end: Result = None
    linters: Result = None
    output: Annotated[str, doc("What the checks printed.")] = ""


def verified(workspace: Workspace, request: Verify) -> Document:
    """Report how the required checks went."""
    task = followed_task(workspace, request.id)
    require(workspace, task, "verified")
    if task.state in FIXES and not task.branch:
        raise GrindError(
            f"the work on {task.id} is on no branch, so it cannot have been fixed. "
            f"Get it first: {command_line(task, 'workspace prepare')}"
        )
    results = {name.replace("_", "-"): result for name in CHECKS if (result := getattr(request, name))}
    required = task.gate("verification").checks
    if set(results) != set(required):
        wanted = " ".join(f"--{check} ok|error" for check in required) or "none, so leave them out"
        raise GrindError(f"report exactly the checks that {task.id} requires: {wanted}")
    change = observe(workspace, task)[0] if workspace.branch_tip(task) else task.change
    assert change
    passed = "error" not in results.values()
    result = Verification(passed, change.content, output=request.output, reported=True, checks=results)
    return current(workspace, record(workspace, task, e.Verified(result, change)))


def committed(workspace: Workspace, request: OnTask) -> Document:
    """Report that the work is committed on its branch."""
    task = followed_task(workspace, request.id)
    if task.state in ("human_review", "merge", "completed") and not task.needs_commit():
        return current(workspace, task, "The commit is recorded.")
    if (
        task.state in ("verify", "automated_review")
        and task.verification
        and task.verification.passed
        and task.needs_verification()
    ):
        raise GrindError(
            f"the work on {task.branch} is not what was verified; {task.id} is back in {task.state}"
        )
    require(workspace, task, "committed")
    raise GrindError(
        f"the work on {task.branch} is not committed: the branch has no change of its own, or files in "
        f"{task.worktree} differ from its last commit. Commit them, or remove those that do not belong"
    )


class Merge(OnTask, kw_only=True):
    """The request of `merged`."""

    target: Annotated[str, doc("The branch that it was merged into. Default: the task's target.")] = ""


def merged(workspace: Workspace, request: Merge) -> Document:
    """Report that the task's change is on the target branch."""
    task = followed_task(workspace, request.id)
    target = request.target or workspace.target_of(task)
    tip = workspace.repository.tip(target)
    if not tip:
        raise GrindError(f"there is no branch {target}")
    if task.landing and workspace.repository.is_ancestor(task.landing.commit, tip):
        return current(workspace, task)
    require(workspace, task, "merged")
    if target == task.branch != workspace.target_of(task):
        raise GrindError(f"{target} is the task's own branch; merge it into {workspace.target_of(task)}")
    commit = find_landing(workspace, task, target)
    if not commit:
        raise GrindError(f"the change of {task.id} is not on {target}; merge it first")
    return current(workspace, complete(workspace, [(task, commit)], target)[0])


def followed_task(workspace: Workspace, name: str) -> Task:
    """Edits made since the last report void its evidence before the next one is looked at."""
    task = idle_task(workspace, name)
    if task.state in AT_GATE and not task.untrusted and workspace.branch_tip(task):
        return follow_branch(workspace, task)
    return task


def _review_gates(settings: Settings, request: ReviewOptions, agent: GateName, human: GateName) -> Gates:
    rounds = settings.max_rework_attempts
    gates = {
        agent: _gate(request, "agent_review", request.agent_review, rounds),
        human: _gate(request, "human_review", request.human_review, rounds),
    }
    return {name: gate for name, gate in gates.items() if gate}


def _gate(request: OnTask, prefix: str, required: bool, default_rounds: int) -> Gate | None:
    names = ("auto_fix_max_rounds", "auto_fix", "use_subagent", "auto_fix_use_subagent")
    rounds, *flags = (getattr(request, f"{prefix}_{name}", False) for name in names)
    if required:
        return Gate(
            default_rounds if rounds is None else rounds,
            flags[0],
            use_subagent=flags[1],
            fix_in_subagent=flags[2],
        )
    if rounds or any(flags):
        flag = f"--{prefix.replace('_', '-')}"
        needed = "a check such as --unit" if prefix == "verification" else flag
        raise GrindError(f"the {flag}-* options need {needed}")
    return None


def place_of_work(workspace: Workspace, request: Implement) -> tuple[str, str]:
    repository = workspace.repository
    if not request.worktree:
        branch = request.branch or repository.current_branch
        if not branch:
            raise UsageError("HEAD is detached; name the work's branch with --branch")
        return str(repository.checkout_of(branch) or repository.checkout or ""), branch
    path = Path(os.path.abspath(request.worktree))
    git = repository.git_in(path)
    common = path.is_dir() and git.attempt("rev-parse", "--path-format=absolute", "--git-common-dir")
    if not common or not repository.common_dir.samefile(common):
        raise GrindError(f"{request.worktree} is not a worktree of this repository")
    branch = request.branch or git.text("branch", "--show-current")
    if not branch:
        raise UsageError(f"HEAD is detached in {request.worktree}; name the work's branch with --branch")
    return str(path), branch
