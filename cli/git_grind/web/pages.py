"""The routes. A page is made from its address alone, so that every view has a link."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from git_grind.web import charts, graph_layout
from git_grind.web.access import NEEDS_TOKEN, Access
from git_grind.web.acting import Actor
from git_grind.web.feed import Feed
from git_grind.web.jobs import Jobs
from git_grind.web.templating import load_templates
from gitstate.actions import seen
from gitstate.actions.lookup import find
from gitstate.actions.queries import state_notices
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError
from gitstate.store.search import Filter
from gitstate.views.board_diff import lines_of
from gitstate.views.board_graph import dependency_graph
from gitstate.views.board_offers import run_offer
from gitstate.views.board_output import latest_output
from gitstate.views.board_task import detail
from gitstate.views.board_time import SessionHistory
from gitstate.views.board_view import NEEDS, PAGE, BoardView
from gitstate.views.run_notices import PAUSED, run_notices

Context = dict[str, Any]
_WINDOWS = (3, 12, 24)
_DEFAULT_WINDOW = 12


class Address:
    """A page's query, and links that differ from it a little."""

    def __init__(self, request: Request) -> None:
        self.path = request.scope["path"]
        self._query = {name: value for name, value in request.query_params.items() if name != "token"}

    def __getitem__(self, name: str) -> str:
        return self._query.get(name, "")

    def number(self, name: str) -> int:
        return int(self[name]) if self[name].isdecimal() and len(self[name]) < 12 else 0

    def but(self, **changes: object) -> str:
        query = urlencode({name: value for name, value in (self._query | changes).items() if value})
        return f"{self.path}?{query}".removesuffix("?")


class _Site:
    """What answers each address. `Guard` has already refused any write that lacks the token."""

    def __init__(self, workspace: Workspace, feed: Feed, access: Access) -> None:
        self._workspace, self._feed, self._access = workspace, feed, access
        self._templates = load_templates()
        self._jobs = Jobs(workspace, feed.touch)
        self._actor = None if access.read_only else Actor(workspace, self._jobs)
        BoardView(workspace)  # It remembers what it asks git, so that the first page need not wait for that.

    def page(
        self, template: str, gather: Callable[[BoardView, Address], Context]
    ) -> Callable[[Request], Response]:
        workspace, repository = self._workspace, self._workspace.repository

        def respond(request: Request) -> Response:
            version = self._feed.version  # Read first: a change while the page is made must make it stale.
            view, address = BoardView(workspace), Address(request)
            stuck = [str(end) for end in view.figures.stuck.values()] if address.path != "/" else []
            notices = *self._feed.problems, *run_notices(workspace), *stuck, *state_notices(workspace)
            return self._render(
                template,
                **gather(view, address),
                address=address,
                version=version,
                repository=(repository.checkout or repository.common_dir).name,
                target=workspace.target,
                figures=view.figures,
                runs=view.runs,
                runs_seen=seen.of_runs(view.runs),
                offer=run_offer(workspace, view.runs),
                jobs=self._jobs.shown(),
                can_act=not self._access.read_only,
                has_token=self._access.lets_act(request.query_params.get("token", "")),
                notices=[notice for notice in notices if notice not in ("", PAUSED)],
            )

        return respond

    def diff(self, request: Request) -> Response:
        address = Address(request)
        task = find(self._workspace, address["task"]).task
        part = lines_of(self._workspace, task, address["file"], address.number("offset"))
        return self._render("diff.html", part=part, address=address)

    def output(self, request: Request) -> Response:
        """The sandbox hides transcripts from sessions, so the board must not give them away."""
        if not self._access.is_from_its_owner(request):
            return PlainTextResponse(NEEDS_TOKEN, 403)
        task = find(self._workspace, Address(request)["task"]).task
        return self._render("output.html", outputs=latest_output(self._workspace, task))

    async def events(self, request: Request) -> Response:
        return StreamingResponse(self._feed.events(), media_type="text/event-stream")

    async def act(self, request: Request) -> Response:
        assert self._actor
        outcome = await run_in_threadpool(self._actor.act, request.path_params["name"], await request.body())
        return self._render("outcome.html", outcome=outcome)

    def _render(self, template: str, **context: object) -> Response:
        html = self._templates.get_template(template).render(context)
        return HTMLResponse(html, 404 if context.get("missing") else 200, {"Cache-Control": "no-store"})


def application(workspace: Workspace, feed: Feed, access: Access) -> Starlette:
    site = _Site(workspace, feed, access)
    routes = [
        Route("/", site.page("tasks.html", _tasks)),
        Route("/activity", site.page("activity.html", _activity)),
        Route("/dependencies", site.page("dependencies.html", _dependencies)),
        Route("/diff", site.diff),
        Route("/output", site.output),
        Route("/events", site.events),
        Route("/actions/{name}", site.act, methods=["POST"]),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    return Starlette(
        routes=routes, exception_handlers=dict.fromkeys((GrindError, OSError, sqlite3.Error), _failure)
    )


def _failure(request: Request, error: Exception) -> Response:
    status = 400 if isinstance(error, UsageError) else 409 if isinstance(error, GrindError) else 503
    return PlainTextResponse(f"{error}\n".encode(errors="replace"), status)


def _tasks(view: BoardView, address: Address) -> Context:
    wanted = Filter(address["q"], address["state"], address["priority"], address["tag"], address["label"])
    only = address["group"] if address["group"] in NEEDS else ""
    row = view.named(address["task"]) if address["task"] else None
    groups = view.groups(wanted, only, address.number("offset"), row.task.key if row else "")
    # A task that was reverted is listed twice, and opens where it is first.
    homes = {x.task.key: group.need for group in reversed(groups) for x in group.rows}
    return {
        "groups": groups,
        "homes": homes,
        "only": only,
        "page_size": PAGE,
        "is_filtered": any(wanted),
        "opened": row and detail(view, row),
        "missing": not row and address["task"],
    }


def _activity(view: BoardView, address: Address) -> Context:
    past = SessionHistory(view)
    hours = address.number("hours") if address.number("hours") in _WINDOWS else _DEFAULT_WINDOW
    timeline = past.timeline(hours * 3600, address.number("until"))
    return {
        "windows": _WINDOWS,
        "hours": hours,
        "timeline": timeline,
        "axis": charts.TimeAxis(timeline.start, timeline.end),
        "days": past.by_day(),
        "machines": past.by_machine(),
    }


def _dependencies(view: BoardView, address: Address) -> Context:
    graph = dependency_graph(view, address["around"])
    return {
        "graph": graph,
        "drawings": [
            (cluster, graph_layout.draw(list(cluster.rows), cluster.edges)) for cluster in graph.clusters
        ],
        "box": graph_layout.BOX,
    }
