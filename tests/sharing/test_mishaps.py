"""State that was left unpushed, and fetched commits that git itself calls malformed."""

import os

from tests.actions.calls import create
from tests.support.tools import from_npm


def advice(machine):
    result = machine.grind("status")
    said = " ".join((result.stdout + result.stderr).split())
    return [command for command in ("git grind sync", "git grind hooks install") if command in said]


def test_status_names_the_state_that_a_push_left_behind_once_husky_had_replaced_our_hooks(
    make_hub, monkeypatch
):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{from_npm('husky@9.1.7')}")
    hub = make_hub()
    machine = hub.machine("m")
    machine.call("husky")
    machine.grind("hooks", "install")
    assert advice(machine) == []

    machine.call("husky")  # As every `npm install` does.
    create(machine)
    machine.commit({"code.txt": "x\n"})
    machine.git("push", "-q")

    assert (hub.refs("refs/grind"), advice(machine)) == ([], ["git grind sync", "git grind hooks install"])
    machine.grind("sync")
    assert hub.refs("refs/grind/log") and advice(machine) == ["git grind hooks install"]
    machine.grind("hooks", "install")
    assert advice(machine) == []


def test_our_log_can_be_pushed_to_a_remote_that_checks_objects_after_a_malformed_commit_was_fetched(make_hub):
    hub = make_hub()
    machine = hub.machine("m")
    id = create(machine)
    machine.grind("sync")
    tip = hub.git("rev-parse", "--glob=refs/grind/log")
    tree = hub.git("rev-parse", f"{tip}^{{tree}}")
    raw = f"tree {tree}\nparent {tip}\nauthor no address\ncommitter no address\n\nmalformed\n"
    malformed = hub.git("hash-object", "-tcommit", "-w", "--literally", "--stdin", input=raw)
    hub.git("update-ref", "refs/grind/log/other", malformed)
    assert malformed[:12] in machine.grind("sync").stderr
    machine.grind("edit", id, "--title=Still here")

    # A remote checks only the objects that it lacks.
    hub.git("update-ref", "-d", "refs/grind/log/other")
    hub.git("prune", "--expire=now")
    assert "missingEmail" in machine.call("git", "push", "origin", f"{malformed}:refs/x/y", code=1).stderr
    machine.grind("sync")

    assert [task["task"]["title"] for task in hub.machine("fresh").listing()["tasks"]] == ["Still here"]
    hub.git("fsck", "--strict")
