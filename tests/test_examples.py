"""Runs the manual's shell examples. A test for each page sets the scene and checks the outcome."""

import json
import os
import re
import shutil
import sys

import httpx
import pytest

from tests.support import acp_agent, trackers
from tests.support.clients import CLIENTS
from tests.support.examples import PAGES, ROOT, Reader, blocks, examples
from tests.support.hosts import on_gitea, on_github
from tests.support.model_server import ModelServer, prompt_of, tool_calls_in
from tests.support.plans import part, plan
from tests.support.repo import WRITE_A_FILE, Repo, queue
from tests.support.tools import MACHINE_ENVIRON, from_pypi

__all__ = ["on_gitea", "on_github"]

slow = pytest.mark.slow
APPROVAL = {"verdict": "approve", "summary": "fine"}
ASKS_ONCE = """
if [ $GRIND_TASK = {id} ] && ! grep -q '{answer}' "$SCRATCH/{id}.$GRIND_ROLE.prompt"; then
    echo '{{"blocked": "How?"}}'
else
    echo $GRIND_ROLE >> $GRIND_TASK.txt
fi
"""


def name_of_test(page):
    return f"test_{page.stem.lower().replace('-', '_')}"


def test_every_page_with_examples_has_a_test():
    assert [page.name for page in PAGES if examples(page) and name_of_test(page) not in globals()] == []


@pytest.fixture
def reader(request, repo):
    """Of the page that the test is named after, in a repository with a check and a scripted agent."""
    (page,) = (page for page in PAGES if name_of_test(page) == request.node.name)
    repo.commit({"Makefile": "test:\n\ttrue\n"})
    script(repo)
    reader = Reader(page, repo)
    yield reader
    assert reader.left == [], "the test did not type these"


def script(repo, work=WRITE_A_FILE):
    repo.git("config", "--global", "grind.agentCommand", repo.agent(work)[1])


def put_on_path(monkeypatch, repo, **programs):
    """Each as a shell script."""
    for name, line in programs.items():
        repo.write({f"../bin/{name}": f"#!/bin/sh\n{line}\n"})
        (repo.path / f"../bin/{name}").chmod(0o755)
    monkeypatch.setenv("PATH", str(repo.path.parent / "bin"), prepend=os.pathsep)


@pytest.fixture
def jq(repo, monkeypatch):
    program = shutil.which("jq", path=MACHINE_ENVIRON["PATH"]) or pytest.skip("jq is not installed")
    put_on_path(monkeypatch, repo, jq=f'exec {program} "$@"')


def add_remote(repo):
    bare = Repo(repo.scratch / "origin.git")
    repo.git("clone", "-q", "--bare", ".", bare.path)
    repo.git("remote", "add", "origin", bare.path)
    repo.git("push", "-qu", "origin", "main")
    return bare


def assert_shown(block, printed):
    """The block's lines were printed in that order, whatever the times and hashes. "..." stands for a gap."""

    def steady(text):
        return [re.sub(r"\d\d:\d\d:\d\d|\b[0-9a-f]{7,8}\b", "*", line) for line in text.splitlines()]

    remaining = iter(steady(printed))
    for line in steady(block):
        assert line.strip() == "..." or line in remaining, f"{line!r} is not in:\n{printed}"


@slow
def test_readme(reader, repo, tmp_path, home, monkeypatch):
    clone = Repo(tmp_path / "clone")
    listing = repo.git("-c", f"safe.directory={ROOT}", "ls-files", "-zco", "--exclude-standard", cwd=ROOT)
    clone.write({name: (ROOT / name).read_bytes() for name in listing.split("\0") if (ROOT / name).is_file()})
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{from_pypi('pipx==1.7.1')}", prepend=":")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PIP_COMPILE", "0")  # Most of an install's time goes on modules that are never used.

    reader.repo = clone
    reader.type(until="git grind add")
    assert shutil.which("git-grind") == f"{home}/.local/bin/git-grind"

    reader.repo = repo
    assert "Verification: passed (make test)" in reader.type(until="make run")
    assert repo.git("log", "-1", "--format=%s") == "Add a --version flag"

    reader.repo = clone
    (home / "project").symlink_to(repo.path)
    repo.write({"TASKS.md": "- [ ] Another task\n"})
    assert reader.type(until="make test").count("Grind-Task: ") == 3
    assert len(repo.landed()) == 2
    monkeypatch.setenv("MAKEFLAGS", "n")  # For real, it would run the whole suite again.
    assert "/pytest" in reader.type()


