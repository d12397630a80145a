"""Whatever clones write, and however they are cut off, copied and synced, they converge and lose nothing."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gitstate.actions.remote import sharing
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.store.remote import Unreachable
from tests.actions.calls import perform
from tests.support.repo import Repo

pytestmark = pytest.mark.slow

WRITES = {
    "edit": {"priority": "P0"},
    "claim": {},
    "release": {},
    "abandoned": {"reason": "unwanted"},
    "escalated": {"stage": "implement", "reason": "stuck"},
    "reopen": {},
    "delete": {},
}
ACTS = [*WRITES, *["create", "sync", "sync"] * 2, "fetch", "partition", "copy", "mirror"]
steps = st.lists(
    st.tuples(st.integers(0, 4), st.sampled_from(ACTS), st.integers(0, 2)), min_size=16, max_size=24
)


class Clones:
    """In this process, for speed. They have one key, as one person's clones do."""

    def __init__(self, folder):
        self.folder = folder
        seed = Repo.create(folder / "seed")
        seed.git("clone", "-q", "--bare", ".", folder / "hub.git")
        self.hub = Repo(folder / "hub.git")
        self.clones = [self._join(name) for name in "abc"]
        self.cut_off = set()
        self.ids = []
        self.written = set()

    def act(self, number, act, choice):
        clone = self.clones[number % len(self.clones)]
        if act == "create":
            self.ids.append(perform(clone, "create", title=f"Task {len(self.ids)}", ready=True)["task"]["id"])
        elif act in WRITES:
            with suppress(GrindError):  # This clone has not heard of the task, or its state refuses that.
                perform(clone, act, id=self.ids[choice % len(self.ids)], **WRITES[act])
        elif act == "partition":
            self.connect(clone, clone in self.cut_off)
        elif act == "copy":
            self.clones.append(Repo(shutil.copytree(clone.path, self.folder / f"copy{len(self.clones)}")))
            self.connect(self.clones[-1], True)
        elif act == "mirror":
            Repo(self.folder / "seed").git("push", "-q", "--mirror", self.hub.path)
        elif act == "fetch":
            clone.git("fetch", "--prune", code=None)
        elif clone in self.cut_off:
            with pytest.raises(Unreachable):
                sync(clone)
        else:
            sync(clone)
        self.written |= set(clone.git("rev-list", "--glob=refs/grind/log").split())

    def connect(self, clone, is_connected):
        clone.git(
            "remote", "set-url", "origin", str(self.hub.path if is_connected else self.folder / "nowhere")
        )
        self.cut_off = self.cut_off - {clone} if is_connected else self.cut_off | {clone}

    def _join(self, name):
        clone = self.hub.clone(self.folder / name)
        with Workspace(clone.path) as workspace:
            sharing.share_through(workspace, workspace.open_remote("origin"))
        return clone


def sync(clone):
    with Workspace(clone.path) as workspace:
        sharing.sync(workspace, workspace.open_remote())


def everything(clone, ids):
    with Workspace(clone.path) as workspace:
        refresh(workspace)
        tasks = [task for id in ids for task in workspace.store.index.tasks_with_id(id)]
        histories = [workspace.store.index.history(task.key) for task in tasks]
    return tasks, histories, perform(clone, "list", all=True)


@settings(max_examples=10)
@given(steps)
def test_clones_converge_and_lose_no_event(tmp_path, steps):
    world = Clones(Path(tempfile.mkdtemp(dir=tmp_path)))
    for step in [(0, "create", 0), *((number, "sync", 0) for number in range(3)), *steps]:
        world.act(*step)

    for clone in world.cut_off:
        world.connect(clone, True)
    for clone in world.clones * 2:
        sync(clone)

    assert world.written <= set(world.hub.git("rev-list", "--glob=refs/grind/log").split())
    first, *others = (everything(clone, world.ids) for clone in world.clones)
    assert len(first[0]) == len(world.ids)
    assert all(other == first for other in others)
