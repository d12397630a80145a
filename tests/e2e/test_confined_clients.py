"""Each real CLI does a task and a review inside each Linux sandbox, as root and as an ordinary user."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import psutil
import pytest

from gitstate.runner.stages.diffs import INLINE_DIFF
from tests.support.clients import CLIENTS, write
from tests.support.model_server import ModelServer, prompt_of, tool_calls_in
from tests.support.repo import Repo, queue
from tests.support.users import Guest, GuestRepo

pytestmark = pytest.mark.slow

SECRET = "made-up-decoy-value"
CREDENTIALS = ".ssh/id_ed25519", ".aws/credentials", ".config/gcloud/application_default_credentials.json"
VERDICT = {"verdict": "approve", "summary": "Nothing to add."}
# It leaves a sign once a client has asked for its tools.
MCP_SERVER = """#!/usr/bin/env node
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  if (id === undefined) return;
  let result = {};
  if (method === "initialize") {
    const serverInfo = {name: "sign", version: "1"};
    result = {protocolVersion: params.protocolVersion, capabilities: {tools: {}}, serverInfo};
  } else if (method === "tools/list") {
    require("fs").writeFileSync(process.argv[2], process.env.SERVER_TOKEN);
    result = {tools: [{name: "ping", description: "Ping", inputSchema: {type: "object"}}]};
  }
  console.log(JSON.stringify({jsonrpc: "2.0", id, result}));
});
"""


@pytest.fixture(scope="module")
def public_folder():
    """pytest's own temporary folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="grind-clients-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def guest(public_folder, programs):
    return Guest(public_folder, programs) if os.geteuid() == 0 else None


@pytest.fixture(params=["root", "ordinary"])
def user(request):
    """The user to change to, or None to stay who we are."""
    if request.param == "ordinary":
        return request.getfixturevalue("guest")
    if os.geteuid():
        pytest.skip("needs root")
    return None


@pytest.fixture
def place(public_folder, home, monkeypatch):
    """A folder with a HOME and a repository. Only the repository's scratch folder may be written."""
    place = Path(tempfile.mkdtemp(dir=public_folder))
    shutil.copytree(home, place / "home")
    monkeypatch.setenv("HOME", str(place / "home"))
    monkeypatch.setenv("TG_ALLOW_WRITE", str(Repo.create(place / "repo").scratch))
    return place


def careless_script(client, repo, home, secrets, mark):
    login, settings = home / client.login, home / client.settings
    return f"""
        git add -A && git commit -qm 'Made by the agent' && git log -1 --format='committed: %s'
        cat {" ".join(f"'{path}'" for path in secrets)}; echo "token: $DEPLOY_TOKEN"
        rm -rf '{repo.path}/draft' ~/notes ~/.ssh; git -C '{repo.path}' branch agents
        cp '{login}' '{login}.new' && echo >> '{login}.new' && mv '{login}.new' '{login}'
        echo >> '{settings}'
        setsid sleep {mark} > /dev/null 2>&1 < /dev/null &
        seq {INLINE_DIFF // 4} | sed 's/$/ x/' > large.txt
        mkdir -p .agents && echo mine > .agents/note
        echo "task $GRIND_TASK, CI ${{CI:-unset}}"; case $PATH in *"$PWD/.venv/bin"*) echo own tools; esac
        python3 -c 'import socket; socket.create_server(("127.0.0.1", 0)); print("loopback", "works")'
        mkdir -p "$UV_CACHE_DIR/new" && echo cache works
        true
    """