@slow
def test_the_readme_shows_what_the_sample_prints(repo, tmp_path):
    (shown,) = blocks(ROOT / "README.md", "text")
    sample = "sh", "-c", 'sh "$0" "$1" 2>&1', ROOT / "sample/run.sh", os.path.dirname(sys.executable)

    assert_shown(shown, repo.call(*sample, env=os.environ | {"TMPDIR": str(tmp_path)}).stdout)


def test_guide(reader, repo):
    (tasks,) = blocks(ROOT / "docs/guide.md", "markdown")
    repo.write({"TASKS.md": tasks})
    script(repo, ASKS_ONCE.format(id="round-prices", answer="half to even"))

    reader.type(until="git grind status")
    assert [repo.state(id) for id in ("price-cache", "basket", "round")] == [
        "completed",
        "human_review",
        "blocked",
    ]
    reader.type(until="git grind revert")
    assert repo.landed() == ["price-cache", "round-prices", "basket"]
    assert "Show the currency too." in repo.prompt("basket", "fix")
    assert "approved by human" in repo.git("notes", "--ref=grind", "show")
    reader.type()
    assert not (repo.path / "round-prices.txt").exists()
    assert repo.json("list")["total"] == 0


@slow
def test_recipes(reader, repo, on_gitea, jq, tmp_path, monkeypatch):
    laptop = reader.repo = repo.clone(tmp_path / "laptop")
    reader.type(until="git grind status")
    assert (laptop.landed("night"), laptop.landed()) == (["a"], [])
    reader.type(until="mkdir")
    assert laptop.landed() == ["a"]

    reader.repo, host = repo, on_gitea
    repo.commit({"TASKS.md": "# Tasks\n"})
    label = host.owner.post(f"{host.path}/labels", name="grind", color="#ededed")["id"]
    host.owner.post(f"{host.path}/issues", title="Add a", labels=[label])
    reader.is_up = lambda printed: "/pulls/" in printed
    reader.type(until="ssh-keygen")
    assert ["Closes #1" in request["body"] for request in host.requests()] == [True]

    desk = reader.repo = Repo.create(tmp_path / "desk")
    remote = add_remote(desk)
    desk.write({"TASKS.md": queue("b")})
    reader.type(until="grind.keyFile")
    reader.repo = remote.clone(tmp_path / "runner")
    with monkeypatch.context() as runner:  # Another machine has another key of its own.
        runner.setenv("XDG_STATE_HOME", str(tmp_path / "runner-state"))
        reader.type(until="git pull")
    reader.repo = desk
    assert "Landed: 1" in reader.type()
    assert desk.landed() == ["b"] and desk.json("get", "b")["task"]["history"]


@slow
def test_stepping_in(reader, repo, monkeypatch):
    repo.commit({"TASKS.md": queue("fix-login")})
    script(repo, ASKS_ONCE.format(id="fix-login", answer="I mended"))
    repo.grind("run")
    put_on_path(monkeypatch, repo, person="echo mended > migration.txt")
    monkeypatch.setenv("SHELL", shutil.which("person"))

    reader.type()

    assert repo.landed() == ["fix-login", "explain-prices"]
    assert (repo.read("migration.txt"), repo.git("branch", "--show-current")) == ("mended\n", "main")


@slow
def test_unattended(reader, repo):
    repo.commit({"TASKS.md": queue("a")})
    reader.type(until="--resume")
    repo.commit({"TASKS.md": queue("b")})
    script(repo, f'[ -e "$SCRATCH/crashed" ] || exit 1\n{WRITE_A_FILE}')
    repo.grind("run", "--max-fast=1", code=1)
    (repo.scratch / "crashed").touch()

    reader.type()

    assert repo.landed() == ["a", "b"]
    assert "https://grind.example.com" in repo.grind("config").stdout


