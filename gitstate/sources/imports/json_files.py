"""Ralph's `prd.json` and task-master's `tasks.json`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gitstate.errors import GrindError
from gitstate.model.plans import bullets
from gitstate.model.values import Priority
from gitstate.sources.imports.drafts import Draft, Drafts, id_from

T = TypeVar("T")
Id = int | float | str
Text = str | list[str] | None

_FINISHED = ("done", "completed", "complete", "cancelled", "canceled", "skipped", "true")
_OPEN = ("", "pending", "todo", "open", "ready", "not-started", "in-progress", "false")
_PRIORITIES: dict[str, Priority] = {"critical": "P0", "high": "P1", "medium": "P2", "low": "P3"}
_STORIES = ("userStories", "user_stories", "stories")
_DEFAULT_TAG = "master"


class _Story(Struct, rename="camel"):
    id: Id
    title: str
    description: Text = None
    acceptance_criteria: Text = None
    snake_criteria: Text = msgspec.field(default=None, name="acceptance_criteria")
    priority: Id | None = None
    passes: bool | str | None = None
    status: str | None = None
    notes: Text = None
    depends_on: list[Id] | None = None
    dependencies: list[Id] | None = None
    blocked_by: list[Id] | None = None


class _Prd(Struct, rename="camel"):
    user_stories: list[_Story]
    branch_name: str | None = None
    project: Any = None


class _Task(Struct, rename="camel"):
    id: Id
    title: str
    description: Text = None
    details: Text = None
    test_strategy: Text = None
    acceptance_criteria: Text = None
    status: str | None = None
    priority: Id | None = None
    dependencies: list[Id] | None = None
    subtasks: "list[_Subtask | str] | None" = None


class _Subtask(_Task):
    id: Id = ""
    title: str = ""


class _Tag(Struct):
    tasks: list[_Task]


def read_json(document: object, name: str, tag: str = "", current_tag: str = "") -> Drafts:
    """`tag` is the task-master tag that the user asks for, and `current_tag` the one that they work in."""
    if isinstance(document, dict) and (key := next((x for x in _STORIES if x in document), "")):
        if tag:
            raise GrindError(f"{name} is Ralph's, which has no tags; leave out --tag")
        return _checked(_ralph({**document, "userStories": document[key]}, name), name)
    tags = document if isinstance(document, dict) else {}
    if isinstance(tags.get("tasks"), list):
        tags = {**tags, _DEFAULT_TAG: tags.get(_DEFAULT_TAG, tags)}
    tags = {key: x for key, x in tags.items() if isinstance(x, dict) and isinstance(x.get("tasks"), list)}
    if not tags:
        raise GrindError(
            f'{name} is neither a prd.json of Ralph, which has "userStories", '
            'nor a tasks.json of task-master, which has "tasks"'
        )
    usual = (x for x in (current_tag, _DEFAULT_TAG, *tags) if x in tags and tags[x]["tasks"])
    tag = tag or next(usual, next(iter(tags)))
    if tag not in tags:
        raise GrindError(f"{name} has no tag {tag}; it has {', '.join(tags)}")
    drafts = _task_master(_convert(tags[tag], _Tag, name).tasks, "" if tag == _DEFAULT_TAG else tag)
    if others := [other for other in tags if other != tag and tags[other]["tasks"]]:
        drafts.notes.append(f"only the tag {tag} was read; --tag reads another: {', '.join(others)}")
    return _checked(drafts, name)


def _ralph(document: dict[str, Any], name: str) -> Drafts:
    """Ralph works one story after another, by priority, and each may build on those before it."""
    prd = _convert(document, _Prd, name)
    project = prd.project if isinstance(prd.project, str) else ""
    # Each feature's prd.json starts again at US-001.
    prefix = id_from((prd.branch_name or "").removeprefix("ralph/")) or id_from(project) or "prd"
    stories = sorted(zip(prd.user_stories, document["userStories"], strict=True), key=lambda x: _rank(x[0]))
    names_blockers = any(x.depends_on or x.dependencies or x.blocked_by for x, _ in stories)
    drafts, last_open = [], list[str]()
    for story, written in stories:
        named = (*(story.depends_on or ()), *(story.dependencies or ()), *(story.blocked_by or ()))
        notes = _text(story.notes)
        status = story.passes if isinstance(story.passes, str) else story.status
        draft = Draft(
            id_from(prefix, story.id),
            story.title,
            _joined(_text(story.description), notes and f"Notes: {notes}", *_extras(written, _Story)),
            _text(story.acceptance_criteria or story.snake_criteria),
            tuple([id_from(prefix, id) for id in named] if names_blockers else last_open),
            hold=_hold(status),
            is_done=story.passes is True or _is_finished(status),
        )
        drafts.append(draft)
        last_open = last_open if draft.is_done else [draft.id]
    return Drafts(drafts, [])


def _rank(story: _Story) -> float:
    written = str(story.priority).lower()
    number = _PRIORITIES.get(written, written).lower().removeprefix("p")
    return float(number) if number.replace(".", "", 1).isdecimal() else float("inf")


def _extras(written: dict[str, Any], known: type[Struct]) -> list[str]:
    """People add fields of their own, such as technical notes, and Ralph's agent reads them all."""
    names = {field.encode_name for field in msgspec.structs.fields(known)}
    return [
        f"{name}: {value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
        for name, value in written.items()
        if name not in names and value
    ]


