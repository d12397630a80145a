"""Telling a blocker that is done, and has left the file, from one that never was a task."""

from collections.abc import Collection, Sequence

import msgspec

from gitstate.git.process import GitError
from gitstate.sources.tasksmd.block import read_block
from gitstate.sources.tasksmd.fields import FIELD, label_of, read_id
from gitstate.sources.tasksmd.identity import candidate
from gitstate.sources.tasksmd.syntax import CHECKBOX_ITEM, SPACE
from gitstate.store.store import Store

_ADDED_LINES = ("log", "-p", "-U0", "-m", "--full-history", "--root", "--text", "--no-renames", "--no-color")
_PLAIN = (
    "--format=",
    "--no-ext-diff",
    "--no-textconv",
    "--no-show-signature",
    "--no-relative",
    "--no-follow",
)
_EVERY_QUEUE_FILE = ":(top,glob)**/TASKS.md"


class _Search(msgspec.Struct):
    """Which ids the history up to these commits has, of those that were looked for."""

    tips: list[str] = []
    found: set[str] = set()
    lacking: set[str] = set()


class PastIds:
    """The ids that tasks have had, in the log and in the history of the queue files below these commits."""

    def __init__(
        self, store: Store, tips: Sequence[str], paths: Sequence[str], elsewhere: Collection[str] = ()
    ) -> None:
        self.elsewhere = elsewhere
        """The ids that other sources have now."""
        self._store = store
        self._tips = list(filter(None, tips))
        self._paths = paths

    def unlogged(self, ids: Collection[str]) -> set[str]:
        return {id for id in ids if not self._store.board.is_logged(id)}

    def never_used(self, ids: Collection[str]) -> set[str] | None:
        """Those that no task ever had, or None if part of the history is not at hand."""
        unlogged = self.unlogged(ids)
        if not unlogged:
            return set()
        repository, database = self._store.repository, self._store.database
        is_partial = any(key.endswith((".promisor", ".partialclone")) for key in repository.config)
        if is_partial or (repository.common_dir / "shallow").exists() or not self._tips:
            return None
        last = msgspec.msgpack.decode(database.get("past ids") or b"\x80", type=_Search)
        if not (unlogged <= last.found | last.lacking and repository.reaches(self._tips, last.tips)):
            last = _Search(lacking=unlogged)
        if last.tips != self._tips:
            try:
                found = last.lacking & self._ids_since(last.tips) if last.lacking else set()
            except GitError:
                return None
            last = _Search(self._tips, last.found | found, last.lacking - found)
            database.set("past ids", msgspec.msgpack.encode(last))
        return unlogged & last.lacking

    def is_committed(self, path: str) -> bool:
        """Otherwise the file has no history to go by."""
        return any(self._store.repository.resolve(f"{tip}:{path}") for tip in self._tips)

    def _ids_since(self, old_tips: Sequence[str]) -> set[str]:
        span = (*self._tips, *(f"^{tip}" for tip in old_tips), "--", _EVERY_QUEUE_FILE)
        patches = self._store.repository.git.run(*_ADDED_LINES, *_PLAIN, *span)
        ids: set[str] = set()
        for line in {line for line in patches.splitlines() if line.startswith(b"+")}:
            text = line[1:].decode("utf-8-sig", errors="replace").strip(SPACE)
            if (field := FIELD.match(text)) and label_of(field) == "id":
                ids.add(read_id(text[field.end() :]) or "")
            elif item := CHECKBOX_ITEM.match(text):
                entry, _ = read_block(text, item[1], text[item.end() :], None)
                ids.update(candidate(None, path, entry.title, 1)[0] for path in self._paths)
        return ids
