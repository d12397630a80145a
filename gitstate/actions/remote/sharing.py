"""Sharing one queue between clones, through an ordinary remote."""

import os
import random
import time

from gitstate.actions import hooks
from gitstate.actions.evidence import restore_notes
from gitstate.actions.settle import refresh
from gitstate.actions.transact import conclude_lapsed, log_edits, log_new
from gitstate.actions.workspace import Workspace
from gitstate.files import write_atomically
from gitstate.git.batch import RefUpdate
from gitstate.store import refs
from gitstate.store.remote import Push, Raced, Rejected, Remote
from gitstate.store.work import drop_work

# Logs that another contains are pruned beyond this many, so that short-lived clones leave no refs behind.
_MOST_LOGS = 16
_MOST_TRIES = 12
_CLOCK_SKEW = 24 * 3600
# A fleet that ends at once races for the one notes ref. Any later sync writes them; the log cannot wait.
_TRIES_WITH_NOTES = 8


def find_remote(workspace: Workspace, name: str, prefix: str, *, attended: bool) -> Remote:
    """Unless it is given a prefix, a new clone joins the others under theirs."""
    remote = workspace.open_remote(name, prefix=prefix, attended=attended)
    remote.require_atomic()
    if prefix or remote.prefix != refs.OWN:
        return remote
    return workspace.open_remote(name, prefix=remote.prefix_in_use(), attended=attended)


def share_through(workspace: Workspace, remote: Remote) -> None:
    """Configures this clone to share its queue through the remote.

    From here on a plain `git fetch` brings state. It never goes into a ref that we write.
    """
    git, key = workspace.repository.git, f"remote.{remote.name}.fetch"
    if not git.attempt("config", "--get", key):
        git.run("config", "--add", key, f"+refs/heads/*:refs/remotes/{remote.name}/*")
    git.run("config", "--replace-all", key, remote.refspec, f":{refs.FETCHED}")
    git.run("config", "grind.remote", remote.name)
    if remote.prefix != workspace.settings.remote_prefix:
        git.run("config", "grind.remotePrefix", remote.prefix)


def sync(workspace: Workspace, remote: Remote) -> int:
    """Fetches, then pushes what the remote lacks. Returns the number of refs pushed."""
    hooks.update(workspace)
    workspace.store.refresh()
    _keep_heads(workspace)
    remote.fetch(workspace.target, notes=True)
    conclude_lapsed(workspace, has_fetched=True)
    refresh(workspace)
    log_edits(workspace)
    refusals = 0
    for tries in range(1, _MOST_TRIES + 1):
        _keep_heads(workspace)
        drop_landed_work(workspace)
        before = remote.all_seen(refs.OWN)
        # In this order, the log that is pushed holds every log that is pruned.
        pushes = _contained_logs(workspace, remote) + outgoing(workspace, remote)
        pushes += _lost_logs(workspace, remote) + _lapsed_runs(workspace, remote)
        if tries <= _TRIES_WITH_NOTES:
            pushes += _notes(workspace, remote)
        try:
            if pushes:
                remote.push(pushes)
            return len({push.name for push in pushes})
        except Rejected as cause:
            time.sleep(random.uniform(0.02, 0.1 * tries))
            remote.fetch(notes=True)
            refusals += not isinstance(cause, Raced) and remote.all_seen(refs.OWN) == before
            if tries == _MOST_TRIES or refusals > 1:
                raise remote.refusal(cause) from None
    raise AssertionError


def outgoing(workspace: Workspace, remote: Remote) -> list[Push]:
    """What goes along with any push of state: our log, and the removal of what is finished with."""
    store = workspace.store
    pushes = [
        remote.setting(ref, "", id)
        for ref, id in remote.all_seen(refs.LOCKS).items()
        if _is_stale_lock(workspace, remote, ref, id)
    ]
    pushes += log_push(workspace, remote)  # After the locks, so that it has every event that they covered.
    pushes += [remote.setting(ref, "") for ref in remote.all_seen(refs.WORK) if _has_landed(workspace, ref)]
    own_runs = refs.RUNS + store.place
    for ref in {*remote.all_seen(own_runs), *(ref for ref in list(store.refs) if ref.startswith(own_runs))}:
        if store.refs.get(ref, "") != remote.seen(ref):
            pushes.append(remote.setting(ref, store.refs.get(ref, "")))
    return pushes


