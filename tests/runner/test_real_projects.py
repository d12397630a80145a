"""Projects with real toolchains and no settings."""

import json
import os
import shutil
import sys

import pytest

from tests.support.projects import pyproject
from tests.support.repo import WRITE_A_FILE, queue
from tests.support.tools import from_npm

TEST = """\
import unittest
import answer

class Answer(unittest.TestCase):
    def test_value(self):
        self.assertEqual(answer.VALUE, 42)
"""


@pytest.mark.slow
def test_an_editable_install_in_the_active_virtualenv_does_not_hide_a_break(repo, tmp_path, monkeypatch):
    files = {"pyproject.toml": pyproject(), "src/answer/__init__.py": "VALUE = 42\n", "tests/test_a.py": TEST}
    repo.commit({"TASKS.md": queue("bad", "good"), **files})
    virtualenv = tmp_path / "virtualenv"
    repo.call(sys.executable, "-m", "venv", "--without-pip", virtualenv)
    repo.call(sys.executable, "-m", "pip", "--python", virtualenv / "bin/python", "install", "-qe", ".")
    monkeypatch.setenv("VIRTUAL_ENV", str(virtualenv))
    monkeypatch.setenv("PATH", str(virtualenv / "bin"), prepend=os.pathsep)

    def contents():
        return {path: path.read_bytes() for path in virtualenv.rglob("*") if path.is_file()}

    before = contents()
    work = f'{WRITE_A_FILE}; [ "$GRIND_TASK" = good ] || echo "VALUE = 4100" > src/answer/__init__.py'

    repo.run("--max-fix-attempts=0", work=work, code=3)

    assert "4100 != 42" in repo.json("get", "bad")["task"]["verification"]["output"]
    assert repo.landed() == ["good"]
    assert contents() == before


@pytest.mark.slow
@pytest.mark.parametrize(("manager", "mechanism"), [("npm", "landlock"), ("pnpm", "bubblewrap")])
def test_a_node_project_with_husky_and_commitlint_needs_no_settings(repo, monkeypatch, manager, mechanism):
    pnpm = from_npm("pnpm@10.18.0")
    if manager == "pnpm":
        monkeypatch.setenv("PATH", str(pnpm), prepend=os.pathsep)
    package = {
        "name": "sample",
        "scripts": {"prepare": "husky", "test": "node -e \"require('ms')\""},
        "devDependencies": {
            "ms": "2.1.3",
            "husky": "9.1.7",
            "@commitlint/cli": "19.8.1",
            "@commitlint/config-conventional": "19.8.1",
        },
        "commitlint": {"extends": ["@commitlint/config-conventional"]},
    }
    repo.write(
        {
            "package.json": json.dumps(package),
            ".gitignore": "node_modules\n",
            ".husky/pre-commit": "echo pre-commit > hook && git add hook\n",
            ".husky/commit-msg": 'commitlint --edit "$1" && printf "\\nLinted.\\n" >> "$1"\n',
            "TASKS.md": "- [ ] Add The First File.\n",
        }
    )
    lock_only = {"npm": ("--package-lock-only", "--no-audit"), "pnpm": ("--lockfile-only",)}
    repo.call(manager, "install", "--ignore-scripts", *lock_only[manager])
    shutil.rmtree(repo.path / "node_modules", ignore_errors=True)
    repo.git("add", ".")
    repo.git("commit", "-qm", "chore: set up")

    monkeypatch.delenv("TG_ALLOW_WRITE")
    summary = repo.json("run", f"--sandbox={mechanism}", "--no-review", f"--agent-command={WRITE_A_FILE}")

    assert (len(summary["landed"]), summary["sessions"]) == (1, 1)
    assert (repo.read("hook"), "Linted." in repo.git("log", "-1")) == ("pre-commit\n", True)
    assert repo.git("log", "-1", "--format=%s") == "chore: add the first file"
    assert f"passed ({manager} " in repo.git("notes", "--ref=grind", "show")
    assert repo.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.slow
@pytest.mark.parametrize("top", [{}, {"Makefile": "test:\n\tcd api && python -m unittest discover tests\n"}])
def test_a_project_in_a_subfolder_needs_no_settings(repo, top):
    files = {"pyproject.toml": pyproject(), "src/answer/__init__.py": "VALUE = 42\n", "tests/test_a.py": TEST}
    repo.commit(
        {"TASKS.md": queue("bad", "good"), **top, **{f"api/{name}": text for name, text in files.items()}}
    )
    work = f'{WRITE_A_FILE}; [ "$GRIND_TASK" = good ] || echo "VALUE = 4100" > api/src/answer/__init__.py'

    repo.run("--max-fix-attempts=0", work=work, code=3)

    assert "4100 != 42" in repo.json("get", "bad")["task"]["verification"]["output"]
    assert repo.git("show", "--name-only", "--format=").split() == ["TASKS.md", "good.txt"]


@pytest.mark.parametrize("folder", ["own-hooks", "$(git rev-parse --git-path hooks)"])
def test_a_hook_that_setup_installs_applies_to_every_task_and_stays_in_the_slot(repo, folder):
    hook = "#!/bin/sh\necho ran >> log; git add log\n"
    repo.commit({"TASKS.md": queue("a", "b"), "hook": hook, ".gitignore": "own-hooks\n"})
    setup = f"mkdir -p {folder} && cp hook {folder}/pre-commit && chmod +x {folder}/pre-commit"
    if folder == "own-hooks":
        setup += " && git config core.hooksPath own-hooks"

    repo.run(f"--setup={setup}")

    assert repo.read("log") == "ran\nran\n"
    assert "hookspath" not in repo.git("config", "--list")
    assert not (repo.path / ".git/hooks/pre-commit").exists()
