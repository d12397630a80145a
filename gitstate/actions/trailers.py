"""Keeping the index of which commits on a branch name which tasks."""

from collections.abc import Sequence

from gitstate.actions.workspace import Workspace
from gitstate.model.task import Task


def read_trailers(workspace: Workspace, places: Sequence[str]) -> None:
    """Also notes when a commit with no trailer arrives: only such a one can bring a task unannounced."""
    repository, database = workspace.repository, workspace.store.database
    for place in places:
        tip, seen = repository.resolve(place), database.get(f"trailers {place}") or ""
        if tip and tip != seen:
            from gitstate.git import history
            from gitstate.model.messages import TASK_TRAILER

            since = seen if seen and repository.is_ancestor(seen, tip) else ""  # Or it was rewritten.
            trailers = history.trailers(repository, TASK_TRAILER, tip, since)
            count = int(repository.git.text("rev-list", "--count", f"{since}..{tip}")) if since else -1
            with database.transaction():
                workspace.store.index.record_trailers(place, trailers, replacing=not since)
                database.set(f"trailers {place}", tip)
                if count != len({commit for _, commit in trailers}):
                    database.set(f"plain {place}", tip)


def note_landings(workspace: Workspace, place: str, old: str, new: str, landed: Sequence[Task]) -> None:
    """Saves asking git about commits that we have just put there ourselves."""
    database = workspace.store.database
    changes = [(task.id, task.change) for task in landed if task.change]
    if changes and (changes[0][1].base, changes[-1][1].commit) == (old, new):
        with database.transaction():
            if database.get(f"trailers {place}") == old:
                trailers = [(id, change.commit) for id, change in changes]
                workspace.store.index.record_trailers(place, trailers, replacing=False)
                database.set(f"trailers {place}", new)
