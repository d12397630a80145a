"""Settling a conflict in lock files alone with their package managers, so that it costs no session."""

import posixpath
import shlex
from collections.abc import Sequence

from gitstate.files import is_reached_by_link, read_plain_file
from gitstate.runner.job import Job
from gitstate.runner.worktrees.commands import execute
from gitstate.runner.worktrees.slot import Slot
from gitstate.sandbox.process import shell
from gitstate.store.work import SavedWork
from gitstate.toolchains.lock_files import keeps_versions, relock_command

_LARGEST = 256 * 2**20


def relock(slot: Slot, job: Job, work: SavedWork, onto: str, conflicts: Sequence[str]) -> bool:
    """Settles conflicts in lock files by making the files again.

    For a worktree where `work` was applied to `onto`. True once every conflict is settled and staged.
    """
    read = job.run.repository.read_file
    commands = {}
    for path in conflicts:
        ours, is_linked = (
            read(onto, path),
            (slot.path / path).is_symlink() or is_reached_by_link(slot.path, path),
        )
        commands[path] = (
            "" if is_linked or not (ours and read(work.snapshot, path)) else relock_command(path, ours)
        )
    if not all(commands.values()):
        return False
    for path in conflicts:
        (slot.path / path).write_bytes(read(onto, path) or b"")
    slot.worktree.stage(conflicts)
    slot.remember(set_up_for="")  # Some managers install as they lock.
    for path, command in commands.items():
        job.run.tell("phase", f"updating {path}", slot.number, job.task.id)
        folder = shlex.quote(f"./{posixpath.dirname(path)}")
        _, failure = execute(slot, shell(f"cd {folder} && {command}"), job.task, "setup")
        if cause := failure or _fault(slot, job, work, onto, path):
            job.run.tell("note", f"a session has to settle {path}: {cause}", slot.number, job.task.id)
            return False
        slot.worktree.stage([path])
    return True


def _fault(slot: Slot, job: Job, work: SavedWork, onto: str, path: str) -> str:
    """Why the file that the manager wrote will not do."""
    sides = [job.run.repository.read_file(commit, path) or b"" for commit in (work.base, onto, work.snapshot)]
    merged = read_plain_file(slot.path / path, _LARGEST)
    if merged is None or not keeps_versions(sides[0], sides[1], sides[2], merged):
        return "its package manager chose other versions than the task and the target did"
    others = set(slot.worktree.git.text("diff", "--name-only", "--no-ext-diff", "-z").split("\0")) - {
        path,
        "",
    }
    return f"its package manager changed {min(others)} too" if others else ""
