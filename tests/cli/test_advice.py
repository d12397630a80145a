"""What a person is told when something goes wrong or waits for them: one cause, and a command that pastes."""

import json
import os
import pty
import re
import shlex
import subprocess

from tests.support.repo import queue


def commands_in(text):
    return {found.strip() for found in re.findall(r"git grind [a-z].*", text)}


def test_wrong_usage_is_one_line_with_one_next_step(repo):
    said = {
        "lsit": "error: 'lsit' is not a command. Did you mean list?\n",
        "note burn": "error: 'burn' is not a command. See: git grind note -h\n",
        "list --zzz": "error: no such option '--zzz'. See: git grind list -h\n",
        "list --limit": "error: option '--limit' requires an argument. See: git grind list -h\n",
        "answer a": "error: answer needs its text in quotes, at the end of the line. "
        "See: git grind answer -h\n",
        "reject a Slow": "error: got unexpected extra argument (Slow). "
        "A reason goes in quotes after --reason. See: git grind reject -h\n",
        "run --agent x": "error: no such option '--agent'. Did you mean --agent-command?\n",
        "remove a": "error: there is no command 'remove' here. "
        "Take its entry out of TASKS.md, or: git grind delete ID\n",
    }

    assert {line: repo.grind(*line.split(), code=2).stderr for line in said} == said


def test_a_mistyped_id_gets_the_nearest_one(repo):
    repo.commit({"TASKS.md": queue("fix-login", "parser")})
    assert "did you mean fix-login?" in repo.grind("get", "fix-lgoin", code=1).stderr
    assert "git grind list --all" in repo.grind("get", "other", code=1).stderr


def test_a_refused_push_is_explained_once_with_one_way_on(repo, tmp_path):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.git("clone", "-q", "--bare", ".", tmp_path / "hub")
    repo.git("remote", "add", "origin", tmp_path / "hub")
    hook = tmp_path / "hub/hooks/update"
    hook.write_text("#!/bin/sh\necho main is protected; exit 1\n")
    hook.chmod(0o755)
    repo.git("config", "grind.agentCommand", repo.agent()[1])

    summary = repo.grind("run", "--land=push", "--no-review", code=1).stdout

    assert summary.count("main is protected") == 1
    for text in summary, repo.grind("status").stdout:
        assert commands_in(text) == {"git grind merge --all --land pull-request"}


def test_a_failing_setup_or_target_is_explained_once(repo):
    repo.commit({"TASKS.md": queue("a")})

    detached = repo.grind("run", *repo.agent(), "--detach", "--setup=expr 700 + 77; false", code=1)
    failing = repo.grind("run", *repo.agent(), "--verify-command=false", code=1).stdout

    said = detached.stdout + detached.stderr
    assert (said.count("the setup command failed"), said.count("\n777\n")) == (1, 1)
    assert (failing.count("already fails"), commands_in(failing)) == (1, {"git grind run --resume"})
    status = repo.grind("status").stdout
    assert (status.count("already fails"), commands_in(status)) == (1, {"git grind run"})


def test_advice_to_a_person_can_be_pasted_as_it_stands(repo):
    repo.commit({"TASKS.md": queue("asks", "fails", "waits")})
    proposal = {"type": "fix", "scope": "x", "summary": "say it better", "what": "Words.", "why": "Clarity."}
    review = {"verdict": "approve", "findings": [{"file": "a.txt", "line": 1, "message": "A small point."}]}
    work = f"""case $GRIND_TASK in
        asks) echo '{{"blocked": "Which database?"}}';;
        fails) exit 1;;
        *) echo done > a.txt; echo '{json.dumps({"commit": proposal})}';;
    esac"""
    flags = *repo.agent(work, f"echo '{json.dumps(review)}'"), "--human-review", "--max-attempts=1"
    repo.grind("run", *flags, code=3)

    pages = "".join(repo.grind("get", id).stdout for id in ("asks", "fails", "waits"))
    advice = {item["id"]: item["command"] for item in repo.json("status")["needs_you"]}

    assert commands_in(repo.grind("approve", "asks", code=1).stderr) == {advice["asks"]}
    assert "a.txt:1: A small point." in pages
    assert set(advice.values()) < commands_in(pages)
    verbs = {command.split()[2] for command in commands_in(pages) if "<" not in command}
    assert verbs == {command.split()[2] for command in commands_in(pages)}
    assert verbs == {"answer", "approve", "reject", "open", "abandoned"}
    for id in "fails", "waits":
        repo.call("sh", "-c", advice[id])
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"SQLite\n")
    subprocess.run(shlex.split(advice["asks"]), cwd=repo.path, stdin=terminal, check=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert repo.json("get", "asks")["task"]["history"][-1]["reason"] == "SQLite"
    assert repo.state("fails") == "implement"

    landing = repo.grind("merge", "waits")
    line = repo.git("log", "-1", "--format=%h %s", "--abbrev=7")
    assert "say it better" in line.lower() and line in landing.stdout and line in landing.stderr
    assert line.replace(" ", "  ", 1) in repo.grind("status").stdout
