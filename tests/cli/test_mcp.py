"""The SDK's client against the real server."""

import json
import os
import re
import shlex
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters

from gitstate.actions.catalog import ACTIONS
from tests.actions.calls import perform
from tests.support.repo import queue


class Session:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.tools = {tool.name: tool for tool in portal.call(client.list_tools).tools}

    def result(self, tool, arguments):
        return self._portal.call(self._client.call_tool, tool, arguments)

    def call(self, tool, **arguments):
        result = self.result(tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def refusal(self, tool, **arguments):
        result = self.result(tool, arguments)
        assert result.is_error
        return result.content[0].text

    def follow(self, envelope, words, **answers):
        """Calls the tool for the offered command that has these words, answering its placeholders."""
        [command] = [line for line in envelope["commands"] if words in line.partition(" --")[0]]
        name, *options = command.removeprefix("git grind ").split(" --")
        given = {key.replace("-", "_"): value for key, value in map(shlex.split, options)}
        known = {key: value for key, value in given.items() if not re.fullmatch("<.*>", value)}
        return self.call(f"task_{name.replace(' ', '_')}", **known | answers)


@contextmanager
def serving(repo, *flags, mode="auto"):
    server = StdioServerParameters(
        command="git", args=["grind", "mcp", *flags], cwd=repo.path, env=dict(os.environ)
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, mode=mode)) as client,
    ):
        yield Session(portal, client)


def test_every_action_is_a_typed_tool_but_a_persons_verdict(repo):
    with serving(repo, mode="legacy") as session:
        assert {action.command for action in ACTIONS.values() if action.tool not in session.tools} == {
            *("accept", "approve", "unblocked", "reopen", "abandoned", "delete", "prune"),
            *("slice remove", "slice skip", "answer", "reject", "queue stop", "queue add", "stop", "steer"),
            *("specification review human approved", "specification review human rejected"),
            *("implementation review human approved", "implementation review human rejected"),
        }
        for tool in session.tools.values():
            schema = tool.input_schema
            assert (schema["type"], schema["additionalProperties"]) == ("object", False)
            assert all(field["description"] for field in schema["properties"].values())
        assert session.tools["task_specified"].input_schema["required"] == ["id", "plan"]
        assert session.tools["task_list"].input_schema["properties"]["limit"]["type"] == "integer"
        assert session.tools["task_get"].annotations.read_only_hint
        with pytest.raises(MCPError, match="--relay-human"):
            session.call("task_implementation_review_human_approved", id="a")


def test_an_agent_cannot_lift_a_gate_a_blocker_or_anothers_claim_unless_it_relays(repo):
    first = perform(repo, "create", title="First")["task"]["id"]
    id = perform(repo, "create", title="Drop it", tags=["human-review"], blocked_by=[first])["task"]["id"]
    repo.grind("claim", first, env=os.environ | {"GIT_COMMITTER_NAME": "Other", "GIT_AUTHOR_NAME": "Other"})
    repo.git("config", "grind.humanSpecReview", "true")
    decisions = [
        ("task_add", {"title": "Past the gate"}),
        ("task_edit", {"id": id, "tags": []}),
        ("task_edit", {"id": id, "blocked_by": []}),
        ("task_edit", {"id": id, "labels": {"grind": "sweep"}}),
        ("task_create", {"title": "Sweep", "labels": {"grind": "sweep"}}),
        ("task_release", {"id": first}),
    ]
    with serving(repo) as session:
        for tool, arguments in decisions:
            assert "--relay-human" in session.refusal(tool, **arguments)
        session.call("task_edit", id=id, tags=["human-review", "db"], blocked_by=[first], priority="P0")
        session.call("task_claim", id=id)
        session.call("task_release", id=id)
    with serving(repo, "--relay-human") as session:
        for tool, arguments in decisions:
            session.call(tool, **arguments)


