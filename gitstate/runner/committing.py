"""Committing with `git commit`, so that the user's hooks, identity and signing apply."""

import json
import re

from gitstate.agents.answers import read_work_answer
from gitstate.agents.prompt import quoted, section
from gitstate.errors import GrindError
from gitstate.files import read_if_present
from gitstate.git.process import NO_MAINTENANCE
from gitstate.model import messages
from gitstate.model.messages import Proposal
from gitstate.runner.briefs import brief
from gitstate.runner.job import Job
from gitstate.runner.sessions import hold_session
from gitstate.runner.slot import Slot
from gitstate.runner.transplant import COMMIT, earlier_message, with_trailer


class HookFailed(GrindError):
    def __init__(self, hook: str, output: str) -> None:
        super().__init__(f"the {hook} hook failed: {output}")
        self.hook, self.output = hook, output


def commit(slot: Slot, job: Job, paths: list[str], proposal: Proposal | None) -> str:
    """Commits what is staged. The message gets one turn of repair in all."""
    conventional, may_repair = job.run.terms.conventional, True
    if conventional and proposal and (faults := messages.faults(proposal)):
        proposal, may_repair = _repair(slot, job, messages.from_proposal(proposal), "\n".join(faults)), False
        proposal = proposal if proposal and not messages.faults(proposal) else None
    message = messages.from_proposal(proposal) if proposal and proposal.summary else earlier_message(job)
    try:
        return _commit(slot, job, paths, message)
    except HookFailed as failure:
        if failure.hook == "pre-commit":
            raise
        repaired = _repair(slot, job, message, failure.output) if may_repair else None
    if repaired and repaired.summary:
        return _commit(slot, job, paths, messages.from_proposal(repaired))
    return _commit(slot, job, paths, messages.from_title(job.task.definition.title, conventional=True))


def _commit(slot: Slot, job: Job, paths: list[str], message: str) -> str:
    text = with_trailer(job, message).encode(errors="replace")
    git = ["git", *NO_MAINTENANCE, *COMMIT]
    if not slot.execute(git, job.task, "commit", stdin=text)[1]:
        return slot.head()
    # Formatters fix files and then fail, so it is staged and tried again; the trace says which hook objects.
    slot.worktree.stage(paths)
    trace = slot.folder / "commit.trace"
    trace.unlink(missing_ok=True)
    _, output = slot.execute(["env", f"GIT_TRACE2_EVENT={trace}", *git], job.task, "commit", stdin=text)
    if not output:
        return slot.head()
    if hook := _failed_hook(read_if_present(trace) or b""):
        raise HookFailed(hook, output)
    raise job.run.halt("commit_failed", f"git cannot commit here:\n{output}")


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
    prompt = brief(
        job, "message", (section("The message", quoted(message)), section("The objection", quoted(objection)))
    )
    tree, head = slot.worktree.git.text("write-tree"), slot.head()
    outcome = hold_session(slot, job, "fix", prompt, read_only=True)
    # Not every agent can be kept from writing.
    slot.worktree.move_head(head)
    slot.worktree.git.run("read-tree", "--reset", "-u", tree)
    return None if outcome.failure else read_work_answer(outcome.answer, prompt).commit
