"""Our side of a conversation with an ACP agent, on the official SDK's connection and types."""

import asyncio
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Protocol, Self

import msgspec
from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel

import gitstate
from gitstate.agents.acp.tools import ToolCall
from gitstate.agents.backend import Failure, Request
from gitstate.agents.events import Event, field, items, text

_CHOICES_SHOWN = 12


class Session(Protocol):
    """The record of a session, in which the client notes what it learns and what it decides."""

    model: str
    activity: str
    finished: bool

    @property
    def tools(self) -> dict[str, ToolCall]: ...

    def read_error(self, error: Event) -> None: ...

    def give_up(self, failure: Failure, detail: str) -> None: ...

    def refuse(self, call: ToolCall) -> None: ...


class _Wire:
    """The SDK's transport. Messages come from the process's supervisor, and go to the agent's stdin."""

    def __init__(self) -> None:
        self.agents_end, self._our_end = os.pipe()
        self.inbox: asyncio.Queue[Event] = asyncio.Queue()
        self.has_reacted = asyncio.Event()
        self.is_closed = False
        self.awaited: object = None
        """The id of our request that has no answer yet."""
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        # An agent that does not read must not block the thread that enforces its time limits.
        threading.Thread(target=self._write, daemon=True).start()

    async def send(self, message: Event) -> None:
        if "method" in message and "id" in message:
            self.awaited = message["id"]
        self._outbox.put(msgspec.json.encode(message) + b"\n")
        self.has_reacted.set()

    async def receive(self) -> Event | None:
        return await self.inbox.get()

    async def close(self) -> None:
        """The end of its input tells an agent to exit."""
        self.is_closed = True
        self._outbox.put(b"")
        self.has_reacted.set()

    def _write(self) -> None:
        with suppress(BrokenPipeError), open(self._our_end, "wb") as pipe:
            for line in iter(self._outbox.get, b""):
                pipe.write(line)
                pipe.flush()


