"""Edits to a task's change that its pull request calls for, and that need no session."""

from msgspec.structs import replace

from gitstate.git.conflicts import mark_conflicts, note_links
from gitstate.model import events as e
from gitstate.model.values import Verification
from gitstate.runner.job import Job
from gitstate.runner.landing import transplant
from gitstate.runner.pull_requests.branch import Branch, Obstacle
from gitstate.runner.pull_requests.history import history_of, recent_versions
from gitstate.runner.worktrees.slot import Slot


def take_in_commits(slot: Slot, job: Job, branch: Branch) -> None:
    """Makes what others pushed to the branch part of the change, which then goes through its gates again."""
    run, change, repository = job.run, job.change, job.run.repository
    fork = repository.merge_base(branch.tip, run.target.tip())
    past = history_of(job)
    below = (x.commit for x in recent_versions(job) if repository.is_ancestor(x.commit, branch.tip))
    known = next((x for x in (past.tip, past.offered, *below) if x and repository.resolve(x)), "")
    if not (fork and known):
        raise Obstacle(f"{branch.name} no longer has anything in common with the task's work")
    theirs, conflicts = branch.tip, []
    # A force-push from an old checkout drops commits of the target too, which is no wish to undo them.
    known_fork = repository.merge_base(known, run.target.tip())
    if known_fork and not repository.is_ancestor(known_fork, fork):
        common = repository.merge_base(fork, known_fork)
        conflicts = _stage_edit(slot, job, common, known_fork, branch.tip, ("the person", "the target"))
        theirs = slot.worktree.git.text("write-tree")
    # Nor are the commits of the target that they merged their edit: the target may have reverted one since.
    shared, start = repository.merge_base(fork, change.base), known
    if known_fork and shared not in ("", known_fork) and repository.is_ancestor(known_fork, shared):
        _stage_edit(slot, job, known_fork, shared, known, ("this task", "the target"))
        start = _commit_on(job, known, slot.worktree.git.text("write-tree"))
    conflicts += _stage_edit(slot, job, start, theirs, change.commit, ("this task", "the person"))
    conflicts = sorted(set(conflicts))
    # They may have merged the target too.
    base = change.base if repository.is_ancestor(fork, change.base) else fork
    # Their queue files stay on the branch in any case, so no session is needed to join those.
    if queue_files := list(filter(run.workspace.queue.includes, conflicts)):
        slot.worktree.git.run("--literal-pathspecs", "restore", "-SW", f"--source={base}", "--", *queue_files)
        conflicts = [path for path in conflicts if path not in queue_files]
    # Commits that they have dropped by force must not return to the branch, even with their effect undone.
    if run.settings.squash or base != change.base or not repository.is_ancestor(known, branch.tip):
        slot.worktree.move_head(base)
    transplant.commit_staged(slot, repository.message(change.commit))
    joined = transplant.describe(job, base, slot.head(), slot.head(), "commits on its branch undid it")
    events: list[e.Event] = [e.RequestFollowed(tip=branch.tip), e.Mended(joined)]
    if conflicts:
        advice = f"A person's commits on {branch.name} collide with the work. Keep what they meant in:"
        output = "\n".join((advice, *conflicts))
        events.append(
            e.WorkRefused(Verification(False, joined.content, "joining a person's commits", output))
        )
    run.tell("note", f"taking in what was pushed to {branch.name}", slot.number, job.task.id)
    job.record(*events, work=job.work_of(joined))


def leave_queue_alone(slot: Slot, job: Job) -> None:
    """Work that was made to land another way has its entry taken out, which hosts would merge by text."""
    change, repository = job.change, job.run.repository
    paths = list(
        filter(job.run.workspace.queue.includes, repository.changed_paths(change.base, change.commit))
    )
    if paths:
        slot.reset(change.commit)
        slot.worktree.git.run("--literal-pathspecs", "reset", "--quiet", change.base, "--", *paths)
        transplant.commit_staged(slot, repository.message(change.commit), "--amend")
        job.revise(replace(change, commit=slot.head()))


def _stage_edit(slot: Slot, job: Job, old: str, new: str, onto: str, names: tuple[str, str]) -> list[str]:
    """Stages, on `onto`, the difference from a commit to a commit or tree. Returns the paths in conflict."""
    edit = _commit_on(job, old, new)
    slot.reset(onto)
    conflicts = slot.worktree.apply(edit)
    mark_conflicts(slot.worktree, conflicts, names)
    conflicts += note_links(slot.worktree, conflicts, names)
    slot.worktree.stage(conflicts)
    return conflicts


def _commit_on(job: Job, parent: str, files: str) -> str:
    """A commit for one use, with the files of a commit or tree."""
    store = job.run.store
    with store.locked():
        tree = job.run.repository.resolve(f"{files}^{{tree}}")
        commit = store.objects.write("pushed by others", {"work": job.task.key}, [parent], tree)
    store.spent.add([commit])
    return commit
