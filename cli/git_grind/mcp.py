"""The catalogue of actions as MCP tools: a request's fields become the tool's schema."""

import asyncio
import gc
import inspect
import json
import sqlite3
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from git_grind.kept_workspace import KeptWorkspace
from git_grind.terminal import Document
from gitstate import __version__
from gitstate.actions.catalog import ACTIONS, Action
from gitstate.actions.workspace import Workspace
from gitstate.errors import GrindError, UsageError

_INSTRUCTIONS = """\
These tools lead you through a task in this git repository. Start with task_get, or task_next with claim.
Do what each result's `message` says, then report it with one of its `commands`, and repeat.
A command names a tool: `git grind implementation review agent rejected --id X --finding a.py:3=typo` is
task_implementation_review_agent_rejected with {"id": "X", "findings": ["a.py:3=typo"]}.
`verify`, `merge` and `rework` have no tool: run those in a shell, or leave them to the user.
Stop when `instruction.action` is `done`, or is `wait`: then tell the user what is needed.
Report only what has happened, and never make a person's decision yourself."""


def serve(*, relay_human: bool) -> None:
    """Serves the tools over stdio, until the client closes stdin."""
    server = _server(relay_human)
    gc.freeze()  # Or each full collection would walk everything that the SDK has imported.
    gc.enable()

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())


def _server(relay_human: bool) -> Server[Any]:
    actions = [action for action in ACTIONS.values() if relay_human or action.for_people is not True]
    tools = [_tool(action) for action in actions]
    kept = KeptWorkspace()
    by_name = {action.tool: action for action in actions}

    async def list_tools(
        context: ServerRequestContext[Any], parameters: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if call.name not in by_name:
            raise MCPError(types.INVALID_PARAMS, _why_absent(call.name))
        # In a thread, so that a long action holds up neither pings nor other calls.
        return await asyncio.to_thread(_call, kept, by_name[call.name], call.arguments or {}, relay_human)

    return Server(
        "git-grind",
        version=__version__,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _tool(action: Action) -> types.Tool:
    schema = msgspec.json.schema(action.request_type)
    definitions = schema["$defs"]
    # Clients want the object itself at the top, not a reference to it.
    fields = definitions.pop(schema["$ref"].rpartition("/")[2])
    fields.pop("title")
    fields.pop("description", None)  # The request's docstring, which is for readers of the code.
    description = inspect.cleandoc(action.help)
    if action.for_people is True:
        description += " Only to pass on what a person has told you."
    return types.Tool(
        name=action.tool,
        description=description,
        input_schema=fields | ({"$defs": definitions} if definitions else {}),
        annotations=types.ToolAnnotations(read_only_hint=action.reads_only),
    )


def _why_absent(name: str) -> str:
    for action in ACTIONS.values():
        if action.tool == name:
            return (
                f"{name} is served only with --relay-human; ask a person to run: git grind {action.command}"
            )
    return f"there is no tool named {name}"


def _call(
    kept: KeptWorkspace, action: Action, arguments: dict[str, Any], relay_human: bool
) -> types.CallToolResult:
    try:
        text = _encode(_perform(kept, action, arguments, relay_human))
    except (GrindError, OSError, sqlite3.Error) as error:
        return types.CallToolResult(content=[types.TextContent(text=_unicode(str(error)))], is_error=True)
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=msgspec.json.decode(text)
    )


def _perform(kept: KeptWorkspace, action: Action, arguments: dict[str, Any], relay_human: bool) -> Document:
    try:
        request = msgspec.convert(arguments, action.request_type)
    except msgspec.ValidationError as error:
        raise UsageError(f"{action.tool}: {error}") from None

    def perform(workspace: Workspace) -> Document:
        if not relay_human and (decision := action.persons_part(workspace, request)):
            raise GrindError(
                f"only a person can {decision}, and the server runs without --relay-human; "
                f"ask a person to run: git grind {action.command}"
            )
        return action.perform(workspace, request)

    return kept.use(perform)


def _encode(document: Document) -> str:
    return _unicode(json.dumps(document, ensure_ascii=False, separators=(",", ":"), default=repr))


def _unicode(text: str) -> str:
    """A path may hold bytes that the protocol cannot carry."""
    return text.encode(errors="replace").decode()
