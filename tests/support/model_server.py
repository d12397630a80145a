"""A scripted model on loopback, for driving real agent CLIs: Anthropic, OpenAI and Gemini wire formats.

    with ModelServer([{"tool": "Bash", "args": {"command": "make"}}, {"text": "done"}]) as server:
        ...  # point a client at server.url

Each request that offers tools takes the next step, and the last step repeats. The script may instead be a
function from the request's body to a step; `prompt_of` and `tool_calls_in` read a body of any format.

    {"text": "done"}                  the final answer
    {"tool": NAME, "args": {...}}     one tool call; Codex has some in a "namespace"
    {"error": "auth"}                 a key of ERRORS, with optional "headers" and "message"
    {"drop": True}                    close the connection without a reply
    {"hang": True}                    say nothing until the server closes

Requests without tools (titles, summaries) get "ok", or the latest step if that was an error or a drop.
"""

import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.serving import Scripted

# name: (status, Anthropic type, Anthropic message, OpenAI type, OpenAI code, OpenAI message, Google status)
ERRORS = {
    "auth": (
        401,
        "authentication_error",
        "invalid x-api-key",
        "invalid_request_error",
        "invalid_api_key",
        "Incorrect API key provided",
        "UNAUTHENTICATED",
    ),
    "model": (
        404,
        "not_found_error",
        "model: bogus",
        "invalid_request_error",
        "model_not_found",
        "The model `bogus` does not exist or you do not have access to it.",
        "NOT_FOUND",
    ),
    "rate": (
        429,
        "rate_limit_error",
        "This request would exceed your rate limit",
        "requests",
        "rate_limit_exceeded",
        "Rate limit reached for requests",
        "RESOURCE_EXHAUSTED",
    ),
    "usage": (
        429,
        "rate_limit_error",
        "This request would exceed your account's rate limit. Please try again later.",
        "usage_limit_reached",
        None,
        "The usage limit has been reached",
        "RESOURCE_EXHAUSTED",
    ),
    "quota": (
        429,
        "invalid_request_error",
        "Your credit balance is too low to access the Anthropic API.",
        "insufficient_quota",
        "insufficient_quota",
        "You exceeded your current quota, please check your plan and billing details.",
        "RESOURCE_EXHAUSTED",
    ),
    "overloaded": (
        529,
        "overloaded_error",
        "Overloaded",
        "server_error",
        "server_is_overloaded",
        "The server is overloaded",
        "UNAVAILABLE",
    ),
    "server": (
        500,
        "api_error",
        "Internal server error",
        "server_error",
        None,
        "The server had an error while processing your request.",
        "INTERNAL",
    ),
    "context": (
        400,
        "invalid_request_error",
        "prompt is too long: 250000 tokens > 200000 maximum",
        "invalid_request_error",
        "context_length_exceeded",
        "Your input exceeds the context window of this model.",
        "INVALID_ARGUMENT",
    ),
}


def uid(prefix):
    return prefix + uuid.uuid4().hex[:16]


def error_reply(api, step):
    name = step["error"]
    status, a_type, a_msg, o_type, o_code, o_msg, g_status = ERRORS[name]
    o_msg = step.get("message", o_msg)
    headers, reset = {}, int(time.time()) + 3600
    if name == "rate":
        headers["retry-after"] = "2"
    if api == "anthropic":
        body = {"type": "error", "error": {"type": a_type, "message": a_msg}}
        if name == "quota":
            status = 400
        if name == "usage":
            p = "anthropic-ratelimit-unified-"
            headers = {
                "retry-after": "3600",
                p + "status": "rejected",
                p + "reset": str(reset),
                p + "representative-claim": "five_hour",
                p + "5h-reset": str(reset),
                p + "5h-utilization": "1.0",
            }
    else:
        status = 503 if status == 529 else status
        body = {"error": {"type": o_type, "code": o_code, "message": o_msg}}
        if name == "usage":
            body["error"].update(plan_type="plus", resets_at=reset)
            headers = {
                "retry-after": "3600",
                "x-codex-primary-used-percent": "100",
                "x-codex-primary-window-minutes": "300",
                "x-codex-primary-reset-at": str(reset),
            }
        if api == "gemini":
            body = {"error": {"code": status, "status": g_status, "message": o_msg}}
    return status, body, headers | step.get("headers", {})


