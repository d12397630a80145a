"""Conflicts in lock files, with real package managers and dependencies that lie in the repository."""

import json
import os

import pytest

from gitstate.toolchains.lock_files import keeps_versions
from tests.support.repo import APPROVE, queue
from tests.support.tools import from_conda


def uv_project(monkeypatch):
    """Each task adds a dependency in a table of its own, so that only the lock file conflicts."""
    monkeypatch.setenv("PATH", str(from_conda("uv=0.12.21")), prepend=os.pathsep)
    monkeypatch.setenv("UV_OFFLINE", "1")
    project = '[project]\nname = "{}"\nversion = "1.0"\nrequires-python = ">=3.9"\n'
    sources = "".join(f'lib{id} = {{ path = "lib{id}" }}\n' for id in "ab")
    groups = "[dependency-groups]\na = []\n# One.\n# Two.\nb = []\n"
    files = {f"app/lib{id}/pyproject.toml": project.format(f"lib{id}") for id in "ab"}
    files["app/pyproject.toml"] = f"{project.format('app')}{groups}[tool.uv.sources]\n{sources}"
    add = 'sed -i.old "s/^$GRIND_TASK = ../$GRIND_TASK = [\\"lib$GRIND_TASK\\"]/" pyproject.toml; rm *.old'
    return files, "app/uv.lock", add, "uv lock -q", "uv lock --check"


def npm_project(monkeypatch):
    monkeypatch.setenv("npm_config_offline", "true")
    monkeypatch.setenv("npm_config_update_notifier", "false")
    package = {"name": "app", "a": {}, "private": True, "license": "MIT", "b": {}}
    files = {f"app/lib{id}/package.json": json.dumps({"name": f"lib{id}", "version": "1.0.0"}) for id in "ab"}
    text = json.dumps(package, indent=2).replace('"a"', '"dependencies"').replace('"b"', '"devDependencies"')
    files["app/package.json"] = f"{text}\n"
    field = "$([ $GRIND_TASK = a ] && echo dependencies || echo devDependencies)"
    entry = '\\"lib$GRIND_TASK\\": \\"file:lib$GRIND_TASK\\"'
    add = f'sed -i.old "/{field}/s|{{}}|{{{entry}}}|" package.json; rm *.old'
    return (
        files,
        "app/package-lock.json",
        add,
        "npm install --package-lock-only --no-audit",
        "npm ci --no-audit",
    )


def prepare(repo, files, lock, add, relock, check):
    """Two finished tasks, which both began on the same commit."""
    repo.write(files)
    repo.call("sh", "-c", f"cd app && {relock}")
    repo.commit(files | {lock: repo.read(lock), "TASKS.md": queue("a", "b"), ".gitignore": "node_modules\n"})
    flags = "--setup=true", f"--verify-command=cd app && {check}"
    repo.run("--land=none", *flags, work=f"cd app && {add} && {relock} >&2", review=APPROVE)
    return flags


@pytest.mark.parametrize("project", [uv_project, npm_project])
def test_the_package_manager_settles_it_and_no_session_is_held(repo, monkeypatch, project):
    files, lock, *commands = project(monkeypatch)
    flags = prepare(repo, files, lock, *commands)

    result = repo.grind("run", *flags, *repo.agent("false", "false"))

    assert f"b: updating {lock}" in result.stderr and "b: verifying" in result.stderr
    assert (repo.landed(), len(repo.sessions())) == (["a", "b"], 4)
    assert "liba" in repo.read(lock) and "libb" in repo.read(lock)


def test_without_the_package_manager_a_session_settles_it(repo):
    repo.commit({"TASKS.md": queue("a", "b"), "Cargo.lock": "old\n"})
    work = "echo $GRIND_TASK $GRIND_ROLE > Cargo.lock"
    repo.run("--land=none", work=work)

    result = repo.grind("run", "--no-review", *repo.agent(work))

    assert "a session has to settle Cargo.lock" in result.stderr
    assert (repo.landed(), repo.read("Cargo.lock")) == (["a", "b"], "b resolve\n")
    assert "Cargo.lock" in repo.prompt("b", "resolve")


def test_a_lock_file_that_loses_or_changes_a_version_will_not_do():
    base, ours, theirs = b"x 1.0\ny 1.0\n", b"x 1.0\ny 1.0\nz 3.0\n", b"x 1.0\ny 2.0\n"
    assert keeps_versions(base, ours, theirs, b"x 1.0\ny 2.0\nz 3.0\n")
    for merged in ours, theirs, b"x 1.1\ny 2.0\nz 3.0\n":
        assert not keeps_versions(base, ours, theirs, merged)
