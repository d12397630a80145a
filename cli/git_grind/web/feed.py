"""Keeps the workspace up to date, and tells open pages when it changed."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator

from gitstate.actions.changes import ChangeWatcher
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError

_PATIENCE = 0.6
_SLOW_REFRESH = 0.15
_KEEP_ALIVE = 25


class Feed:
    """Follows the repository in the background, and wakes the open pages when its version changes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._changes = ChangeWatcher(workspace)
        self._changed = asyncio.Event()
        self._is_stopping = False
        self.problem = ""
        """Why what is shown may be out of date."""
        self.version = _new_version()
        refresh(workspace)

    def start(self) -> None:
        self._following = asyncio.create_task(self._follow())

    async def stop(self) -> None:
        self._is_stopping = True
        self._changed.set()
        await self._following

    async def events(self) -> AsyncIterator[str]:
        """Server-sent events. The first tells a page whether it missed anything."""
        while not self._is_stopping:
            changed = self._changed
            yield f"retry: 1000\ndata: {self.version}\n\n"
            try:
                await asyncio.wait_for(changed.wait(), _KEEP_ALIVE)
            except TimeoutError:
                continue

    async def _follow(self) -> None:
        while not self._is_stopping:
            before = self.problem
            try:
                # After a failure it tries again without waiting for a change.
                if not (await asyncio.to_thread(self._changes.wait, _PATIENCE) or before):
                    continue
                await self._refresh()
                self.problem = ""
            except (GrindError, OSError, sqlite3.Error) as error:
                self.problem = f"The board cannot be brought up to date: {error}"
            if not self.problem or self.problem != before:
                self._announce()
            if self.problem:
                await asyncio.sleep(_PATIENCE)

    async def _refresh(self) -> None:
        """New events are taken in first. Asking git what else has landed must not delay them."""
        refreshing = asyncio.create_task(asyncio.to_thread(refresh, self._workspace))
        await asyncio.wait([refreshing], timeout=_SLOW_REFRESH)
        if not refreshing.done():
            self._announce()
        await refreshing

    def _announce(self) -> None:
        self.version = _new_version()
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()


def _new_version() -> str:
    return os.urandom(6).hex()
