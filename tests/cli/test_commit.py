import json

import pytest

from tests.support.repo import Repo

PROPOSAL = {"type": "fix", "scope": "cli", "summary": "keep it", "what": "This.", "why": "That."}


def test_code_is_committed_and_credentials_are_not(repo):
    repo.git("mv", "README.md", "INTRO.md")
    repo.write(
        {"bin/tool": "run\n", "secret_store.py": "pass\n", "new/.env": "KEY=hunter2\n", "id_rsa": "hunter2"}
    )
    repo.git("add", "id_rsa")
    before = repo.git("status", "--porcelain")
    context = repo.json("commit", "--context")
    assert context["left_out"] == ["id_rsa", "new/.env"]
    assert "+run" in context["diff"] and "hunter2" not in context["diff"]
    assert repo.git("status", "--porcelain") == before

    repo.grind("commit", "--proposal-file", "-", input=json.dumps({"commit": PROPOSAL}))
    assert repo.git("ls-tree", "-r", "--name-only", "HEAD").split() == [
        "INTRO.md",
        "bin/tool",
        "secret_store.py",
    ]
    assert repo.git("log", "-1", "--format=%B") == "fix(cli): keep it\n\nWhat:\nThis.\n\nWhy:\nThat."
    assert "nothing to commit" in repo.grind("commit", "-m", "Again", code=1).stderr


@pytest.mark.parametrize(
    ("style", "flags", "cause"),
    [
        ("conventional", ["--message", "Fixed it"], "'What:'"),
        ("conventional", ["--message", "fix(cli): fixed it\n\nWhat:\nA.\n\nWhy:\nB."], "imperative"),
        ("plain", ["--message", "Done\n\ngrind-task: other"], "Grind-*"),
        ("auto", ["--proposal-file", "-"], "scope must be"),
    ],
)
def test_a_refused_message_stages_nothing(repo, style, flags, cause):
    repo.git("config", "grind.commitStyle", style)
    repo.write({"a.txt": "a"})
    assert cause in repo.grind("commit", *flags, input=json.dumps(PROPOSAL | {"scope": ""}), code=1).stderr
    assert repo.git("status", "--porcelain") == "?? a.txt"


def test_the_first_commit_passes_through_the_users_hook(tmp_path):
    repo = Repo(tmp_path / "new")
    repo.git("init", repo.path, cwd=tmp_path)
    repo.write(
        {"a.txt": "a\n", ".git/hooks/commit-msg": '#!/bin/sh\ngrep Start "$1" || { echo Say Start; exit 1; }'}
    )
    (repo.path / ".git/hooks/commit-msg").chmod(0o755)
    assert "+a" in repo.grind("commit", "--context").stdout
    assert "Say Start" in repo.grind("commit", "-m", "Begin", code=1).stderr
    assert repo.json("commit", "-m", "Start")["commit"] == repo.git("rev-parse", "HEAD")
