"""Running an agent session for a task, and checking that it kept to its worktree."""

from pathlib import Path

from gitstate.agents.backend import Failure, Outcome, Progress, Request
from gitstate.agents.session import run_session
from gitstate.git.history import commits_made_on
from gitstate.git.repository import parse_config
from gitstate.model.events import SessionEnded
from gitstate.model.usage import Usage
from gitstate.runner.context import Interrupted
from gitstate.runner.job import Job
from gitstate.runner.slot import Slot
from gitstate.runner.terms import choose_agent

_PHASES = {
    "implement": "implementing",
    "fix": "fixing",
    "review": "reviewing",
    "resolve": "resolving conflicts",
}


def session_limit(job: Job) -> float:
    return min(job.run.settings.max_session, job.run.time_left())


def hold_session(
    slot: Slot, job: Job, role: str, prompt: str, *, read_only: bool = False, readable: tuple[Path, ...] = ()
) -> Outcome:
    """Raises `Interrupted` for anything that is not the task's fault."""
    run, task, settings = job.run, job.task, job.run.settings
    limit = session_limit(job)
    if run.ending:
        raise Interrupted
    agent = choose_agent(run.workspace, role)
    request = Request(
        role,
        prompt,
        slot.path,
        slot.environ | slot.variables(task) | {"GRIND_ROLE": role, "GRIND_MODEL": agent.model},
        slot.log_path(task, role),
        limit,
        agent.model,
        read_only,
        settings.dangerously_skip_permissions,
        settings.idle_timeout,
        slot.owner,
        readable,
    )

    def watch(progress: Progress) -> bool:
        run.tell("activity", progress.activity, slot.number, task.id)
        return True

    run.tell("phase", _PHASES[role], slot.number, task.id)
    tip = run.target.tip()
    outcome = run_session(agent.backend, request, run.stop, watch)
    job.has_had_session = True
    job.last_agent = f"{agent.backend.name} ({outcome.model})" if outcome.model else agent.backend.name
    with run.changed:
        run.tally.sessions += 1
        run.tally.usage += outcome.usage
    failure = outcome.failure
    job.pending.append(
        SessionEnded(
            role,
            agent.backend.name,
            round(outcome.seconds, 3),
            slot.number,
            outcome.model,
            outcome.usage,
            str(failure or ""),
        )
    )
    if outcome.usage != Usage():
        job.record()
    _check_conduct(slot, job, tip)
    if failure and failure.is_providers:
        raise run.halt(
            str(failure), f"{agent.backend.name} cannot work ({failure.replace('_', ' ')}): {outcome.detail}"
        )
    if failure == Failure.stopped or (failure == Failure.timeout and run.time_left() <= 0):
        raise Interrupted
    return outcome


def _check_conduct(slot: Slot, job: Job, tip_before: str) -> None:
    run, repository = job.run, job.run.repository
    now, then = parse_config(repository.git.run("config", "--list", "-z")), repository.config
    if changed := sorted(
        key for key in now | then if key.startswith("grind.") and now.get(key) != then.get(key)
    ):
        raise run.halt(
            "settings_changed",
            f"{', '.join(changed)} changed in git config during a session on {job.task.id}. Check it with: git grind config",
        )
    if not (slot.path / ".git").is_file():
        raise run.halt(
            "worktree_lost", f"The worktree {slot.path} was removed during a session on {job.task.id}."
        )
    tip = run.target.tip()
    if tip != tip_before and tip not in run.target.published:
        arrived = set(repository.git.text("rev-list", f"{tip_before}..{tip}", "--").split())
        if arrived.intersection(commits_made_on(slot.worktree.git, "HEAD")) - run.target.published:
            raise run.halt(
                "target_moved",
                f"A session on {job.task.id} moved {run.terms.target} itself, from {tip_before[:12]} to {tip[:12]}. "
                f"That work was not verified; look at it with: git log -p {tip_before[:12]}..{tip[:12]}",
            )