def log_push(workspace: Workspace, remote: Remote) -> list[Push]:
    store, tip = workspace.store, _healed_log(workspace, remote)
    log = refs.LOGS + store.writer
    if tip in ("", remote.seen(log)):
        return []
    if not remote.seen(log) and store.repository.reaches(remote.all_seen(refs.LOGS).values(), [tip]):
        return []  # It was pruned, and has nothing new.
    return [remote.setting(log, tip)._replace(expected=None)]


def drop_landed_work(workspace: Workspace) -> list[str]:
    """Drops the saved work of tasks that have landed, as from another clone. Returns their keys."""
    store = workspace.store
    with store.locked():
        landed = [ref for ref in store.refs if ref.startswith(refs.ALL_WORK) and _has_landed(workspace, ref)]
        keys = list(dict.fromkeys(map(refs.work_key, landed)))
        if updates := [update for key in keys for update in drop_work(store, key)]:
            store.move(updates)
    return keys


def _has_landed(workspace: Workspace, work_ref: str) -> bool:
    task = workspace.store.index.task(refs.work_key(work_ref))
    return bool(task and task.state == "completed" and not task.untrusted)


def _is_stale_lock(workspace: Workspace, remote: Remote, lock: str, id: str) -> bool:
    """Ours and let go of, or a dead clone's that no takeover will ever replace."""
    leases = workspace.leases
    lease = leases.read(id)
    if lease is None or lease.writer == workspace.store.place:
        return bool(lease and leases.is_own_leftover(lease))
    if lock.startswith(refs.TASK_LOCKS):
        task = workspace.store.index.task(lock.removeprefix(refs.TASK_LOCKS))
        if task is None or task.is_open:
            return False
    return leases.expires_in(remote.copy_of(lock)) <= 0


def _healed_log(workspace: Workspace, remote: Remote) -> str:
    """A copied clone or a restored backup forks a log. Returns our tip, once the remote's is below it."""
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
            log_new(workspace, [])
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


def _lapsed_runs(workspace: Workspace, remote: Remote) -> list[Push]:
    """Other clones' runs that can no longer be resumed. A clone that died leaves its own for ever."""
    store, lapsed = workspace.store, []
    for ref, id in remote.all_seen(refs.RUNS).items():
        run = (store.objects.read(id).payload or {}).get("run")
        deadline = run.get("deadline") if isinstance(run, dict) else None
        is_over = isinstance(deadline, int | float) and deadline < time.time() - _CLOCK_SKEW
        if is_over and not ref.startswith(refs.RUNS + store.place):
            lapsed.append(remote.setting(ref, "", id))
    return lapsed


def _contained_logs(workspace: Workspace, remote: Remote) -> list[Push]:
    store, logs = workspace.store, remote.all_seen(refs.LOGS)
    own = refs.LOGS + store.writer
    tip = store.refs.get(own)
    if len(logs) <= _MOST_LOGS or not tip:
        return []
    merged = store.repository.refs(f"--merged={tip}", remote.copy_of(refs.LOGS))
    # Not an equal one: it may be the only copy of ours there, and its writer may be pruning ours.
    return [
        remote.setting(ref, "", id)
        for name, id in merged.items()
        if (ref := refs.own_name(name)) != own and id != tip
    ]


def _notes(workspace: Workspace, remote: Remote) -> list[Push]:
    """Notes are derived from the log, so two versions are joined by writing them again."""
    theirs = workspace.store.refs.get(remote.fetched_notes, "")
    is_commit = theirs and workspace.repository.resolve(f"{theirs}^{{commit}}") == theirs
    ours = restore_notes(workspace, theirs if is_commit else "")
    return [Push(remote.notes, ours, theirs)] if ours and ours != theirs else []
