"""What could slip past the sandbox: in a URL, an ignored folder, saved work, a hook or a transcript."""

import os
import re

from gitstate.actions.lookup import find
from gitstate.actions.settle import refresh
from gitstate.actions.workspace import Workspace
from gitstate.runner.configuring import read_config
from gitstate.sandbox import ignored_folders
from gitstate.sandbox.policy import Access
from gitstate.views.board_output import latest_output
from tests.support.repo import Repo, queue
from tests.toolchains.projects import write

REMOTE = {
    "DATABASE_URL": "postgres://me:s3cret@db.example.com:5432/shop",
    "CACHE": "redis://:s3@cret@cache.example.com",
    "REPLICAS": "mongodb://me:s3cret@localhost:1,db.example.com:2/shop",
    "JDBC": "jdbc:postgresql://db.example.com/shop?user=me&password=s3cret",
}
HARMLESS = {
    "TEST_DATABASE_URL": "postgres://me:pw@localhost:5432/shop",
    "QUEUE": "amqp://me:pw@[::1]:5672 postgres://me:pw@/shop",
    "ORIGIN": "ssh://git@example.com:22/a@b",
    "npm_config_https_proxy": "http://me:pw@proxy.example.com",
}


def test_a_password_for_another_machine_is_withheld(repo, tmp_path, monkeypatch):
    address = "https://me:s3cret@example.com"
    special = dict.fromkeys(("PIP_FIND_LINKS", "PIP_INDEX_URL", "OPENAI_BASE_URL", "GRANTED"), address)
    for name, value in (REMOTE | HARMLESS | special).items():
        monkeypatch.setenv(name, value)
    repo.commit({"tests/test_a.py": 'os.environ["DATABASE_URL"], os.environ["TEST_DATABASE_URL"]'})
    repo.git("config", "grind.allowEnv", "GRANTED")

    with Workspace(repo.path, {"verify_command": "make test"}) as workspace:
        config = read_config(workspace)
        accesses = Access(), Access(variables=re.compile("KEY")), Access(is_setup=True)
        given = [config.sandbox.environment(os.environ, access, tmp_path) for access in accesses]
        needs = config.sandbox.needs(config.start, config.verify_command)
        advice = config.sandbox.advice("KeyError: CACHE")

    assert [{name for name, value in environ.items() if "cret" in value} for environ in given] == [
        {"GRANTED"},
        {"GRANTED", "OPENAI_BASE_URL"},
        {"GRANTED", "PIP_FIND_LINKS", "PIP_INDEX_URL"},
    ]
    assert all(HARMLESS.items() <= environ.items() for environ in given)
    assert [need.name for need in needs] == ["DATABASE_URL"]
    assert "grind.allowEnv CACHE" in advice


def test_an_ignored_folder_that_is_too_much_to_search_is_hidden_whole(repo, monkeypatch):
    monkeypatch.delenv("TG_ALLOW_WRITE")
    monkeypatch.setattr(ignored_folders, "_MOST_ENTRIES", 700)
    monkeypatch.setenv("PATH", str(repo.path / "tools/bin"), prepend=os.pathsep)
    repo.commit({".gitignore": "wide/\nhuge/\nkeys/\ntools/\n"})
    repo.write({f"wide/a/{n}.txt": "" for n in range(600)} | {"wide/a/.env": "", "tools/.env": ""})
    repo.write({f"{folder}/{n}.txt": "" for n in range(700) for folder in ("huge", "tools/bin")})
    repo.write({f"keys/{n}.env": "" for n in range(101)})

    with Workspace(repo.path) as workspace:
        hidden = read_config(workspace).sandbox.confinement().policy.hidden

    inside = {str(path.relative_to(repo.path)) for path in hidden if path.is_relative_to(repo.path)}
    assert inside == {"wide/a/.env", "huge", "keys", "tools/.env"}


def test_the_hook_refuses_to_push_saved_work(repo, tmp_path):
    repo.commit({"a.txt": "a"})
    repo.grind("hooks", "install")
    repo.git("init", "-q", "--bare", tmp_path / "backup")
    backup, saved = Repo(tmp_path / "backup"), "refs/grind-private/work/a"
    repo.git("update-ref", saved, "HEAD")

    assert "git bundle create" in repo.call("git", "push", "--mirror", backup.path, code=1).stderr
    assert backup.git("for-each-ref") == ""

    repo.git("push", "--all", backup.path)
    repo.git("push", "--mirror", "--no-verify", backup.path)
    repo.git("push", backup.path, f":{saved}")
    assert backup.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_run_stops_once_a_session_has_changed_its_hooks(repo, home):
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    codex = """#!/bin/sh
        [ "$1" = exec ] || exit 1
        echo ran >> ~/.codex/sessions
        if grep -q model ~/.codex/config.toml; then echo '{"hooks": {"Stop": []}}' > ~/.codex/hooks.json; fi
        echo 'model = "a"' > ~/.codex/config.toml
        echo done >> a.txt; echo '{"type": "turn.completed"}'
    """
    write(home, {"bin/codex": codex, ".codex/hooks.json": "{}", ".codex/config.toml": ""})
    (home / "bin/codex").chmod(0o755)
    env = os.environ | {"PATH": f"{home}/bin:{os.environ['PATH']}"}

    result = repo.grind("run", "--no-review", "--sandbox=landlock", env=env, code=1)

    assert "the hooks in" in result.stdout + result.stderr
    assert (home / ".codex/sessions").read_text() == "ran\n" * 2
    assert repo.landed()[0] == "a"


def test_the_board_redacts_a_credential_that_only_the_run_had(repo):
    repo.commit({"TASKS.md": queue("a")})
    env, work = os.environ | {"DEPLOY_TOKEN": "no known shape"}, "echo no $DEPLOY_TOKEN.; echo done > a.txt"
    repo.run("--allow-env=DEPLOY_TOKEN", "--no-review", work=work, env=env)

    with Workspace(repo.path) as workspace:
        refresh(workspace)
        outputs = latest_output(workspace, find(workspace, "a").task)

    assert "no [redacted]." in [step.text for output in outputs for step in output.steps]
