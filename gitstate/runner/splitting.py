"""A read-only session that splits prose, such as a PRD, into tasks."""

import hashlib
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

import msgspec

from gitstate.actions.importing import known_titles
from gitstate.actions.prompts import prompt_text
from gitstate.actions.tasks import add_task
from gitstate.actions.transact import record
from gitstate.actions.workspace import Workspace
from gitstate.agents.answers import structured
from gitstate.agents.prompt import fill, quoted, section
from gitstate.errors import GrindError
from gitstate.model import events as e
from gitstate.model.names import slug
from gitstate.model.plans import bullets
from gitstate.model.text import safe, shortened
from gitstate.model.values import Definition
from gitstate.runner.agent_checks import check_backend
from gitstate.runner.context import Run
from gitstate.runner.inspection import borrowed_slot
from gitstate.runner.stages.reviewing import read_only_session
from gitstate.sources.imports.drafts import Draft, Drafts, id_from

_MOST_LISTED = 200
_TRIES = 2


class _Part(msgspec.Struct):
    id: str | int
    title: str
    acceptance: list[str] | str
    details: str = ""
    blocked_by: list[str | int] = []


class _Answer(msgspec.Struct):
    tasks: list[_Part]


def was_split(workspace: Workspace, name: str, text: str) -> bool:
    """Whether this very text has given tasks before. An agent would not give the same ids twice."""
    prefix = f"{_prefix(name, text)}-"
    is_in_a_file = any(id.startswith(prefix) for id in known_titles(workspace))
    return is_in_a_file or bool(workspace.store.board.named(prefix))


def split(run: Run, name: str, text: str) -> Drafts:
    """The session belongs to an idea that is deleted afterwards, so that its cost is logged."""
    check_backend(run)
    workspace = run.workspace
    cards, _ = run.store.board.page((), {}, True, _MOST_LISTED, 0)
    known = bullets(f"{shortened(x.task.definition.title, 200)} ({x.task.state})" for x in cards)
    idea = add_task(workspace, Definition(f"Split {shortened(name, 200)} into tasks"), "idea")
    try:
        with borrowed_slot(run, idea) as (slot, job):
            failure = ""
            for _ in range(_TRIES):
                prompt = fill(
                    prompt_text(workspace, "import"),
                    task=section(f"The document, {shortened(name, 200)}", quoted(safe(text))),
                    situation=section("Tasks that exist already", quoted(known)),
                    failure=section("Why the last answer could not be used", quoted(failure)),
                    focus=section("Focus", run.steering.prompt()),
                )
                outcome = read_only_session(slot, job, "plan", prompt, job.start)
                if outcome.failure:
                    raise GrindError(f"splitting {name} failed: {outcome.detail}")
                try:
                    return _drafts(structured(outcome.answer, prompt), _prefix(name, text))
                except ValueError as fault:
                    failure = str(fault)
            raise GrindError(f"the agent's answer cannot be used, so nothing was added: {failure}")
    finally:
        record(workspace, run.store.task(idea.key), e.Deleted())


def _prefix(name: str, text: str) -> str:
    return (
        f"{slug(PurePosixPath(name).stem)}-{hashlib.sha256(' '.join(text.split()).encode()).hexdigest()[:4]}"
    )


def _drafts(answer: object, prefix: str) -> Drafts:
    """Raises `ValueError` for an answer that cannot be used."""
    if answer is None:
        raise ValueError("it does not end with a fenced json block")
    try:
        parts = msgspec.convert(answer, _Answer).tasks
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    drafts = [
        Draft(
            id_from(prefix, part.id),
            part.title,
            part.details,
            part.acceptance if isinstance(part.acceptance, str) else bullets(part.acceptance),
            tuple(id_from(prefix, id) for id in part.blocked_by),
        )
        for part in parts
    ]
    waits = {draft.id: draft.blocked_by for draft in drafts}
    if len(waits) < len(drafts) or prefix in waits:
        raise ValueError("each task needs an id of its own")
    for part, draft in zip(parts, drafts, strict=True):
        if not (draft.title.strip() and draft.acceptance.strip("- \n")):
            raise ValueError(f"the task {part.id} lacks a title or acceptance criteria")
        if not waits.keys() >= set(draft.blocked_by):
            raise ValueError(f"the task {part.id} is blocked by an id that is not in the answer")
    try:
        TopologicalSorter(waits).prepare()
    except CycleError:
        raise ValueError("the blockers form a cycle") from None
    return Drafts(drafts)
