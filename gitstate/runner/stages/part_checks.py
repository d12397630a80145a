"""The tests of a project in a subfolder, for a change to it that the detected command would not test."""

from gitstate import toolchains
from gitstate.model.events import SessionReported
from gitstate.model.handover import Report
from gitstate.runner.config import Committed
from gitstate.runner.job import Job
from gitstate.runner.worktrees.commands import execute
from gitstate.runner.worktrees.slot import Slot
from gitstate.sandbox.process import shell
from gitstate.store.trees import differences


def failure_in_parts(slot: Slot, job: Job, commit: str) -> str:
    """Why the commit fails such tests. Empty if it passes, or if its base fails them too."""
    run, change = job.run, job.task.change
    if run.settings.verify_command or not (change and change.commit and slot.is_disposable):
        return ""
    base = change.base
    if commit != change.commit:  # In a batch, the tasks ahead of this one are checked with it.
        base = run.repository.merge_base(run.target.tip(), commit) or base
    changed = [x.path for x in differences(run.store, base, commit) if "/" in x.path]
    for part in _parts(slot, commit, changed):
        slot.go_to(commit)
        if not (failure := _run(slot, job, part)):
            continue
        before = next((x for x in _parts(slot, base, changed) if x.folder == part.folder), None)
        if before:
            slot.reset(base)
        if not (before and _run(slot, job, before)):
            return f"The tests of {part.folder}/ fail: {part.command}\n{failure}"
        note = f"the change to {part.folder}/ is unverified: its tests fail without the change too"
        job.pending.append(SessionReported("verify", Report(concerns=(note,))))
        run.tell("note", note, slot.number, job.task.id)
    return ""


def _parts(slot: Slot, commit: str, changed: list[str]) -> list[toolchains.PartCheck]:
    if not changed:
        return []
    repository = slot.run.repository
    prefers_pip = toolchains.is_index_for_pip_alone(repository.environ)
    project = Committed(repository, commit)
    return toolchains.detect_part_checks(project, changed, slot.environ["PATH"], prefers_pip=prefers_pip)


def _run(slot: Slot, job: Job, part: toolchains.PartCheck) -> str:
    slot.run.tell("phase", f"verifying {part.folder}/", slot.number, job.task.id)
    needs_setup = part.setup and not slot.run.settings.setup
    failure = execute(slot, shell(part.setup), job.task, "setup")[1] if needs_setup else ""
    return failure or execute(slot, shell(part.command), job.task, "verify")[1]
