"""Parts of a change that its check or its reviewer would otherwise not see."""

import json

from gitstate import toolchains
from gitstate.agents.backend import Failure, Outcome
from gitstate.model.usage import Usage
from gitstate.runner.oversight.daily_budget import DailyBudget, chargeable
from tests.runner.test_private_git import by_task
from tests.support.repo import APPROVE, queue


def test_a_change_to_a_project_that_the_tops_tests_leave_out_is_checked_by_its_own(repo):
    files = {
        "pyproject.toml": "",
        "test_top.py": "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n",
        "tool/Makefile": "test:\n\ttest ! -e broken\n",
        "old/Makefile": "test:\n\tfalse\n",
    }
    scripts = {"bad": "touch tool/broken", "good": "touch tool/fine", "innocent": "touch old/new"}
    repo.commit({"TASKS.md": queue(*scripts), **files})
    setup = "--setup=mkdir -p .venv/bin; printf '#!/bin/sh\\n' > .venv/bin/python; chmod +x .venv/bin/python"

    repo.run(setup, "--max-fix-attempts=0", work=by_task(scripts), code=3)

    assert repo.landed() == ["good", "innocent"]
    assert "The tests of tool/ fail" in str(repo.json("get", "bad"))
    assert "the change to old/ is unverified" in repo.git("notes", "--ref=grind", "show")


def test_a_batch_runs_the_tests_of_every_tasks_project(repo):
    scripts = {"one": "touch tool/one", "two": "touch tool/two", "unrelated": "touch other"}
    files = {
        "pyproject.toml": "",
        "test_top.py": "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n",
        "tool/Makefile": "test:\n\ttest ! -e one -o ! -e two\n",
    }
    repo.commit({"TASKS.md": queue(*scripts), **files})
    setup = "mkdir -p .venv/bin; printf '#!/bin/sh\\n' > .venv/bin/python; chmod +x .venv/bin/python"
    repo.git("config", "grind.setup", setup)
    repo.run("--land=none", work=by_task(scripts), code=None)

    repo.grind("merge", "--all", code=None)

    assert sorted(repo.landed()) == ["one", "unrelated"]


def test_a_workspaces_member_and_an_example_get_no_check_of_their_own(repo):
    package = {"scripts": {"test": "node --test"}}
    repo.write({f"{x}package.json": json.dumps(package) for x in ("", "apps/web/", "examples/one/")})

    def folders():
        changed = ["apps/web/src/a.js", "examples/one/a.js"]
        return [x.folder for x in toolchains.detect_part_checks(toolchains.Folder(repo.path), changed, "")]

    assert folders() == ["apps/web"]
    repo.write({"package.json": json.dumps(package | {"workspaces": ["apps/*"]})})
    assert folders() == []


def test_the_reviewer_is_told_when_new_tests_come_with_more_skips(repo):
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    check = '--verify-command=echo "1 passed, $(cat test_*.py | grep -c KEY) skipped in 0.1s"'
    work = "case $GRIND_TASK in b) x=pass;; *) x='need(KEY)';; esac; "
    work += 'printf "def test_$GRIND_TASK():\\n    $x\\n" > test_$GRIND_TASK.py'

    repo.run(check, "--setup=true", work=work, review=APPROVE)

    assert "The check skipped 1 test(s)." in repo.prompt("a", "review")
    assert "The check skipped" not in repo.prompt("b", "review")
    assert "skipped 2 test(s), 1 more than without the change" in repo.prompt("c", "review")


def test_sessions_that_report_no_usage_use_up_the_default_budget_by_their_time(tmp_path):
    budget = DailyBudget(tmp_path, applies=True)

    def is_spent_after(hours, usage=None, failure=None):
        outcome = Outcome("", usage or Usage(), "", hours * 3600, failure, "", None)
        budget.charge(budget.begin()[0], chargeable(outcome), is_over=True)
        return budget.spent_until() is not None

    assert not is_spent_after(20, usage=Usage(input_tokens=1))
    assert not is_spent_after(20, failure=Failure.network)
    assert not is_spent_after(9)
    assert is_spent_after(1, failure=Failure.timeout)
