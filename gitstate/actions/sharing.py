"""Sharing one queue between clones, through an ordinary remote."""

import os
import random
import time
from collections.abc import Callable

from gitstate.actions.completion import restore_notes
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.files import write_atomically
from gitstate.git.batch import RefUpdate
from gitstate.store import refs
from gitstate.store.remote import Push, Rejected, Remote

# Logs that another contains are pruned beyond this many, so that short-lived clones leave no refs behind.
_MOST_LOGS = 16


def open_remote(workspace: Workspace, name: str = "", *, prefix: str = "", attended: bool = False) -> Remote:
    settings = workspace.settings
    if not (name or settings.remote):
        raise GrindError("this queue is not shared; share it with: git grind init --remote origin")
    return Remote(
        workspace.store,
        name or settings.remote,
        prefix or settings.remote_prefix,
        settings.git_sync_timeout,
        attended=attended,
    )


def share_through(workspace: Workspace, remote: Remote) -> None:
    """From here on a plain `git fetch` brings state. It never goes into a ref that we write."""
    git, key = workspace.repository.git, f"remote.{remote.name}.fetch"
    if not git.attempt("config", "--get", key):
        git.run("config", "--add", key, f"+refs/heads/*:refs/remotes/{remote.name}/*")
    git.run("config", "--replace-all", key, remote.refspec, f":{refs.FETCHED}")
    git.run("config", "grind.remote", remote.name)
    if remote.prefix != workspace.settings.remote_prefix:
        git.run("config", "grind.remotePrefix", remote.prefix)


def sync(workspace: Workspace, remote: Remote, also: Callable[[], list[Push]] = list) -> int:
    """Fetches, then pushes what the remote lacks. Returns the number of refs pushed."""
    for tries_left in reversed(range(6)):
        remote.fetch(notes=True)
        _keep_heads(workspace)
        before = remote.all_seen(refs.OWN)
        pushes = outgoing(workspace, remote) + _lost_logs(workspace, remote) + _notes(workspace, remote)
        pushes = list(
            {push.name: push for push in (*pushes, *_contained_logs(workspace, remote), *also())}.values()
        )
        try:
            if pushes:
                remote.push(pushes)
            return len(pushes)
        except Rejected as cause:
            time.sleep(random.uniform(0.02, 0.3))
            remote.fetch(notes=True)
            if not tries_left or (tries_left < 5 and remote.all_seen(refs.OWN) == before):
                raise remote.refusal(cause) from None
    raise AssertionError


def outgoing(workspace: Workspace, remote: Remote) -> list[Push]:
    """What goes along with any push of state: our log, and the removal of what we have finished with."""
    store, leases = workspace.store, workspace.leases
    pushes = []
    for ref, id in remote.all_seen(refs.LOCKS).items():
        if (lease := leases.read(id)) and leases.is_own_leftover(lease):
            pushes.append(remote.setting(ref, ""))
    # Read after the locks, so that it has every event that those covered.
    if (tip := _healed_log(workspace, remote)) not in ("", remote.seen(refs.LOGS + store.writer)):
        is_there = not remote.seen(refs.LOGS + store.writer) and store.repository.reaches(
            remote.all_seen(refs.LOGS).values(), [tip]
        )
        pushes += [] if is_there else [Push(remote.setting(refs.LOGS + store.writer, tip).name, tip)]
    for ref in remote.all_seen(refs.WORK):
        if (task := store.index.task(ref.removeprefix(refs.WORK))) and task.state == "completed":
            pushes.append(remote.setting(ref, ""))
    own_runs = refs.RUNS + store.place
    for ref in {*remote.all_seen(own_runs), *(ref for ref in list(store.refs) if ref.startswith(own_runs))}:
        if store.refs.get(ref, "") != remote.seen(ref):
            pushes.append(remote.setting(ref, store.refs.get(ref, "")))
    return pushes


def _healed_log(workspace: Workspace, remote: Remote) -> str:
    """A copied clone or a restored backup forks a log. Returns our tip, once the remote's copy is below it."""
    store, repository = workspace.store, workspace.repository
    log = refs.LOGS + store.writer
    own, theirs = store.refs.get(log, ""), remote.seen(log)
    if not theirs or (own and repository.is_ancestor(theirs, own)):
        return own
    with store.locked():
        store.refresh()
        own = store.refs.get(log, "")
        if not store.index.is_clean(theirs):
            # What is there now cannot be a parent of ours, so we go on under a new name.
            store.writer = os.urandom(8).hex()
            write_atomically(store.folder / "writer", store.writer.encode(), mode=0o644)
            if own:
                store.move([RefUpdate(refs.LOGS + store.writer, "", own), RefUpdate(log, own, "")])
        elif not own or repository.is_ancestor(own, theirs):
            store.move([RefUpdate(log, own, theirs)])
        else:
            store.append([])
        store.refresh()
    return store.refs.get(refs.LOGS + store.writer, "")


def _keep_heads(workspace: Workspace) -> None:
    """Fetched refs go when the remote's do, as after somebody's `push --mirror`. These stay."""
    store = workspace.store
    with store.locked():
        kept = {id: ref for ref, id in store.refs.items() if ref.startswith(refs.KEPT)}
        heads = set(store.index.heads()) - {store.refs.get(refs.LOGS + store.writer)}
        updates = [RefUpdate(f"{refs.KEPT}{id[:16]}", "", id) for id in heads - set(kept)]
        updates += [
            RefUpdate(ref, id, "") for id, ref in kept.items() if id not in heads and store.index.is_clean(id)
        ]
        if updates:
            store.move(updates)
            store.refresh()


def _lost_logs(workspace: Workspace, remote: Remote) -> list[Push]:
    store, there = workspace.store, set(remote.all_seen(refs.LOGS).values())
    lost = [
        id for id in store.index.heads() if id not in there and id != store.refs.get(refs.LOGS + store.writer)
    ]
    return [
        remote.setting(refs.LOGS + id[:16], id) for id in lost if not store.repository.reaches(there, [id])
    ]


def _contained_logs(workspace: Workspace, remote: Remote) -> list[Push]:
    store, logs = workspace.store, remote.all_seen(refs.LOGS)
    own = refs.LOGS + store.writer
    if len(logs) <= _MOST_LOGS or own not in store.refs:
        return []
    merged = store.repository.git.text(
        "for-each-ref", "--format=%(refname)", f"--merged={own}", f"{remote.fetched}log/"
    )
    return [remote.setting(ref, "") for name in merged.split() if (ref := refs.own_name(name)) != own]


def _notes(workspace: Workspace, remote: Remote) -> list[Push]:
    """Notes are derived from the log, so two versions are joined by writing them again."""
    theirs = workspace.store.refs.get(f"{remote.fetched}notes", "")
    ours = restore_notes(workspace, theirs)
    return [Push(remote.notes, ours, theirs)] if ours and ours != theirs else []