class Client:
    """Starts a session, gives it the prompt, and answers the agent's requests.

    It runs outside the sandbox, so it offers the agent neither files nor a terminal.

    Its event loop turns only inside its methods, in the caller's thread, until it has reacted to a message.
    """

    def __init__(self, request: Request, session: Session) -> None:
        self._request, self._session = request, session
        self._loop = asyncio.new_event_loop()
        self._wire = _Wire()
        self.agents_stdin = self._wire.agents_end
        self._session_id = ""
        self._is_prompting = self._is_cancelled = False

    def __enter__(self) -> Self:
        self._conversation = self._loop.create_task(self._converse())
        self._react()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.agents_stdin)
        self._conversation.cancel()
        try:
            with suppress(asyncio.CancelledError):
                self._loop.run_until_complete(self._conversation)
        finally:
            self._loop.close()

    def receive(self, message: Event) -> None:
        if self._wire.is_closed or "id" not in message:
            return
        is_request = isinstance(message.get("method"), str)
        is_answer = "method" not in message and type(message["id"]) is int
        if is_answer and message["id"] == self._wire.awaited:
            self._wire.awaited = None
            if "error" in message and not isinstance(message["error"], dict):
                message = message | {"error": {"message": str(message["error"])}}
        elif not is_request:
            return
        self._wire.inbox.put_nowait(message)
        self._react()

    def cancel(self) -> bool:
        """Asks the agent to end its turn, and says whether there was one to end."""
        self._is_cancelled = True
        if self._is_prompting:
            notice = _plain(schema.CancelNotification(session_id=self._session_id))
            self._loop.run_until_complete(self._connection.send_notification("session/cancel", notice))
        return self._is_prompting

    def _react(self) -> None:
        self._wire.has_reacted.clear()
        reaction = self._loop.create_task(self._wire.has_reacted.wait())
        self._loop.run_until_complete(reaction)

    async def _converse(self) -> None:
        async with Connection(self._answer, self._wire) as self._connection:
            try:
                await self._hold_session()
            except RequestError as error:
                self._session.read_error(error.to_error_obj())
            except _Unusable as error:
                self._session.give_up(error.failure, str(error))
            finally:
                self._is_prompting = False

    async def _hold_session(self) -> None:
        request = self._request
        us = schema.Implementation(name="git-grind", version=gitstate.__version__)
        nothing = schema.ClientCapabilities(fs=schema.FileSystemCapabilities(), terminal=False)
        agent = await self._ask(
            "initialize",
            schema.InitializeRequest(
                protocol_version=PROTOCOL_VERSION, client_capabilities=nothing, client_info=us
            ),
        )
        if (version := field(agent, "protocolVersion")) != PROTOCOL_VERSION:
            raise _Unusable(f"it speaks version {version} of ACP, and git grind version {PROTOCOL_VERSION}")
        opening = schema.NewSessionRequest(cwd=_encodable(str(request.cwd.absolute())), mcp_servers=[])
        if field(agent, "agentCapabilities", "sessionCapabilities", "additionalDirectories") is not None:
            opening.additional_directories = [_encodable(str(folder)) for folder in request.readable]
        opened = await self._ask("session/new", opening)
        if not (session_id := text(opened, "sessionId")):
            raise _Unusable("it answered session/new without a session")
        self._session_id = session_id
        await self._choose_effort(await self._choose_model(opened))
        if self._is_cancelled:
            return
        self._is_prompting = True
        prompt = schema.TextContentBlock(type="text", text=_encodable(request.prompt))
        await self._ask("session/prompt", schema.PromptRequest(session_id=session_id, prompt=[prompt]))
        if not self._session.finished:
            raise _Unusable("it answered the prompt without a reason for stopping")

    async def _choose_model(self, opened: object) -> object:
        """Returns the latest message with the session's options, which may depend on the model."""
        wanted, option = self._request.model, _option(opened, "model")
        # Before it had options, the protocol had a method for this alone, which the SDK no longer types.
        older = {text(x, "modelId"): text(x, "name") for x in items(opened, "models", "availableModels")}
        offered = dict(_values(option)) or older
        current = text(option, "currentValue") or text(opened, "models", "currentModelId")
        if wanted not in offered:
            wanted = next((value for value, name in offered.items() if wanted and name == wanted), wanted)
        self._session.model = current
        if not wanted or wanted == current:
            return opened
        if not offered:
            self._session.activity = "the agent offers no choice of model; it has only GRIND_MODEL to go by"
            return opened
        try:
            if option:
                opened = await self._set(option, wanted) or opened
            else:
                await self._ask("session/set_model", {"sessionId": self._session_id, "modelId": wanted})
        except RequestError as error:
            names = ", ".join(list(offered)[:_CHOICES_SHOWN])
            raise _Unusable(f"it did not take {wanted} ({error}); it offers {names}", Failure.model) from None
        self._session.model = wanted
        return opened

    async def _choose_effort(self, options: object) -> None:
        option = _option(options, "thought_level")
        if self._request.effort and self._request.effort in dict(_values(option)):
            await self._set(option, self._request.effort)

    async def _set(self, option: object, value: str) -> object:
        change = schema.SetSessionConfigOptionSelectRequest(
            session_id=self._session_id, config_id=text(option, "id"), value=value
        )
        return await self._ask("session/set_config_option", change)

    async def _ask(self, method: str, parameters: BaseModel | Event) -> object:
        """The answer is left untyped, since agents of other versions have fields that the SDK would drop."""
        plain = parameters if isinstance(parameters, dict) else _plain(parameters)
        return await self._connection.send_request(method, plain)

    async def _answer(self, method: str, parameters: Any, is_notification: bool) -> Event:
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        call = self._session.tools.get(text(parameters, "toolCall", "toolCallId")) or ToolCall()
        # An agent may save an "always" in the user's own settings, so that is never chosen.
        options = {text(option, "kind"): text(option, "optionId") for option in items(parameters, "options")}
        choice = options.get("allow_once") if call.is_allowed(self._request) else None
        if self._is_cancelled:
            choice = None
        elif choice is None:
            self._session.refuse(call)
            choice = options.get("reject_once")
        outcome = (
            schema.DeniedOutcome(outcome="cancelled")
            if choice is None
            else schema.AllowedOutcome(outcome="selected", option_id=choice)
        )
        return _plain(schema.RequestPermissionResponse(outcome=outcome))


class _Unusable(Exception):
    """The agent cannot hold the session that was asked for."""

    def __init__(self, detail: str, failure: Failure = Failure.unavailable) -> None:
        super().__init__(detail)
        self.failure = failure


def _plain(message: BaseModel) -> Event:
    return message.model_dump(mode="json", by_alias=True, exclude_none=True)


def _encodable(words: str) -> str:
    return words.encode(errors="replace").decode()


def _option(message: object, category: str) -> object:
    options = items(message, "configOptions")
    return next((x for x in options if (text(x, "category") or text(x, "id")) == category), None)


def _values(option: object) -> Iterator[tuple[str, str]]:
    """Each value with its name. They may come in groups."""
    for choice in items(option, "options"):
        yield from _values(choice)
        if value := text(choice, "value"):
            yield value, text(choice, "name")
