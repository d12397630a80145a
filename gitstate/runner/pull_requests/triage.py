"""One read-only session sorts the threads. Its answer is kept while they and the change stay the same."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import msgspec

from gitstate.agents.answers import structured
from gitstate.agents.prompt import quoted, section
from gitstate.errors import GrindError
from gitstate.files import read_if_present, write_atomically
from gitstate.runner.job import Job
from gitstate.runner.pull_requests.feedback import Feedback
from gitstate.runner.stages.briefs import brief
from gitstate.runner.stages.reviewing import read_only_session
from gitstate.runner.worktrees.commands import log_path
from gitstate.runner.worktrees.slot import Slot

MAX_THREADS = 200


class TriagedThread(msgspec.Struct, frozen=True):
    """An agent's judgement of what one review thread asks for."""

    thread_node_id: str
    kind: Literal["change", "question", "scope", "unmappable"]
    rationale: str


class _Answer(msgspec.Struct, frozen=True):
    threads: list[TriagedThread]


def triage(slot: Slot, job: Job, feedback: Sequence[Feedback]) -> list[TriagedThread]:
    """An agent's judgement of each thread, in their order."""
    if len(feedback) > MAX_THREADS:
        raise GrindError(f"{len(feedback)} threads are too many to sort; resolve all but {MAX_THREADS}")
    threads = "\n".join(map(_as_json, feedback))
    digest = hashlib.sha256(f"{job.change.id}\n{threads}".encode(errors="replace")).hexdigest()
    kept = log_path(slot, job.task, "triage").with_name(f"triage-{digest[:16]}.json")
    with suppress(ValueError, msgspec.DecodeError, GrindError):
        return _read(msgspec.json.decode(read_if_present(kept) or b""), feedback)
    prompt = brief(job, "triage", (section("The threads, one on each line", quoted(threads)),))
    outcome = read_only_session(slot, job, "review", prompt, job.change.commit)
    if outcome.failure:
        raise GrindError(f"sorting the threads failed: {outcome.detail}")
    sortings = _read(structured(outcome.answer, prompt), feedback)
    write_atomically(kept, msgspec.json.encode(_Answer(sortings)), mode=0o600)
    return sortings


def _as_json(item: Feedback) -> str:
    thread = item.thread
    assert thread
    facts = {"thread_node_id": thread.id, "path": thread.path, "line": thread.line}
    return json.dumps(facts | {"outdated": thread.is_outdated, "comments": item.text}, ensure_ascii=False)


def _read(value: object, feedback: Sequence[Feedback]) -> list[TriagedThread]:
    try:
        sortings = msgspec.convert(value, _Answer).threads
    except msgspec.ValidationError as error:
        raise GrindError(f"the agent's sorting of the threads cannot be read ({error}); try again") from None
    ids = [item.thread.id for item in feedback if item.thread]
    if sorted(sorting.thread_node_id for sorting in sortings) != sorted(ids):
        raise GrindError("the agent did not sort each thread exactly once; try again")
    return sorted(sortings, key=lambda sorting: ids.index(sorting.thread_node_id))
