"""Writing notes again from the log, which is how lost and conflicting ones are settled."""

from gitstate.actions.workspace import Workspace
from gitstate.git.batch import RefUpdate
from gitstate.model.evidence import describe_evidence
from gitstate.model.task import Task
from gitstate.store import refs
from gitstate.store.notes import write_notes


def restore_notes(workspace: Workspace, theirs: str = "", *, everything: bool = False) -> str:
    """Writes the notes that the ref lacks, on top of a remote's. Returns its tip."""
    store, repository = workspace.store, workspace.repository
    with store.locked():
        ours = repository.resolve(refs.NOTES)
        if theirs and theirs != ours and (not ours or repository.is_ancestor(ours, theirs)):
            store.move([RefUpdate(refs.NOTES, ours, theirs)])
            ours, everything = theirs, True
        # Tasks that were looked at before need no second look while the ref has only moved forward.
        tip, _, row = str(store.database.get("noted") or " 0").partition(" ")
        is_intact = not everything and (tip == ours or (tip and ours and repository.is_ancestor(tip, ours)))
        tasks, last_row = store.index.landings(int(row) if is_intact else 0)
        missing = _missing(workspace, tasks) if tasks else {}
        joined = theirs if theirs and not repository.is_ancestor(theirs, ours) else ""
        if missing or joined:
            update = write_notes(store, missing, joined)
            store.move([update])
            ours = update.new
        store.database.set("noted", f"{ours} {last_row}")
    return ours


def _missing(workspace: Workspace, tasks: list[Task]) -> dict[str, str]:
    repository = workspace.repository
    noted = set(repository.git.text("notes", f"--ref={refs.NOTES}", "list").split()[1::2])
    commits = ((task.landing.commit, task) for task in tasks if task.landing)
    return {id: describe_evidence(task) for id, task in commits if id not in noted and repository.is_id(id)}
