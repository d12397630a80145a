"""The lessons that landed tasks have left: listing them, choosing some for a session, and forgetting one."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from gitstate.actions.envelope import Document
from gitstate.actions.landings import reverted
from gitstate.actions.transact import transact
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.model.events import LessonForgotten
from gitstate.model.handover import Lesson
from gitstate.model.task import Task

_ROOM = 2000
"""Bytes of lessons in one prompt."""
_TASKS_CONSIDERED = 200
_MOST_CHECKED = 60
_WORD = re.compile(r"[^\W_]{4,}")


class TaskLesson(NamedTuple):
    """A lesson, and the landed task that left it."""

    lesson: Lesson
    task: Task

    def holds_at(self, workspace: Workspace, commit: str) -> bool:
        """Whether its file is there as the task left it."""
        resolve, file = workspace.repository.resolve, self.lesson.file
        if not (self.task.landing and commit and file.isprintable()):
            return False
        then = resolve(f"{self.task.landing.commit}:{file}")
        return bool(then) and then == resolve(f"{commit}:{file}")


def relevant_lessons(
    workspace: Workspace, place: str, commit: str, subject: str, files: Collection[str]
) -> str:
    """The lessons that are still true at the commit, as a list for a prompt.

    `place` is the target's ref. Lessons about the files come first, then those with the subject's words.
    """
    learned = list(_task_lessons(workspace, _TASKS_CONSIDERED))
    if not learned:
        return ""
    undone = _reverted_keys(workspace, place)
    learned = [item for item in learned if item.task.key not in undone]
    words = set(_WORD.findall(subject.lower()))

    def relevance(item: TaskLesson) -> tuple[bool, int]:
        file, text = item.lesson.file, item.lesson.text
        return file in files or file in subject, len(words & set(_WORD.findall(f"{file} {text}".lower())))

    lines: list[str] = []
    room = _ROOM
    for item in sorted(learned, key=relevance, reverse=True)[:_MOST_CHECKED]:  # Ties stay newest first.
        line = f"- {item.lesson.file}: {item.lesson.text}"
        size = len(line.encode()) + 1
        if size <= room and line not in lines and item.holds_at(workspace, commit):
            lines.append(line)
            room -= size
    return "\n".join(lines)


def list_lessons(workspace: Workspace, *, with_lapsed: bool) -> Document:
    tip = workspace.repository.tip(workspace.start_branch)
    undone = _reverted_keys(workspace, f"refs/heads/{workspace.start_branch}")
    items = [
        _item(item) | {"lapsed": item.task.key in undone or not item.holds_at(workspace, tip)}
        for item in _task_lessons(workspace)
    ]
    return {
        "lessons": [item for item in items if with_lapsed or not item["lapsed"]],
        "lapsed": sum(item["lapsed"] for item in items),
    }


def forget_lesson(workspace: Workspace, name: str) -> Document:
    """Logs that a lesson is no longer to be told.

    `name` is a lesson's id, or the start of one. Several tasks may have left the same lesson.
    """
    found = [item for item in _task_lessons(workspace) if name and item.lesson.id.startswith(name)]
    ids = sorted({item.lesson.id for item in found})
    if not ids:
        raise GrindError(f"no lesson has the id {name!r}; list them with: git grind lessons --all")
    if len(ids) > 1:
        raise GrindError(f"{name!r} could mean {' or '.join(ids)}")
    transact(workspace, {item.task.key: lambda _: [LessonForgotten(ids[0])] for item in found})
    return {"forgotten": _item(found[0])}


def _reverted_keys(workspace: Workspace, place: str) -> set[str]:
    """A reverted task's lessons may speak of code that is gone, though they cite a file that is not."""
    return {task.key for task, _ in reverted(workspace, place)}


def _task_lessons(workspace: Workspace, most_tasks: int = -1) -> Iterator[TaskLesson]:
    for task in workspace.store.index.with_lessons(most_tasks):
        yield from (TaskLesson(lesson, task) for lesson in task.handover.lessons)


def _item(item: TaskLesson) -> Document:
    lesson = item.lesson
    return {"id": lesson.id, "file": lesson.file, "text": lesson.text, "task": item.task.id}
