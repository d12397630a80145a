"""The routes. A page is made from its address alone, so that every view has a link."""

import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from git_grind.web import charts, graph_layout
from git_grind.web.feed import Feed
from git_grind.web.templating import load_templates
from gitstate.actions.queries import notices
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError
from gitstate.store.search import Filter
from gitstate.store.statistics import landed_since
from gitstate.views.board_graph import dependency_graph
from gitstate.views.board_task import detail
from gitstate.views.board_time import SessionHistory
from gitstate.views.board_view import NEEDS, PAGE, BoardView
from gitstate.views.run_notices import run_notices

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


def application(workspace: Workspace, feed: Feed) -> Starlette:
    templates = load_templates()
    repository = workspace.repository
    name = (repository.checkout or repository.common_dir).name

    def page(template: str, gather: Callable[[BoardView, Address], Context]) -> Callable[[Request], Response]:
        def respond(request: Request) -> Response:
            version = feed.version  # Read first: a change while the page is made must make it stale.
            view, address = BoardView(workspace), Address(request)
            context = gather(view, address)
            html = templates.get_template(template).render(
                context,
                address=address,
                version=version,
                repository=name,
                target=workspace.target,
                totals={x: len(view._keys.get(x, ())) for x in NEEDS},
                recent=landed_since(workspace.store.database, int(time.time()) - 24 * 3600),
                usage=workspace.store.board.total_usage(),
                notices=[*filter(None, [feed.problem]), *run_notices(workspace), *notices(workspace)],
            )
            return HTMLResponse(html, 404 if context.get("missing") else 200, {"Cache-Control": "no-store"})

        return respond

    async def events(request: Request) -> Response:
        return StreamingResponse(feed.events(), media_type="text/event-stream")

    endpoints: dict[str, Callable[[Request], Response | Awaitable[Response]]] = {
        "/": page("tasks.html", _tasks),
        "/activity": page("activity.html", _activity),
        "/dependencies": page("dependencies.html", _dependencies),
        "/events": events,
    }
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    routes = [*(Route(path, endpoint) for path, endpoint in endpoints.items()), static]
    return Starlette(routes=routes, exception_handlers={GrindError: _failure})


def _failure(request: Request, error: Exception) -> Response:
    return PlainTextResponse(f"{error}\n".encode(errors="replace"), 503)


def _tasks(view: BoardView, address: Address) -> Context:
    wanted = Filter(address["q"], address["state"], address["priority"], address["tag"], address["label"])
    only = address["group"] if address["group"] in NEEDS else ""
    groups = view.groups(wanted, only, address.number("offset"))
    row = view.named(address["task"]) if address["task"] else None
    return {
        "groups": groups,
        "only": only,
        "page_size": PAGE,
        "is_filtered": any(wanted),
        "opened": row and detail(view, row),
        "is_listed": row and any(x.task.key == row.task.key for group in groups for x in group.rows),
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
        "progress": charts.progress(past.landings(), past.costs()),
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
