"""From a note to one squashed commit, through a gated slice and a round of rework."""

import json
import re

import pytest

from tests.support.clients import CLIENTS
from tests.support.model_server import ModelServer, prompt_of, tool_calls_in
from tests.support.plans import part, plan

pytestmark = pytest.mark.cold

REASON = "Touches the public CLI surface."
PLAN = plan(
    part(
        "001-flag",
        expected_files=["cli.sh"],
        verification={"commands": ["sh cli.sh --hello | grep -i hello"]},
        approval={"required": True, "reason": REASON},
    ),
    part("002-docs", depends_on=["001-flag"], verification={"commands": ["grep -e --hello README.md"]}),
)
EDITS = {
    "001-flag": "echo 'test \"$1\" = --hello && echo hello' > cli.sh",
    "002-docs": "echo 'Try --hello.' >> README.md",
    "r101-cli-sh": "echo 'test \"$1\" = --hello && echo Hello' > cli.sh",
}
REJECTION = {"verdict": "changes_requested", "findings": [{"file": "cli.sh", "message": "Use a capital."}]}
PROPOSAL = {"type": "feat", "scope": "cli", "summary": "add --hello", "what": "A flag.", "why": "To greet."}
APPROVAL = {"verdict": "approve", "summary": "It greets.", "commit": PROPOSAL}


@pytest.fixture
def scripted(repo):
    edits = "".join(f"{slice}) {edit};;\n" for slice, edit in EDITS.items())
    work = f"case $GRIND_SLICE in\n{edits}*) echo '{json.dumps(PLAN)}';;\nesac"
    review = f"grep -q Hello cli.sh && echo '{json.dumps(APPROVAL)}' || echo '{json.dumps(REJECTION)}'"
    repo.git("config", "grind.agentCommand", repo.agent(work, review)[1])
    return "command"


@pytest.fixture
def claude_code(home, monkeypatch):
    client = CLIENTS["claude-code"]

    def model(body):
        prompt = prompt_of(body)
        if slice := re.search(r"Do only this slice now: (\S+)", prompt):
            return {"text": "Done."} if tool_calls_in(body) else client.shell_step(EDITS[slice[1]])
        assert client.shell_tool not in {tool["name"] for tool in body["tools"]}
        answer = PLAN if "You are planning" in prompt else APPROVAL if "echo Hello" in prompt else REJECTION
        return {"text": f"Here it is.\n\n```json\n{json.dumps(answer)}\n```"}

    with ModelServer(model) as server:
        for name, value in client.environment(server, home).items():
            monkeypatch.setenv(name, value)
        yield "claude-code"


@pytest.mark.parametrize("agent", ["scripted", "claude_code"])
def test_a_note_becomes_one_reviewed_commit(repo, agent, request):
    backend = request.getfixturevalue(agent)
    start = repo.commit({"Makefile": "test:\n\tsh cli.sh --hello\n"})
    id = repo.json("note", "create", "add", "a", "--hello", "flag")["task"]["id"]
    assert "add a --hello flag" in repo.grind("note", "list").stdout
    repo.grind("note", "plan", id)
    repo.grind("plan", id)
    assert repo.json("validate", id)["valid"]

    stopped = repo.json("run", id)

    assert (stopped["sessions"], repo.git("rev-parse", "HEAD")) == (0, start)
    assert REASON in stopped["waiting"][0]["reason"]
    repo.grind("approve", "--slice", "001-flag", "--by", "you", id)
    assert repo.json("run", id, "--land", "none")["sessions"] == 5
    assert "It greets." in repo.grind("review", id).stdout

    repo.grind("merge", id)

    assert repo.git("log", "--format=%B", f"{start}..") == (
        f"feat(cli): add --hello\n\nWhat:\nA flag.\n\nWhy:\nTo greet.\n\nGrind-Task: {id}"
    )
    assert repo.call("sh", "cli.sh", "--hello").stdout == "Hello\n"
    slices = repo.json("get", id)["task"]["slices"]
    assert [(item["id"], item["status"]) for item in slices] == [(name, "completed") for name in EDITS]
    note = repo.git("notes", "--ref=grind", "show")
    assert "Verification: passed (make test)" in note and f"approved by agent {backend}" in note
    assert (repo.state(id), repo.git("status", "--porcelain")) == ("completed", "")
