"""Checking the stored state, and repairing whatever is derived from it."""

from gitstate.actions.completion import restore_notes
from gitstate.actions.envelope import Document
from gitstate.actions.workspace import Workspace
from gitstate.store import refs
from gitstate.store.work import drop_work


def fsck(workspace: Workspace) -> Document:
    store, database = workspace.store, workspace.store.database
    repaired = []
    with store.locked():
        store.refresh()
        before = database.query("SELECT key, data FROM tasks ORDER BY key")
        with database.transaction():
            database.clear()
        store.refresh()  # Every signature and payload is read again.
        if database.query("SELECT key, data FROM tasks ORDER BY key") != before:
            repaired.append("the index did not match the log, and was built again")
        repaired += [f"removed {update.name}, whose holder is dead" for update in workspace.leases.dead()]
        workspace.leases.clear_dead()
        workspace.refresh()
        problems = [f"log commit {id} {problem}" for id, problem in store.index.damaged().items()]
        for ref, id in list(store.refs.items()):
            name = refs.own_name(ref)
            if name.startswith((refs.LOCKS, refs.WORK, refs.RUNS)) and (
                problem := store.objects.read(id).problem
            ):
                problems.append(f"{ref} {problem}")
            task = store.index.task(ref.removeprefix(refs.WORK)) if ref.startswith(refs.WORK) else None
            if task and task.state == "completed":
                store.move(drop_work(store, task.key))
                repaired.append(f"removed the saved work of {task.id}, which has landed")
        notes = workspace.repository.resolve(refs.NOTES)
        if restore_notes(workspace, everything=True) != notes:
            repaired.append("wrote missing notes again")
    return {
        "ok": not problems,
        "commits": database.value("SELECT count(*) FROM commits"),
        "events": database.value("SELECT count(*) FROM events"),
        "problems": problems,
        "repaired": repaired,
        "untrusted": [signer.fingerprint for signer in store.index.signers() if not signer.trusted],
    }
