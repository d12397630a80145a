"""Logs as other clones, other keys and other versions would write them."""

from gitstate.actions.workspace import Workspace
from gitstate.store.keys import Keyring
from gitstate.store.objects import Objects

FETCH_LOGS = "+refs/grind/log/*:refs/grind-remote/origin/log/*"


def write_entry(repo, clock, events, parents=(), *, stranger=False, **payload):
    """A signed log commit that no ref names yet."""
    with Workspace(repo.path) as workspace:
        objects = Objects(
            workspace.repository, Keyring(repo.scratch) if stranger else workspace.store.keyring
        )
        try:
            return objects.write("an entry", {"clock": clock, "events": events, **payload}, parents)
        finally:
            objects.close()


def receive(repo, commit, writer="other"):
    repo.git("update-ref", f"refs/grind-remote/origin/log/{writer}", commit)


def creation(key, **definition):
    definition = {"title": f"Task {key}", **definition}
    return {"kind": "created", "task": key, "id": key, "state": "implement", "definition": definition}


def index_files(repo):
    return list((repo.path / ".git/grind").glob("index*"))


def delete_index(repo):
    files = index_files(repo)
    assert files
    for file in files:
        file.unlink()
