"""Credentials that no name gives away: in a URL, in a huge ignored folder, or in saved work."""

import os
import re

from gitstate.actions.workspace import Workspace
from gitstate.runner.configuring import read_config
from gitstate.sandbox import ignored_folders
from gitstate.sandbox.policy import Access
from tests.support.repo import Repo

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