def test_the_offered_commands_lead_through_every_arrow_of_the_workflow(repo):
    findings = {"findings": ["a.txt:1=too short"]}
    with serving(repo, "--relay-human") as session:
        assert set(session.tools) == {action.tool for action in ACTIONS.values()}
        envelope = session.call("task_create", title="Greet", labels={"area": "text"})
        id = envelope["task"]["id"]

        def step(words, state, **answers):
            nonlocal envelope
            envelope = session.follow(envelope, words, **answers)
            assert envelope["state"] == state

        reviews = {"agent_review": True, "human_review": True}
        step("specified", "specification_review", plan="Say it", **reviews)
        step("agent rejected", "specify", **findings)
        step("specified", "specification_review", plan="Say hello", **reviews)
        step("agent approved", "specification_review")
        step("human rejected", "specify", reason="To whom?")
        step("specified", "specification_review", plan="Say hello to all", **reviews)
        step("agent approved", "specification_review")
        step("human approved", "implement")

        repo.git("switch", "-qc", "work")
        repo.write({"a.txt": "1"})
        fixing = {f"{gate}_auto_fix": True for gate in ("verification", *reviews)}
        place = {"worktree": str(repo.path), "branch": "work"}
        step(
            "implemented", "verify", unit=True, verification_auto_fix_max_rounds=1, **place | reviews | fixing
        )
        step("verified", "fix_verification_failure", unit="error", output="expected hello")
        assert "expected hello" in envelope["message"]
        step("verified", "blocked", unit="error")
        step("unblocked", "fix_verification_failure", reason="Once more", rounds=1)
        repo.write({"a.txt": "2"})
        step("verified", "automated_review", unit="ok")
        step("agent rejected", "fix_automated_review_findings", **findings)
        repo.write({"a.txt": "3"})
        step("verified", "automated_review", unit="ok")
        step("agent approved", "commit")
        repo.commit({"a.txt": "3"})
        step("committed", "human_review")
        step("human rejected", "fix_human_review_findings", reason="Still not hello")
        repo.write({"a.txt": "hello"})
        step("verified", "automated_review", unit="ok")
        step("agent approved", "commit")
        repo.commit({"a.txt": "hello"})
        step("committed", "human_review")
        step("human approved", "merge")
        repo.git("switch", "-q", "main")
        repo.git("merge", "work")
        step("merged", "completed")
        assert session.call("task_get", id=id) == repo.json("get", id)

        id = session.call("task_create", title="Wave")["task"]["id"]
        assert session.call("task_escalated", id=id, stage="specify", reason="Unclear")["state"] == "blocked"
        assert session.call("task_abandoned", id=id, reason="Unwanted")["state"] == "abandoned"


def test_refusals_and_bad_arguments_are_tool_errors_that_store_nothing(repo):
    id = repo.json("create", "--title", "Greet")["task"]["id"]
    refs = repo.git("for-each-ref")
    with serving(repo) as session:
        for tool, name in (("committed", id), ("get", "nobody"), ("get", " ")):
            said = repo.grind(tool, name, code=None).stderr
            assert said == f"error: {session.refusal(f'task_{tool}', id=name)}\n"
        assert "`plan`" in session.refusal("task_specified", id=id)
        assert "`colour`" in session.refusal("task_get", id=id, colour="red")
        assert "limit" in session.refusal("task_list", limit=-1)
        assert "priority" in session.refusal("task_create", title="Wave", priority="urgent")
    assert repo.git("for-each-ref") == refs


def test_each_call_sees_what_others_did_since_the_last(repo):
    with serving(repo) as session:

        def listed():
            return {item["task"]["id"] for item in session.call("task_list")["tasks"]}

        assert listed() == set()
        id = repo.json("create", "--title", "Greet")["task"]["id"]
        repo.write({"docs/TASKS.md": queue("a")})
        assert listed() == {id, "a"}
        repo.commit({"a.txt": ""}, f"Greet\n\nGrind-Task: {id}")
        assert listed() == {"a"}
        repo.git("switch", "-qc", "work")
        repo.git("config", "grind.humanReview", "true")
        task = session.call("task_implemented", id="a")["task"]
        assert task["branch"] == "work" and "human_review" in task["gates"]
        repo.git("update-ref", "-d", repo.git("for-each-ref", "--format=%(refname)", "refs/grind/log"))
        assert id in session.refusal("task_get", id=id)


def test_the_server_prints_nothing_of_its_own_and_ends_with_its_input(repo):
    assert repo.grind("mcp").stdout == ""