def anthropic(step, model):
    tool = "tool" in step
    usage = {
        "input_tokens": 100,
        "output_tokens": 1,
        "cache_read_input_tokens": 40,
        "cache_creation_input_tokens": 0,
    }
    yield {
        "type": "message_start",
        "message": {
            "id": uid("msg_"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [],
            "stop_reason": None,
            "usage": usage,
        },
    }
    block = (
        {"type": "tool_use", "id": uid("toolu_"), "name": step["tool"], "input": {}}
        if tool
        else {"type": "text", "text": ""}
    )
    delta = (
        {"type": "input_json_delta", "partial_json": json.dumps(step["args"])}
        if tool
        else {"type": "text_delta", "text": step["text"]}
    )
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if tool else "end_turn"},
        "usage": {"output_tokens": 20},
    }
    yield {"type": "message_stop"}


def responses(step, model):
    rid = uid("resp_")
    yield {"type": "response.created", "response": {"id": rid, "model": model}}
    if "tool" in step:
        item = {
            "type": "function_call",
            "id": uid("fc_"),
            "call_id": uid("call_"),
            "name": step["tool"],
            "namespace": step.get("namespace"),
            "arguments": json.dumps(step["args"]),
        }
    else:
        item = {
            "type": "message",
            "id": uid("msg_"),
            "role": "assistant",
            "content": [{"type": "output_text", "text": step["text"]}],
        }
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    usage = {
        "input_tokens": 140,
        "input_tokens_details": {"cached_tokens": 40},
        "output_tokens": 20,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 160,
    }
    yield {"type": "response.completed", "response": {"id": rid, "usage": usage}}


def chat(step, model):
    base = {
        "id": uid("chatcmpl-"),
        "object": "chat.completion.chunk",
        "created": int(time.time()),
        "model": model,
    }
    tool = "tool" in step
    delta = (
        {
            "tool_calls": [
                {
                    "index": 0,
                    "id": uid("call_"),
                    "type": "function",
                    "function": {"name": step["tool"], "arguments": json.dumps(step["args"])},
                }
            ]
        }
        if tool
        else {"content": step["text"]}
    )
    yield {**base, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]}
    usage = {
        "prompt_tokens": 140,
        "completion_tokens": 20,
        "total_tokens": 160,
        "prompt_tokens_details": {"cached_tokens": 40},
    }
    yield {
        **base,
        "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}],
        "usage": usage,
    }


def gemini(step, model):
    part = (
        {"functionCall": {"name": step["tool"], "args": step["args"]}}
        if "tool" in step
        else {"text": step["text"]}
    )
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": 140,
            "cachedContentTokenCount": 40,
            "candidatesTokenCount": 15,
            "thoughtsTokenCount": 5,
            "totalTokenCount": 160,
        },
    }


ROUTES = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":streamGenerateContent": gemini,
}


def _messages(body):
    return body.get("messages") or body.get("input") or body.get("contents") or []


def _nodes(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _nodes(item)


def prompt_of(body):
    """The text of the user's messages, with whatever the CLI put around the prompt."""
    nodes = _nodes([message for message in _messages(body) if message.get("role") == "user"])
    texts = (node.get("text", node.get("content")) for node in nodes if node.get("type") != "tool_result")
    return "\n".join(text for text in texts if isinstance(text, str))


def tool_calls_in(body):
    """How many tool calls this session has made so far."""
    return sum(
        node.get("type") in ("tool_result", "function_call_output")
        or node.get("role") == "tool"
        or "functionResponse" in node
        for node in _nodes(_messages(body))
    )


class ModelServer(Scripted, ThreadingHTTPServer):
    """`requests` holds the body of each request that took a step. A script's exception is raised on exit."""

    harmless = (ConnectionError, json.JSONDecodeError)  # A killed client may leave half a body.

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = script
        self.requests = []
        self._lock = threading.Lock()
        self._latest = {}

    def step_for(self, body):
        if not (body.get("tools") or any(message.get("tools") for message in _messages(body))):
            return self._latest if {"error", "drop"} & self._latest.keys() else {"text": "ok"}
        with self._lock:
            position = len(self.requests)
            self.requests.append(body)
        script = self.script
        self._latest = step = script(body) if callable(script) else script[min(position, len(script) - 1)]
        return step


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        api = next((api for suffix, api in ROUTES.items() if path.endswith(suffix)), None)
        if api is None:
            self.send_error(404)
            return
        step = self.server.step_for(body)
        if "hang" in step:
            self.server.closing.wait()
        elif "error" in step:
            status, error, headers = error_reply(api.__name__, step)
            self._send(status, json.dumps(error), {"content-type": "application/json", **headers})
        elif "drop" not in step:
            frames = [
                (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
                for event in api(step, body.get("model"))
            ]
            end = "data: [DONE]\n\n" if api is chat else ""
            self._send(200, "".join(frames) + end, {"content-type": "text/event-stream"})

    def _send(self, status, content, headers):
        self.send_response(status)
        for name, value in {"content-length": len(content.encode()), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content.encode())