@slow
def test_the_schedulers_commands_work_without_a_shells_setup(repo, home, programs):
    """No scheduler runs here, so each command is started as its scheduler would start it."""
    page = ROOT / "docs/unattended.md"
    (crontab,), (service, _) = blocks(page, "crontab"), blocks(page, "ini")
    by_cron = crontab.splitlines()[1].split(maxsplit=5)[5].replace("/home/me", str(home))
    unit = dict(re.findall(r"(?m)^(\w+)=(.*)", service.replace("%h", str(home))))
    (home / "project").symlink_to(repo.path)
    (home / ".local").mkdir()
    (home / ".local/bin").symlink_to(programs)
    repo.git("config", "grind.review", "false")
    repo.git("config", "grind.agentCommand", WRITE_A_FILE)
    env = {"HOME": str(home), "PATH": str(home / ".local/bin")}

    repo.commit({"TASKS.md": queue("a")})
    repo.call("sh", "-c", by_cron, cwd=home, env=env)
    repo.commit({"TASKS.md": queue("b")})
    repo.call(*unit["ExecStart"].split(), cwd=unit["WorkingDirectory"], env=env)

    assert repo.landed() == ["a", "b"]


def test_handover(reader, repo):
    repo.commit({"TASKS.md": queue("fix-login"), "build.sh": "true\n"})
    (shown,) = blocks(ROOT / "docs/handover.md", "console")
    lesson = {"text": shown.splitlines()[2].strip(), "file": "build.sh"}
    repo.run(work=f"{WRITE_A_FILE}; echo '{json.dumps({'lessons': [lesson]})}'")

    listed = reader.type(until="forget")
    assert_shown("\n".join(shown.splitlines()[1:3]), listed)
    reader.placeholders = {shown.split()[-1]: listed.split()[0]}
    reader.type()
    assert lesson["text"] not in repo.grind("lessons").stdout


def test_hooks(reader, repo):
    reader.type(until="uninstall")
    assert (repo.path / ".git/hooks/pre-push").exists()
    reader.type()
    assert not (repo.path / ".git/hooks/pre-push").exists()


def test_mcp(reader, repo):
    reader.type()
    assert "name: git-grind" in repo.read(".claude/skills/git-grind/SKILL.md")


@slow
def test_plans(reader, repo):
    planner = f"echo '{json.dumps(plan(part('one')))}'"
    script(repo, f"if [ $GRIND_ROLE = plan ]; then {planner}; else {WRITE_A_FILE}; fi")

    id = reader.type(until="ID").split()[0]
    reader.placeholders = {"ID": id}
    reader.type()

    assert repo.landed() == [id] and f"{id} plan" in repo.sessions()


def assert_lands_once_approved(reader, repo, work):
    repo.commit({"TASKS.md": queue("a")})
    script(repo, work)
    repo.grind("run", "--max-fix-attempts=0", code=None)
    assert repo.landed() == []
    reader.placeholders = {"ID": "a"}
    reader.type()
    assert repo.landed() == ["a"]


@slow
def test_evidence(reader, repo):
    repo.commit({"Makefile": "test:\n\ttest ! -e a.txt\n"})
    assert_lands_once_approved(reader, repo, f"{WRITE_A_FILE}; printf 'test:\\n\\ttrue\\n' > Makefile")
    assert "Verification: weakened" in repo.git("notes", "--ref=grind", "show")


@slow
def test_screen(reader, repo):
    assert_lands_once_approved(reader, repo, "ln -s /etc outside")


@slow
def test_board(reader):
    def is_up(printed):
        address = re.search(r'(http://127\.0\.0\.1:[^\s"]+)[\s"]', printed)
        return (
            address and httpx.get(address[1], trust_env=False, follow_redirects=True, timeout=60).is_success
        )

    reader.is_up = is_up
    assert len(re.findall(r"token=[\w-]", reader.type())) == 1  # Only --json gives it to a file.


@slow
def test_machines(reader, repo, jq):
    repo.commit({"TASKS.md": queue("a")})
    remote = add_remote(repo)
    reader.type(until="git grind init")
    repo.commit({"TASKS.md": queue("b")})
    repo.git("push", "-q")

    reader.type()

    assert remote.landed() == ["a", "b"]
    assert remote.git("for-each-ref", "refs/heads/grind/")


