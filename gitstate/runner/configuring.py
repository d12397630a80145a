"""Working out a run's configuration from the settings and the target branch."""

from gitstate import toolchains
from gitstate.actions.specification_gates import specification_gates
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.files import read_if_present
from gitstate.git.slot_config import SlotConfig
from gitstate.git.worktree import Worktree
from gitstate.model.values import Gate, Gates
from gitstate.runner.config import LOAN, Committed, RunConfig
from gitstate.runner.confinement import RunSandbox
from gitstate.runner.landing.ways import way_to_land
from gitstate.settings import TRACKED_FILE


def read_config(workspace: Workspace, recorded_check: str = "") -> RunConfig:
    """Settles a run's configuration.

    `recorded_check` comes before a detected verify command, and after one that is set.
    """
    settings, repository = workspace.settings, workspace.repository
    settings.freeze()
    tip = _starting_point(workspace)
    if settings.execution_mode == "current":
        _check_lendable(workspace)
    project = Committed(repository, tip)
    command = (
        (settings.verify_command or recorded_check or toolchains.detect_verification(project))
        if settings.verify
        else ""
    )
    gates: Gates = {"verification": Gate(settings.max_fix_attempts, command=command)} if command else {}
    if settings.review:
        gates["agent_review"] = Gate(settings.max_rework_attempts, settings.auto_rework)
    if settings.human_review:
        gates["human_review"] = Gate(settings.max_rework_attempts)
    style = settings.commit_style
    conventional = style == "conventional" or (
        style == "auto" and toolchains.enforces_conventional_commits(project)
    )
    warnings = settings.ignored()
    checkout = workspace.queue.checkout
    if (
        checkout
        and (own := read_if_present(checkout / TRACKED_FILE))
        and own.split() != (project.read(TRACKED_FILE) or b"").split()
    ):
        warnings.append(f"your edits to {TRACKED_FILE} count only once they are committed")
    return RunConfig(
        workspace.target,
        command,
        conventional,
        gates,
        tuple(warnings),
        tip,
        way_to_land(settings).destination,
        specification_gates(settings),
        RunSandbox(workspace, project),
        SlotConfig(repository),
        settings,
    )


def _starting_point(workspace: Workspace) -> str:
    repository, target = workspace.repository, workspace.target
    if not (workspace.settings.target or repository.current_branch):
        if (repository.git_dir / LOAN).exists():
            raise GrindError(
                "a run has this checkout. If it was killed, `git grind run` puts your branch back"
            )
        raise GrindError(
            "HEAD is detached, so there is no branch to land on; check one out, or pass --target BRANCH"
        )
    if (
        target.startswith("-")
        or not target.isprintable()
        or repository.git.attempt("check-ref-format", f"refs/heads/{target}") is None
    ):
        raise UsageError(f"{target!r} cannot be a branch's name")
    tip = repository.tip(target) or repository.resolve("HEAD")
    if not tip:
        raise GrindError(
            "this repository has no commit to start from; make one first: git commit --allow-empty -m start"
        )
    return tip


def _check_lendable(workspace: Workspace) -> None:
    repository, settings, mode = workspace.repository, workspace.settings, "--execution-mode current"
    if not repository.checkout or repository.current_branch != workspace.target:
        raise GrindError(f"{mode} works on the branch that is checked out here")
    if settings.jobs > 1 or way_to_land(settings).destination.lands == "request":
        raise GrindError(f"{mode} takes one slot, and opens no pull request")
    if settings.watch or settings.empty_queue_wait:
        raise GrindError(f"{mode} cannot wait for more tasks, since you need the checkout to write them")
    if changed := Worktree(repository.git).status().changed:
        raise GrindError(f"{mode} needs a clean checkout; commit or stash {changed[0]}")
