"""Finding out, by running the check on other versions of a change, what its pass is worth."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from gitstate import toolchains
from gitstate.agents.prompt import quoted, section
from gitstate.errors import Interrupted
from gitstate.evidence.edits import Files
from gitstate.evidence.names import belongs_to_tests
from gitstate.evidence.survey import Survey, survey
from gitstate.model.evidence import NEW_TESTS
from gitstate.model.values import Audit, NewTests
from gitstate.runner.job import Job
from gitstate.runner.landing.transplant import content
from gitstate.runner.lost_footing import task_of
from gitstate.runner.stages.checking import has_passed, run_once, run_twice
from gitstate.runner.worktrees.slot import Slot
from gitstate.sandbox.process import shell
from gitstate.sources.queue_files import is_queue_file
from gitstate.store.trees import Difference, Entry, differences, file_entry, with_entries

_MOST_LISTED = 20


def audit_change(
    slot: Slot, job: Job, id: str, base: str, commit: str, *, has_time: bool
) -> tuple[Audit, str]:
    """Audits the tests of a change that passed. Also returns any failure with the target's own tests.

    Without `has_time`, the new tests are not tried without the change.
    """
    changed = _changed_files(job, base, commit)
    found = _survey(job, changed, base, commit)
    failure, phase = "", "verifying with the target's tests"
    for files in found.trials:
        trial = _with_files(job, changed, commit, files)
        failure = run_twice(slot, job, trial, shell(job.run.config.verify_command), trial=phase).output
        if not failure:
            break
    if failure:
        return Audit(id, _listed(found.suspicions), _listed(found.remarks)), failure
    new_tests: NewTests = ""
    if found.has_new_tests and has_time:
        with suppress(Interrupted):  # The pass is worth keeping without this.
            new_tests = _try_new_tests(slot, job, changed, base)
    return Audit(id, (), _listed([*found.suspicions, *found.remarks]), new_tests), ""


def for_reviewer(job: Job, base: str, commit: str) -> str:
    """The sections of a review's prompt about the tests. The change is read even if no check was run."""
    changed, audit = _changed_files(job, base, commit), job.task.audit
    found = _survey(job, changed, base, commit)
    if not (audit and job.task.change and audit.change == job.task.change.id):
        audit = Audit("")
    gates = (path for path in changed if toolchains.defines_verification(path))
    cautions = [
        *(item for item in found.suspicions if item not in audit.weakened),
        *found.remarks,
        *(f"{path}: defines how the project is verified" for path in gates),
    ]
    sections = (
        section(
            "The check passes only because of these edits, so a person will have to approve them",
            quoted("\n".join(audit.weakened)),
        ),
        section("Look closely at these", quoted("\n".join(_listed(cautions, most=100)))),
        section("Skipped tests", _newly_skipped(job, base) if found.has_new_tests else ""),
        section("The new tests", audit.new_tests and f"They {NEW_TESTS[audit.new_tests]}."),
    )
    return "\n\n".join(filter(None, sections))


def _newly_skipped(job: Job, base: str) -> str:
    """The base has counts only if it is an earlier task's work. No check is run to get them."""
    result, below = job.task.verification, task_of(job, base)
    if not (result and result.counts and result.counts.skipped) or result.batch:
        return ""
    skipped, earlier = result.counts.skipped, below.verification if below else None
    is_known = earlier and (earlier.content, earlier.command) == (content(job, base), result.command)
    before = earlier.counts if earlier and is_known and not earlier.batch else None
    if before and skipped <= before.skipped:
        return ""
    comparison = f", {skipped - before.skipped} more than without the change" if before else ""
    return (
        f"The check skipped {skipped} test(s){comparison}. Checks get none of the user's keys. A new test "
        "that is skipped proves nothing, so reject the change if only such tests cover what it does."
    )


def _changed_files(job: Job, base: str, commit: str) -> dict[str, Difference]:
    changed = differences(job.run.store, base, commit)
    return {x.path: x for x in changed if (x.old.blob or x.new.blob) and not is_queue_file(x.path)}


def _survey(job: Job, changed: Mapping[str, Difference], base: str, commit: str) -> Survey:
    read = job.run.repository.read_file
    return survey(list(changed), partial(read, base), partial(read, commit), job.run.config.verify_command)


def _try_new_tests(slot: Slot, job: Job, changed: Mapping[str, Difference], base: str) -> NewTests:
    """Runs the check on the base with the change's tests alone. Empty where that proves nothing."""
    tests = {path: item.new for path, item in changed.items() if belongs_to_tests(path)}
    if len(tests) == len(changed):
        return ""
    phase = "trying the new tests without the change"
    argv = shell(job.run.config.verify_command)
    if not run_once(slot, job, _commit(job, base, tests), argv, trial=phase).output:
        return "pass"
    is_base_sound = (
        has_passed(job, content(job, base)) or not run_once(slot, job, base, argv, trial=phase).output
    )
    return "fail" if is_base_sound else ""


def _with_files(job: Job, changed: Mapping[str, Difference], commit: str, files: Files) -> str:
    entries: dict[str, Entry] = {}
    with job.run.store.locked():
        for path, text in files.items():
            mode = changed[path].old.mode if changed[path].old.blob else changed[path].new.mode
            entries[path] = Entry() if text is None else file_entry(job.run.store, mode, text)
    return _commit(job, commit, entries)


def _commit(job: Job, parent: str, entries: Mapping[str, Entry]) -> str:
    """One that is only ever checked out, and that no ref holds."""
    store = job.run.store
    with store.locked():
        tree = with_entries(store, f"{parent}^{{tree}}", entries)
        return store.objects.write("trial", {"work": job.task.key}, [parent], tree)


def _listed(items: list[str], most: int = _MOST_LISTED) -> tuple[str, ...]:
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    return (*items[:most], *rest)