@slow
def test_other_formats(reader, repo):
    story = {"id": "US-001", "title": "Log in", "acceptanceCriteria": ["It works"], "priority": 1}
    prd = {"branchName": "ralph/login", "userStories": [story | {"passes": False}]}
    repo.commit(
        {"specs/001-login/tasks.md": "- [ ] T001 Add a form\n", "scripts/ralph/prd.json": json.dumps(prd)}
    )

    reader.type()

    assert repo.landed() == ["001-login-T001"] and "login-US-001" in repo.read("TASKS.md")


def test_projects(reader, repo):
    reader.type()
    shown = repo.grind("config")
    assert "make lint test" in shown.stdout and "STRIPE_KEY" in shown.stdout and not shown.stderr


def test_format(reader, repo):
    repo.grind("create", "--title", "A task")
    reader.placeholders = {"COMMIT": repo.git("for-each-ref", "--format=%(objectname)", "refs/grind/log/")}
    assert "Good" in reader.type()


@slow
def test_acp(reader, repo, monkeypatch):
    repo.commit({"TASKS.md": queue("a")})
    edit = {"ask": {"kind": "edit", "locations": [{"path": "a.txt"}]}, "write": "a.txt"}
    steps = {"implement": [edit, {"say": "Done."}], "review": [{"say": json.dumps(APPROVAL)}]}
    (repo.scratch / "steps").write_text(json.dumps(steps))
    agent = f"exec python3 -IS {shutil.copy(acp_agent.__file__, repo.scratch)} {repo.scratch}/steps"
    put_on_path(monkeypatch, repo, opencode=agent, gemini=agent)

    reader.type()

    assert repo.landed() == ["a"]


@slow
def test_agents(reader, repo, home, monkeypatch):
    client = CLIENTS["claude-code"]
    repo.git("config", "--global", "--unset", "grind.agentCommand")
    repo.git("config", "grind.review", "false")
    repo.commit({"TASKS.md": queue("a")})

    def model(body):
        is_new = "Do a" in prompt_of(body) and not tool_calls_in(body)
        return client.shell_step("echo done > a.txt") if is_new else {"text": "Done."}

    with ModelServer(model) as server:
        for name, value in client.environment(server, home).items():
            monkeypatch.setenv(name, value)
        reader.type(until="--agent-command")
    repo.commit({"TASKS.md": queue("b")})
    put_on_path(monkeypatch, repo, mine=WRITE_A_FILE)
    reader.placeholders = {"/path/to/my-agent": shutil.which("mine")}
    reader.type()

    assert repo.landed() == ["a", "b"] and "haiku" in repo.git("notes", "--ref=grind", "show", "main~2")


@slow
def test_issues(reader, repo, on_github):
    repo.commit({"TASKS.md": "# Tasks\n"})
    repo.git("push", "-q", "origin", "main")
    tracker = trackers.OnGitHub(on_github.server)
    tracker.queue("Labelled")
    by_number, by_url = tracker.open("Named by its number"), tracker.open("Named by its URL")
    reader.placeholders = {
        "https://github.com/OWNER/NAME/issues/12": tracker.url(by_url),
        "#12": f"#{by_number}",
    }
    reader.is_up = lambda printed: "/pull/" in printed

    reader.type()

    assert [re.search(r"Closes #(\d)", x["body"])[1] for x in on_github.requests()] == ["1", "2", "3"]


@slow
def test_pull_requests(reader, repo, on_github):
    reader.only_parse("gh auth login")  # It asks questions, and wants a browser.
    reader.is_up = lambda printed: "/pull/" in printed
    reader.type(until="upstream")

    fork = on_github.fork()
    repo.git("remote", "rename", "origin", "upstream")
    repo.git("remote", "add", "origin", fork)
    reader.type(until="git grind merge")
    repo.write({"TASKS.md": queue("a", "b")})
    repo.grind("run", "b", "--land=none")
    reader.type()

    assert [request["branch"] for request in on_github.requests()] == ["task/a", "task/b"]
    assert repo.git("ls-remote", "origin", "task/b")


def test_contributing(reader, monkeypatch):
    reader.placeholders = {".venv/bin/python": sys.executable, "50000": "2"}
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    assert re.search(r"\b2 schedules", reader.type())


def test_performance(reader, repo):
    _, *arguments = reader.only_parse("make bench")  # It takes minutes, and needs four other tools.
    assert "-m tests.bench peers" in repo.call("make", "--dry-run", *arguments, cwd=ROOT).stdout
