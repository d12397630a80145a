"""A scripted ACP agent: `python acp_agent.py SCRIPT`. It appends all that it is sent to SCRIPT.heard.

SCRIPT is JSON. A method's name gives the reply to it, and a role's name gives the steps of a turn:

    {"say": TEXT}                  a piece of the answer
    {"update": {...}}              any other update
    {"ask": CALL, "write": PATH}   asks permission for a tool call, and writes the file if it is given
    {"call": METHOD, "params": {}} any other request
    {"wait": true}                 waits for the next message
    {"exit": CODE}                 dies
    {"result": ...} or {"error": ...} ends the turn
"""

import json
import os
import sys
from pathlib import Path

KINDS = "allow_always", "allow_once", "reject_always", "reject_once"
DEFAULTS = {"initialize": {"result": {"protocolVersion": 1}}, "session/new": {"result": {"sessionId": "s"}}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def hear():
    line = sys.stdin.readline() or sys.exit()
    with open(f"{sys.argv[1]}.heard", "a") as heard:
        heard.write(line)
    return json.loads(line)


def call(method, **params):
    send(id=0, method=method, params={"sessionId": "s", **params})
    return hear()


def update(fields):
    send(method="session/update", params={"sessionId": "s", "update": fields})


def turn(steps):
    for step in steps:
        match step:
            case {"say": words}:
                update({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": words}})
            case {"update": fields}:
                update(fields)
            case {"ask": tool}:
                id = {"toolCallId": os.urandom(4).hex()}
                update({"sessionUpdate": "tool_call", "title": "A tool", **id, **tool})
                options = [{"optionId": kind, "name": kind, "kind": kind} for kind in KINDS]
                reply = call("session/request_permission", toolCall=id, options=options)
                if reply["result"]["outcome"].get("optionId", "").startswith("allow") and "write" in step:
                    Path(step["write"]).write_text("written\n")
                update({"sessionUpdate": "tool_call_update", "status": "completed", **id})
            case {"call": method, "params": params}:
                call(method, **params)
            case {"wait": True}:
                hear()
            case {"exit": code}:
                print("out of memory", file=sys.stderr)
                sys.exit(code)
            case _:
                return step
    return {"result": {"stopReason": "end_turn"}}


def main():
    script = DEFAULTS | json.loads(Path(sys.argv[1]).read_text())
    while True:
        request = hear()
        if request["method"] == "session/prompt":
            send(id=request["id"], **turn(script.get(os.environ.get("GRIND_ROLE", "implement"), [])))
        elif "id" in request:
            send(id=request["id"], **script.get(request["method"], {"result": {}}))


if __name__ == "__main__":
    main()
