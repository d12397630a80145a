"""Keeps the workspace up to date, and tells open pages when it changed."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import suppress

from git_grind.web.fetcher import Fetcher
from gitstate.actions.changes import ChangeWatcher
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.views.slot_phases import Phase, phases

_PATIENCE = 0.6
_SLOW_REFRESH = 0.15
_KEEP_ALIVE = 4
"""A page that hears nothing for a few of these says that it is offline."""


class Feed:
    """Follows the repository in the background, and wakes the open pages when its version changes."""

    def __init__(self, workspace: Workspace, *, fetches: bool = False) -> None:
        self._workspace = workspace
        self._fetcher = Fetcher(workspace, self.touch) if fetches else None
        self._changes = ChangeWatcher(workspace)
        self._phases: dict[int, Phase] = {}
        self._changed = asyncio.Event()
        self._is_stopping = False
        self._problem = ""
        self.version = _new_version()
        refresh(workspace)

    @property
    def problems(self) -> tuple[str, ...]:
        """Why what is shown may be out of date."""
        return (self._problem, self._fetcher.problem) if self._fetcher else (self._problem,)

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._following = asyncio.create_task(self._follow())

    async def stop(self) -> None:
        self._is_stopping = True
        self._changed.set()
        await self._following

    def touch(self) -> None:
        """Wakes the pages for a change that the repository does not show. Any thread may call this."""
        with suppress(RuntimeError):  # The server has stopped.
            self._loop.call_soon_threadsafe(self._announce)

    async def events(self) -> AsyncIterator[str]:
        """Server-sent events. The first tells a page whether it missed anything."""
        while not self._is_stopping:
            changed = self._changed
            if self._fetcher:
                self._fetcher.want()
            yield f"retry: 1000\ndata: {self.version}\n\n"
            try:
                await asyncio.wait_for(changed.wait(), _KEEP_ALIVE)
            except TimeoutError:
                continue

    async def _follow(self) -> None:
        while not self._is_stopping:
            before = self._problem
            try:
                # After a failure it tries again without waiting for a change.
                if not (await asyncio.to_thread(self._wait) or before):
                    continue
                await self._refresh()
                self._problem = ""
            except (GrindError, OSError, sqlite3.Error) as error:
                self._problem = f"The board cannot be brought up to date: {error}"
            if not self._problem or self._problem != before:
                self._announce()
            if self._problem:
                await asyncio.sleep(_PATIENCE)

    def _wait(self) -> bool:
        has_changed = self._changes.wait(_PATIENCE)
        before, self._phases = self._phases, phases(self._workspace)  # No ref says what a slot is doing.
        return has_changed or before != self._phases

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