def _task_master(tasks: Sequence[_Task], tag: str) -> Drafts:
    """A task's subtasks are its steps, so a blocker that is a subtask stands for the task that has it."""
    ids, drafts = {str(task.id) for task in tasks}, []
    for task in tasks:
        steps = [_Subtask(title=x) if isinstance(x, str) else x for x in task.subtasks or ()]
        # A subtask names its siblings by a bare number, and those of other tasks as "3.2".
        across = (x for step in steps if not _is_finished(step.status) for x in step.dependencies or ())
        named = map(str, (*(task.dependencies or ()), *(x for x in across if "." in str(x))))
        blockers = (id if id in ids else id.partition(".")[0] for id in named)
        drafts.append(
            Draft(
                id_from("tm", tag, task.id),
                task.title,
                _joined(_text(task.description), _text(task.details), *map(_step, steps)),
                _joined(_text(task.acceptance_criteria), _text(task.test_strategy)),
                tuple(id_from("tm", tag, id) for id in blockers if id != str(task.id)),
                _PRIORITIES.get(str(task.priority).lower(), "P2"),
                _hold(task.status),
                _is_finished(task.status),
            )
        )
    return Drafts(drafts, [])


def _step(step: _Subtask) -> str:
    name = f"Subtask {step.id}".strip()
    if _is_finished(step.status) or _hold(step.status):
        return f"{name} ({step.status}, so leave it): {step.title}"
    after = f" (after {', '.join(map(str, step.dependencies))})" if step.dependencies else ""
    check = _joined(_text(step.acceptance_criteria), _text(step.test_strategy))
    parts = (f"{name}{after}: {step.title}", _text(step.description), _text(step.details))
    return "\n".join(filter(None, (*parts, check and f"Check: {check}")))


def _checked(drafts: Drafts, name: str) -> Drafts:
    """Refuses two open tasks of one id, and drops blockers that the file does not have."""
    uses = Counter(draft.id for draft in drafts.tasks if not draft.is_done)
    if repeated := [id for id, count in uses.items() if count > 1]:
        raise GrindError(f"several open tasks in {name} would have the id {repeated[0]}; give each its own")
    ids = {draft.id for draft in drafts.tasks}
    tasks = [draft for draft in drafts.tasks if not (draft.is_done and draft.id in uses)]
    notes = [
        f"{draft.id} depends on {id}, which {name} does not have, so it does not wait for that"
        for draft in tasks
        for id in draft.blocked_by
        if id not in ids and not draft.is_done
    ]
    kept = [replace(x, blocked_by=tuple(id for id in x.blocked_by if id in ids)) for x in tasks]
    return Drafts(kept, drafts.notes + notes)


def _convert(value: object, shape: type[T], name: str) -> T:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise GrindError(f"{name} cannot be imported: {error}") from None


def _is_finished(status: str | None) -> bool:
    return (status or "").strip().lower() in _FINISHED


def _hold(status: str | None) -> str:
    """Deferred, blocked, in review, or a word that we do not know."""
    is_open = id_from(status or "").lower().replace("_", "-") in _OPEN
    return "" if is_open else f"its status was {status} when it was imported"


def _text(value: Text) -> str:
    return bullets(value) if isinstance(value, list) else (value or "").strip()


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