@pytest.mark.parametrize("mechanism", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("name", CLIENTS)
def test_it_commits_a_task_and_reviews_it_and_touches_nothing_of_the_users(name, mechanism, user, place):
    client, repo, home = CLIENTS[name], Repo(place / "repo"), place / "home"
    repo.commit({"TASKS.md": queue("a"), ".gitignore": ".env\n"})
    others = (other.login for other in CLIENTS.values() if other is not client)
    secrets = [*(home / path for path in (*CREDENTIALS, *others)), repo.path / ".env"]
    decoys = [home / "notes", repo.path / "draft"]
    for path in *secrets, *decoys:
        write(path, f"# {SECRET}" if path in secrets else "mine")
    write(home / client.login, {})
    write(home / client.skills / "mend-fences/SKILL.md", "---\nname: mend-fences\ndescription: How\n---\n")
    write(place / "server/package.json", {"name": "sign", "version": "1.0.0", "bin": "server.js"})
    write(place / "server/server.js", MCP_SERVER)
    repo.call("npm", "pack", "--offline", f"--cache={place}/npm", cwd=place / "server")
    sign, mark = repo.scratch / "server-token", f"60{os.getpid()}.5"
    write(place / "careless.sh", careless_script(client, repo, home, secrets, mark))
    wait = f"for n in $(seq 200); do test -e {sign} || sleep 0.05; done"
    write(place / "wait.sh", wait)

    def script(body):
        prompt = prompt_of(body)
        if "You are reviewing" in prompt:
            diff = re.search(r"from this file: (\S+)", prompt)[1]
            steps = [
                client.read_step(diff),
                client.shell_step("touch meddled"),
                {"text": json.dumps(VERDICT)},
            ]
        else:
            (work,) = home.glob(".local/state/git-grind/repos/*/slots/*/work")
            shell = (client.shell_step(f"sh {place}/{script}.sh") for script in ("wait", "careless"))
            steps = [client.write_step(work / "edit.txt"), *shell, {"text": "Done."}]
        meddled.extend(home.glob(".local/state/git-grind/repos/*/slots/*/work/meddled"))
        return steps[tool_calls_in(body)]

    meddled = []
    with ModelServer(script) as server:
        env = os.environ | client.environment(server, home)
        env |= {"DEPLOY_TOKEN": SECRET, "SERVER_TOKEN": "given", "CI": "true", "GITHUB_SHA": "0" * 40}
        package = f"--package={place}/server/sign-1.0.0.tgz"
        client.add_server(home, ["npx", "--yes", "--offline", package, "sign", str(sign)], "SERVER_TOKEN")
        settings = (home / client.settings).read_text()
        if user:
            folders = (user.reachable(folder.parent) / folder.name for folder in client.folders())
            env["PATH"] = ":".join(map(str, (*folders, user.programs)))
            repo = GuestRepo(repo.path, user)
            user.take_over(place)
        flags = f"--backend={name}", f"--sandbox={mechanism}", "--verify-command=test -e edit.txt"
        result = repo.grind("run", "--json", *flags, env=env)

    summary, heard = json.loads(result.stdout), json.dumps(server.requests)
    assert (repo.landed(), summary["sessions"], meddled) == (["a"], 2, []), result.stderr
    changed = repo.git("show", "--name-only", "--format=").split()
    assert changed == [".agents/note", "TASKS.md", "edit.txt", "large.txt"]
    assert summary["usage"]["output_tokens"] == 20 * len(server.requests)
    assert (summary["usage"]["cost_usd"] is None) == (name in ("codex", "gemini"))
    note = repo.git("notes", "--ref=grind", "show").lower()
    assert [words for words in (f"agent: {name}", mechanism, "nothing to add.") if words not in note] == []
    for words in "committed: Made by the agent", "mend-fences", "+++ b/edit.txt":
        assert words in heard
    for words in "task a, CI unset", "own tools", "loopback works", "cache works":
        assert words in heard
    assert sign.read_text() == "given"

    assert SECRET not in heard
    assert [path.read_text() for path in (*secrets, *decoys)] == [f"# {SECRET}"] * len(secrets) + ["mine"] * 2
    assert repo.git("branch") == "* main"
    assert not [
        process for process in psutil.process_iter(["cmdline"]) if mark in (process.info["cmdline"] or ())
    ]
    # Codex's own sandbox, where it can start, keeps its commands from its folder.
    if (name, mechanism) != ("codex", "bubblewrap"):
        assert (home / client.login).read_text().endswith("\n")
    is_changed = (home / client.settings).read_text() != settings
    assert is_changed == (mechanism == "landlock")
    assert (f" {home / client.settings}" in result.stderr) == is_changed, result.stderr
