"""Files that would help a check to pass, and would not land."""

import os
from collections.abc import Iterable

from gitstate import toolchains
from gitstate.git.worktree import Status
from gitstate.runner.worktrees.slot import Slot
from gitstate.toolchains.generated import scripts_in

Inventory = dict[str, tuple[int, int]]


def inventory(slot: Slot, status: Status) -> Inventory:
    """Ignored files and edits in submodules, dependencies and builds aside, with what shows a change."""
    found: Inventory = {}
    waiting = [*status.ignored, *slot.files_in_submodules()] if slot.is_disposable else []
    while waiting:
        name = waiting.pop()
        if toolchains.is_generated(name, slot.project):
            waiting += scripts_in(name, slot.project)
            continue
        try:
            if name.endswith("/"):
                waiting += (
                    name + item.name + ("/" if item.is_dir(follow_symlinks=False) else "")
                    for item in os.scandir(slot.path / name)
                )
            else:
                facts = os.lstat(slot.path / name)
                found[name] = facts.st_mtime_ns, facts.st_size
        except OSError:
            continue
    return found


def set_aside(slot: Slot, names: Iterable[str]) -> list[str]:
    """Moves them out of the worktree, to where a person can still find them."""
    if not slot.is_disposable:
        return []
    moved = sorted(name for name in names if os.path.lexists(slot.path / name))
    slot.move_aside(moved)
    slot.worktree.remove(moved)
    return moved
