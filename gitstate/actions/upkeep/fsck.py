"""Checking the stored state, and repairing whatever is derived from it."""

from gitstate.actions.envelope import Document
from gitstate.actions.evidence import restore_notes
from gitstate.actions.remote.sharing import drop_landed_work
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.store import refs


def fsck(workspace: Workspace) -> Document:
    store, database = workspace.store, workspace.store.database
    repaired = []
    with store.locked():
        store.refresh()
        before = database.query("SELECT key, data FROM tasks ORDER BY key")
        with database.transaction():
            database.clear()
        store.refresh(check_all=True)  # Every signature and payload is read again.
        if database.query("SELECT key, data FROM tasks ORDER BY key") != before:
            repaired.append("the index did not match the log, and was built again")
        repaired += [f"removed {update.name}, whose holder is dead" for update in workspace.leases.dead()]
        workspace.leases.clear_dead()
        refresh(workspace)
        problems = [f"log commit {id} {problem}" for id, problem in store.index.damaged().items()]
        for ref, id in list(store.refs.items()):
            if problem := _problem(workspace, refs.own_name(ref), id):
                problems.append(f"{ref} {problem}")
        repaired += [
            f"removed the saved work of {store.task(key).id}, which has landed"
            for key in drop_landed_work(workspace)
        ]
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


def _problem(workspace: Workspace, ref: str, id: str) -> str:
    if not ref.startswith((refs.LOCKS, *refs.ALL_WORK, refs.RUNS)):
        return ""
    is_no_lease = ref.startswith(refs.LOCKS) and workspace.leases.read(id) is None
    return workspace.store.objects.read(id).problem or ("is not a lease" if is_no_lease else "")
