"""Reads what an ACP agent sends, whether live or from a transcript."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec

from gitstate.agents.acp.tools import ToolCall
from gitstate.agents.backend import ANSWER_LIMIT, DETAIL_LIMIT, Failure, Request
from gitstate.agents.causes import classify
from gitstate.agents.events import Event, EventReader, count, field, number, text
from gitstate.agents.needs import texts_in
from gitstate.model.usage import Usage

if TYPE_CHECKING:
    from gitstate.agents.acp.client import Client

_NO_GREETING = "it did not answer as an ACP agent; does --agent-command lack a flag such as --acp?"
_OWN_FOLDER = "If it keeps its login or its state in a folder of its own, add --allow-write PATH."
_UNNAMED = "a file that it did not name"
_CODES = {-32000: Failure.login, -32003: Failure.usage_limit, -32004: Failure.overload}
_STOPS = {
    "max_tokens": (Failure.context_overflow, "the model ran out of tokens"),
    "max_turn_requests": (Failure.crashed, "the agent reached its own limit of requests for one turn"),
    "refusal": (Failure.crashed, "the model refused to go on with this task"),
    "cancelled": (Failure.crashed, "the agent cancelled its turn"),
}


class AcpReader(EventReader):
    """Follows a session's messages, and passes on to our client those that need a reaction."""

    greeting_seconds = 180.0  # npx may have to download it first.

    def __init__(self) -> None:
        super().__init__()
        self.tools: defaultdict[str, ToolCall] = defaultdict(ToolCall)
        self._client: Client | None = None
        self._last_words = b""
        self._message_id = ""
        self._has_greeted = False
        # A program that never speaks the protocol is no task's fault, however it ends.
        self.failure, self.detail = Failure.unavailable, _NO_GREETING

    @staticmethod
    def opens_with(event: Event) -> bool:
        return "jsonrpc" in event

    @contextmanager
    def input(self, request: Request, prompt: bytes) -> Iterator[int]:
        from gitstate.agents.acp.client import Client

        with Client(request, self) as self._client:
            yield self._client.agents_stdin

    def cancel(self) -> bool:
        return bool(self._client and self._client.cancel())

    def read(self, event: Event) -> None:
        match event:
            case {"method": "session/update", "params": {"update": dict(update)}} if not self.finished:
                self._read_update(update)
            case {"method": "session/request_permission", "params": {"toolCall": dict(call)}}:
                self._read_tool(call)
            case {"result": {"protocolVersion": _}}:
                self._has_greeted, self.failure, self.detail = True, None, ""
            case {"result": {"stopReason": str(reason)} as result}:
                self._read_result(reason, result)
            case {"error": dict(error)} if not self._client:  # A live client knows which errors matter.
                self.narrate("error", describe(error))
        if self._client:
            self._client.receive(event)

    def feed_stderr(self, chunk: bytes) -> Iterator[None]:
        self._last_words = (self._last_words + chunk)[-DETAIL_LIMIT // 2 :]
        return super().feed_stderr(chunk)

    def close(self, code: int) -> None:
        list(self.feed(b"\n"))
        if self.finished or self._has_replied or (self.failure and self._has_greeted):
            return
        # No task is to blame for an agent that gave up before the model said anything.
        words = self._last_words.decode(errors="replace").strip()
        stage = "before the model answered" if self._has_greeted else "without answering as an ACP agent"
        self.give_up(Failure.unavailable, f"it exited with code {code} {stage}: {words}".removesuffix(": "))

    def read_error(self, error: Event) -> None:
        """The agent answered one of our requests with an error."""
        code, message = error.get("code"), describe(error)
        status = code if isinstance(code, int) and 400 <= code < 600 else None  # Gemini sends the provider's.
        cause = classify(message, status)
        # Some agents use the code for a missing login for any error, so a message that says more wins.
        if cause == Failure.crashed and isinstance(code, int):
            cause = _CODES.get(code, cause)
        if cause == Failure.crashed and not self._has_replied:
            cause = Failure.unavailable
        self.give_up(cause, message)

    def give_up(self, failure: Failure, detail: str) -> None:
        may_lack_folder = failure in (Failure.login, Failure.unavailable)
        self.fail(failure, f"{detail[: DETAIL_LIMIT - 200]}\n{_OWN_FOLDER}" if may_lack_folder else detail)
        self.finished = True

    def refuse(self, call: ToolCall) -> None:
        self.activity = f"refused: {call.title}"
        if call.is_write:
            # Gemini says nothing more of a call that its policy denies.
            self.refused_writes.update(call.paths or [call.title or _UNNAMED])

    def _read_update(self, update: Event) -> None:
        match text(update, "sessionUpdate"):
            case "agent_message_chunk":
                self.clear_failure()
                words, message_id = text(update, "content", "text"), text(update, "messageId")
                if self.answer and message_id != self._message_id:
                    words = f"\n{words}"
                self._message_id = message_id
                self.answer = self.activity = (self.answer + words)[-ANSWER_LIMIT:]
                self.narrate("fragment", words)
            case "agent_thought_chunk":
                self.clear_failure()
            case "tool_call" | "tool_call_update":
                self._read_tool(update)
            case "usage_update":
                self._read_tokens(update.get("cumulativeUsage"))
                # A model with no listed price reports a cost of 0.
                if text(update, "cost", "currency") == "USD" and (cost := number(update, "cost", "amount")):
                    self.usage = msgspec.structs.replace(self.usage, cost_usd=cost)

    def _read_tool(self, fields: Event) -> None:
        self.clear_failure()
        if (id := text(fields, "toolCallId")) not in self.tools:
            self.answer = ""
        call = self.tools[id]
        before = call.title, call.paths
        call.update(fields)
        if call.status in ("completed", "failed"):
            self.running_tools.discard(id)
        else:
            self.running_tools.add(id)
        if (call.title, call.paths) != before and (id in self.running_tools or not before[0]):
            subject = call.paths[0] if call.paths and call.kind != "execute" else call.title
            self.show_tool(call.kind or "tool", {"description": subject})
        if call.is_denied and call.is_write:
            self.refuse(call)

    def _read_result(self, reason: str, result: Event) -> None:
        self.clear_failure()
        self._read_tokens(field(result, "usage"))
        if reason != "end_turn":
            self.fail(*_STOPS.get(reason, (Failure.crashed, f"the agent stopped: {reason}")))
        self.finished = True

    def _read_tokens(self, usage: object) -> None:
        """Agents differ on whether input includes the cache, and output the thoughts. The total tells."""
        given, output = count(usage, "inputTokens"), count(usage, "outputTokens")
        total, cached = count(usage, "totalTokens") or given + output, count(usage, "cachedReadTokens")
        if total > given + output:
            output += count(usage, "thoughtTokens")
        found = Usage(max(total - output - cached, 0), cached, output, self.usage.cost_usd)
        if total and found.tokens >= self.usage.tokens:
            self.usage = found


def describe(error: Event) -> str:
    """An error's message with its details, since the message is often no more than "Internal error"."""
    return "; ".join(filter(None, (text(error, "message"), *texts_in(error.get("data")))))
