"""Help, errors and output formats."""

import json
import os
import re
import subprocess

import pytest

from gitstate import __version__
from tests.actions.calls import create
from tests.support.repo import queue

HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\u202eplain\r<b>|`x`"
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


def test_version_and_help_need_no_repository(repo, home):
    assert repo.grind("--version", cwd=home).stdout == f"git grind {__version__}\n"
    assert repo.grind("-h", cwd=home).stdout == repo.grind("help", cwd=home).stdout
    assert "--finding" in repo.grind("help", "specification", "review", "agent", "rejected", cwd=home).stdout


def test_outside_a_repository_the_error_says_so(repo, home):
    assert "git repository" in repo.grind("list", cwd=home, code=1).stderr


def test_another_repository_can_be_named(repo, home):
    repo.write({"TASKS.md": queue("a")})

    assert "Do a" in repo.git("-C", repo.path, "grind", "list", cwd=home)
    assert "Do a" in repo.grind("list", "--git-dir", repo.path, cwd=home).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("lsit", "list"),
        ("get", "ID"),
        ("get a --id b", "one task"),
        ("create", "--title"),
        ("create --title=", "title"),
        ("create --title=t --label=novalue", "key=value"),
        ("create --title=t --priority=P9", "P0"),
        ("list --state=asleep", "implement"),
        ("list --limit=-1", "--limit"),
        ("list --json --md", "--md"),
        ("specified a", "--plan"),
        ("verified a --unit=maybe", "error"),
        ("escalated a --reason=stuck", "--stage"),
        ("abandoned a", "--reason"),
        ("unblocked a", "--reason"),
        ("implementation review agent rejected a", "--finding"),
        ("implementation review agent rejected a --finding=nowhere", "location=detail"),
        ("implementation review human rejected a", "--reason"),
    ],
)
def test_wrong_usage_exits_2_and_names_the_cause(repo, arguments, cause):
    repo.write({"TASKS.md": queue("a")})

    result = repo.grind(*arguments.split(), code=2)

    assert (result.stdout, cause in result.stderr) == ("", True), result.stderr
    assert repo.git("for-each-ref", "refs/grind") == ""


def test_nobodys_text_can_command_the_terminal(repo):
    repo.commit({"TASKS.md": f"- [ ] Title {HOSTILE.replace(chr(13), '')}\n  - **ID**: a\n"})
    id = create(repo, "--ready", f"--description={HOSTILE}", f"--label=k={HOSTILE}", title=HOSTILE)
    (repo.scratch / "answer").write_text(json.dumps({"blocked": HOSTILE}))
    run = "run", *repo.agent('cat "$SCRATCH/answer"')

    for command in ((*run, "--dry-run"), run, ("status",), ("list",), ("get", "a"), ("get", id)):
        for format in ((), ("--md",), ("--json",)):
            result = subprocess.run(["git", "grind", *command, *format], cwd=repo.path, capture_output=True)
            printed = (result.stdout + result.stderr).decode()
            assert (result.returncode, "plain" in printed, CONTROL.findall(printed)) == (0, True, []), command


def test_markdown_keeps_peoples_text_as_text(repo):
    id = create(repo, "--description=```\n# not a heading", title="a | <b> [c](d)")

    assert r"| a \| \<b\> \[c\](d) |" in repo.grind("list", "--md").stdout
    assert "````\n```\n# not a heading\n````" in repo.grind("get", id, "--md").stdout


def test_bytes_that_are_not_text_and_long_text_do_no_harm(repo):
    id = create(repo, f"--description={'é' * 50_000}", title=os.fsdecode(b"caf\xe9"))

    task = repo.json("get", id)["task"]

    assert (task["title"][:3], task["description"]) == ("caf", "é" * 50_000)


def test_log_level_and_log_format_shape_stderr_only(repo):
    repo.commit({"TASKS.md": queue("a", "b")})

    logged = repo.grind("run", "a", *repo.agent(), "--log-format=json", "--json")
    quiet = repo.grind("run", *repo.agent(), "--log-level=error")

    records = [json.loads(line) for line in logged.stderr.splitlines()]
    assert any(record["level"] == "info" and "landed" in record["message"] for record in records)
    assert json.loads(logged.stdout)["landed"][0]["id"] == "a"
    assert (quiet.stderr, "Do b" in quiet.stdout) == ("", True)


def test_a_reader_that_goes_away_causes_no_traceback(repo):
    repo.write({"TASKS.md": queue(*map(str, range(3000)))})

    result = repo.call("sh", "-c", "git grind list --limit=0 --json | head -c 1")

    assert (result.stdout, result.stderr) == ("{", "")


def test_a_read_imports_nothing_that_only_writing_needs(repo, monkeypatch):
    repo.write({"TASKS.md": queue("a")})
    id = create(repo)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")

    imports = repo.grind("list").stderr + repo.grind("get", id).stderr

    packages = set(re.findall(r"(?m)\| +(\w+)$", imports))
    assert "click" in packages
    assert packages.isdisjoint({"dulwich", "cryptography", "rich", "psutil", "mcp", "starlette"})


def test_shared_options_may_come_before_the_command(repo, tmp_path):
    made = repo.grind("--json", "--git-dir", str(repo.path), "note", "create", "--", "-an idea", cwd=tmp_path)
    id = json.loads(made.stdout)["task"]["id"]

    assert repo.grind("--log-level=error", "--md", "get", id).stdout.startswith("# -an idea")
