"""Committing with `git commit`, so that the user's hooks, identity and signing apply."""

import json
import re

from msgspec.structs import replace

from gitstate.agents.answers import read_work_answer
from gitstate.agents.prompt import quoted, section
from gitstate.errors import GrindError
from gitstate.files import delete, read_plain_file
from gitstate.git.process import NO_MAINTENANCE, GitError
from gitstate.model import messages
from gitstate.model.messages import Proposal
from gitstate.model.values import Change
from gitstate.runner.job import Job
from gitstate.runner.landing.transplant import (
    COMMIT,
    commit_staged,
    content,
    names_task,
    squash_message,
    squashes,
    with_trailers,
)
from gitstate.runner.providers.sessions import run_agent_session
from gitstate.runner.stages.briefs import ask_for_message, brief
from gitstate.runner.stages.left_out import unstaged_by_hook
from gitstate.runner.worktrees.commands import execute
from gitstate.runner.worktrees.slot import Slot

_LONGEST_TRACE = 64 * 2**20


class HookFailed(GrindError):
    """One of the user's commit hooks refused a commit."""

    def __init__(self, hook: str, output: str) -> None:
        super().__init__(f"the {hook} hook failed: {output}")
        self.hook, self.output = hook, output


def usable_message(job: Job, proposal: Proposal | None) -> str:
    """The proposal as a message in the repository's style. Empty if it would have to be repaired first."""
    if not (proposal and proposal.summary) or (job.run.config.conventional and messages.faults(proposal)):
        return ""
    return messages.in_style(proposal, job.run.conventions.style)


def commit(
    slot: Slot, job: Job, paths: list[str], proposal: Proposal | None, *flags: str, default: str = ""
) -> str:
    """Commits what is staged. The message gets one turn of repair in all."""
    conventional, may_repair = job.run.config.conventional, True
    if conventional and proposal and (faults := messages.faults(proposal)):
        proposal, may_repair = _repair(slot, job, messages.from_proposal(proposal), "\n".join(faults)), False
        proposal = proposal if proposal and not messages.faults(proposal) else None
    message = usable_message(job, proposal) or default or _default_message(job)
    try:
        return _commit(slot, job, paths, message, flags)
    except HookFailed as failure:
        if failure.hook == "pre-commit":
            raise
        repaired = _repair(slot, job, message, failure.output) if may_repair else None
    if repaired and repaired.summary:
        return _commit(slot, job, paths, messages.from_proposal(repaired), flags)
    return _commit(slot, job, paths, messages.from_title(_subject(job), conventional=True), flags)


def reword(slot: Slot, job: Job, change: Change) -> Change:
    """Shows the hooks a message that a squash or a reviewer gave.

    Whatever else they change needs a new review.
    """
    if squashes(job):
        slot.reset(change.commit)
        made = commit(slot, job, [], None, "--amend", default=squash_message(job))
        now = content(job, made)
        change = replace(change, commit=made, content=now, id=change.id if now == change.content else now)
    job.is_reworded = job.task.approved_by("agent")
    return change


def _subject(job: Job) -> str:
    return job.slice().title if job.task.next_slice else job.task.definition.title


def _default_message(job: Job) -> str:
    task = job.task
    if task.next_slice or (task.change and task.change.no_change):
        return task.handover.message or messages.from_title(
            _subject(job), conventional=job.run.config.conventional
        )
    return squash_message(job)


def _commit(slot: Slot, job: Job, paths: list[str], message: str, flags: tuple[str, ...]) -> str:
    """The hooks run in the sandbox. The commit that lands is made outside, where it can be signed."""
    text = with_trailers(job, message)
    if slot.has_commit_hooks():
        text = _run_hooks(slot, job, paths, text, flags)
        if not names_task(job, text):  # A hook may write a message of its own.
            text = with_trailers(job, text)
    try:
        commit_staged(slot, text, *flags)
    except GitError as error:
        raise job.run.control.halt("commit_failed", f"git cannot commit here:\n{error.output}") from None
    return slot.head()


def _run_hooks(slot: Slot, job: Job, paths: list[str], message: str, flags: tuple[str, ...]) -> str:
    """Makes a trial commit. Stages what the hooks changed in it, and returns its message."""
    parent, trace = slot.head(), slot.temp / "commit.trace"
    git = ["env", f"GIT_TRACE2_EVENT={trace}", "git", *NO_MAINTENANCE, *COMMIT, "--no-gpg-sign", *flags]
    for _ in range(2):
        delete(trace)
        _, output = execute(slot, git, job.task, "commit", stdin=message.encode(errors="replace"))
        if not output:
            message = slot.take_commit(parent)
            if reason := unstaged_by_hook(slot, job, parent, paths):
                raise HookFailed("pre-commit", reason)
            return message
        slot.worktree.stage(paths)  # Formatters fix files and then fail.
    if hook := _failed_hook(read_plain_file(trace, _LONGEST_TRACE) or b""):
        raise HookFailed(hook, output)
    raise job.run.control.halt("commit_failed", f"git cannot commit here:\n{output}")


def _failed_hook(trace: bytes) -> str:
    running: dict[tuple[str, int], str] = {}
    for line in re.findall(rb'(?m)^\{"event":"child_(?:start|exit)".*\}$', trace):
        event = json.loads(line.decode(errors="replace"))
        child = event["sid"], event["child_id"]
        if event["event"] == "child_start" and "hook_name" in event:
            running[child] = event["hook_name"]
        elif event["event"] == "child_exit" and not event["code"]:
            running.pop(child, None)
    return next(iter(running.values()), "")


def _repair(slot: Slot, job: Job, message: str, objection: str) -> Proposal | None:
    situation = section("The message", quoted(message)), section("The objection", quoted(objection))
    prompt = brief(job, "message", situation, answer=ask_for_message(job))
    tree, head = slot.worktree.git.text("write-tree"), slot.head()
    outcome = run_agent_session(slot, job, "fix", prompt, read_only=True)
    # Not every agent can be kept from writing.
    slot.worktree.move_head(head)
    slot.worktree.git.run("read-tree", "--reset", "-u", tree)
    slot.remove_strays(slot.worktree.status())
    return None if outcome.failure else read_work_answer(outcome.answer, prompt).commit
