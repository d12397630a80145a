"""Snapshots of work, and `run --resume`."""

import shutil
import signal
from pathlib import Path

import pytest

from gitstate.actions.workspace import Workspace
from tests.overnight.scripts import (
    DETACH_A_CHILD,
    HANG,
    SESSION,
    UNTIL_RELEASED,
    attempts,
    emit,
    output,
    result,
    snapshotted,
    strays,
)
from tests.support.repo import APPROVE, WRITE_A_FILE, in_slots, queue, wait_until

EDIT = 'pwd > "$SCRATCH/worktree"; echo edited >> README.md; mkdir new; echo half > new/half.txt'
HANG_ONCE = f'test -e "$SCRATCH/hanging" || {{ {HANG}; }}'


def worktree(repo):
    return Path((repo.scratch / "worktree").read_text().strip())


def edit_is_saved(repo):
    """All of EDIT. A snapshot that was taken in the middle of it may have any part."""
    snapshot = repo.git("for-each-ref", "--format=%(objectname)", "refs/grind-private/work")
    files = (f"{snapshot}:{name}" for name in ("README.md", "new/half.txt"))
    return snapshot and repo.git("show", *files, code=None) == "A project.\nedited\nhalf"


def kill(runner):
    runner.kill()
    runner.wait()


def test_edits_are_snapshotted_during_a_session_and_the_agents_index_is_left_alone(repo, start):
    repo.commit({"TASKS.md": queue("a"), "old.txt": "old\n"})
    work = f'git rm -q old.txt; {EDIT}; git status --short > "$SCRATCH/before"; {HANG}'
    start("--snapshot-interval=0.1", *repo.agent(work))

    wait_until(lambda: snapshotted(repo) == {"README.md", "TASKS.md", "new/half.txt"})

    now = repo.call("git", "status", "--short", cwd=worktree(repo)).stdout
    assert now == (repo.scratch / "before").read_text()


@pytest.mark.parametrize("phase", ["setup", "implement", "commit", "verify", "fix", "review", "landing"])
def test_sigkill_in_each_phase_with_the_worktree_deleted_too(repo, home, start, phase):
    repo.commit({"TASKS.md": queue("a")})

    def at(name):
        return f"SCRATCH='{repo.scratch}'; {HANG_ONCE}" if name == phase else ":"

    hook = repo.path / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\n{at('commit')}\n")
    hook.chmod(0o755)
    work = f"""
        if [ $GRIND_ROLE = fix ]; then touch fixed; {at("fix")}
        elif [ {SESSION} = 1 ]; then {EDIT}; {at("implement")}; fi
    """
    # A commit on the target during the review makes landing verify again.
    move = 'touch "$CHECKOUT/moved"; git -C "$CHECKOUT" add moved; git -C "$CHECKOUT" commit -qnm Move'
    review = f"{at('review')}; {move if phase == 'landing' else ':'}; {APPROVE}"
    verify = f"{at('verify')}; if test -e moved; then {at('landing')}; fi; test -e fixed || ! test -e new"
    flags = "--snapshot-interval=0.1", f"--setup={at('setup')}", f"--verify-command={verify}"
    runner = start(*flags, *repo.agent(work, review))
    wait_until(lambda: phase == "setup" or edit_is_saved(repo))
    wait_until(lambda: phase != "fix" or "fixed" in snapshotted(repo))
    kill(runner)
    [slot] = in_slots(home, "0/work")
    shutil.rmtree(slot)

    repo.grind("run", "--resume")

    assert (repo.landed(), attempts(repo, "a"), strays()) == (["a"], 0, [])
    assert (repo.read("README.md"), repo.read("new/half.txt")) == ("A project.\nedited\n", "half\n")
    assert repo.git("for-each-ref", "refs/grind/locks", "refs/grind-private/work", "refs/grind/runs") == ""
    assert ("was interrupted" in repo.prompt("a", "implement")) == (phase in ("implement", "commit"))


@pytest.mark.parametrize("has_merged", [False, True])
def test_sigkill_around_the_fast_forward_leaves_the_users_queue_file_right(repo, install, has_merged):
    mine, found = "- [ ] Mine (@me)\n", "- [ ] Found (@you)\n"
    repo.commit({"TASKS.md": queue("a")})
    repo.write({"TASKS.md": queue("a") + mine})
    git = shutil.which("git")
    merge = f'{git} "$@"' if has_merged else ":"
    script = f'case "$*" in *--ff-only*) {merge}; kill -9 $PPID; exit;; esac; exec {git} "$@"'
    wrapper = install("git", script)
    work = f"{WRITE_A_FILE}; printf %s '{found}' >> TASKS.md"
    repo.call("git-grind", "run", "--follow-ups=run", *repo.agent(work), code=-9)
    wrapper.unlink()

    repo.run("--land=none")

    entries = {line + "\n" for line in repo.read("TASKS.md").splitlines() if line.startswith("- [ ]")}
    assert entries == {mine, found if has_merged else "- [ ] Do a\n"}
    assert repo.git("diff", "--cached") == ""


def test_the_next_run_ends_the_children_of_a_killed_one_even_with_its_slot_deleted(repo, start):
    repo.commit({"TASKS.md": queue("a")})
    kill(start("--sandbox=off", *repo.agent(f"{EDIT}; {DETACH_A_CHILD}{HANG}")))
    shutil.rmtree(worktree(repo).parent)
    wait_until(lambda: ["sleep", "601"] in strays())

    repo.run()

    assert (repo.landed(), strays()) == (["a"], [])


def test_a_live_run_takes_over_from_a_killed_one(repo, start):
    repo.commit({"TASKS.md": queue("a")})
    flags = "--no-review", *repo.agent(f"if [ {SESSION} = 1 ]; then {EDIT}; {HANG}; fi; {WRITE_A_FILE}")
    first = start(*flags)
    start("--watch", *flags, until=lambda: "waiting for one" in output(repo))

    kill(first)

    wait_until(repo.landed)
    assert (repo.git("ls-files", "new"), strays()) == ("new/half.txt", [])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_resume_restores_the_settings_deadline_and_counters(repo, claude, start, status, monkeypatch, number):
    repo.commit({"TASKS.md": queue(*"abcd")})
    claude(f"[ $GRIND_TASK = a ] || {HANG_ONCE}; {WRITE_A_FILE}; {result(1)}; exit")
    monkeypatch.setenv("TG_SESSION_GRACE", "0")
    runner = start("2", "--no-review", "--budget=3", "--model=opus", "--prompt=Mind the gap.")
    runner.send_signal(number)
    runner.wait(60)
    monkeypatch.setenv("TG_MODEL", "another")
    monkeypatch.setenv("TG_SKILL", "another")

    summary = repo.json("run", "--resume")

    assert (summary["reason"], summary["landed_earlier"], repo.landed()) == ("budget_spent", 1, list("abc"))
    assert (summary["usage"]["cost_usd"], summary["sessions"]) == (3, 3 if number == signal.SIGKILL else 4)
    assert "Mind the gap." in repo.prompt("c", "implement")
    assert (status()["model"], status()["skill"], status()["remaining_minutes"] < 120) == ("opus", "", True)


def test_what_a_killed_session_had_spent_counts_after_a_resume(repo, install, start):
    repo.commit({"TASKS.md": queue("a")})
    step = emit({"type": "step_finish", "part": {"cost": 2}})
    ready = 'until test -e "$SCRATCH/released"; do sleep 0.02; done'
    install("opencode", f'touch "$SCRATCH/hanging"; {ready}; {step}; sleep 600')
    runner = start("--budget=3", "--snapshot-interval=0.001")
    before = repo.git("for-each-ref", "refs/grind/runs")
    (repo.scratch / "released").touch()
    wait_until(lambda: repo.git("for-each-ref", "refs/grind/runs") != before)
    kill(runner)

    summary = repo.json("run", "--resume")

    assert (summary["reason"], summary["usage"]["cost_usd"]) == ("budget_spent", 4)


def test_resume_refuses_what_contradicts_the_run_and_takes_what_agrees(repo, start):
    repo.commit({"TASKS.md": queue("a", "b")})
    runner = start("a", "--no-review", "--model=opus", *repo.agent(f"{HANG_ONCE}; {WRITE_A_FILE}"))
    assert "no interrupted run" in repo.grind("run", "--resume", code=1).stderr
    kill(runner)

    for argument in "--model=haiku", "--review", "--land=none", "3", "b":
        assert "interrupted run" in repo.grind("run", "--resume", argument, code=1).stderr
    repo.grind("run", "--resume", "--model=opus", "--max-session=60m", f"--log={repo.scratch}/new.log")

    assert (repo.landed(), (repo.scratch / "new.log").exists()) == (["a"], True)
    assert "no interrupted run" in repo.grind("run", "--resume", code=1).stderr


def test_a_runs_commands_and_permissions_are_in_no_object(repo, start):
    repo.commit({"TASKS.md": queue("a")})
    flags = "--dangerously-skip-permissions", "--notify-command=true private", "--model=opus"
    start(*flags, *repo.agent(UNTIL_RELEASED))

    with Workspace(repo.path) as workspace:
        id = repo.git("for-each-ref", "--format=%(objectname)", "refs/grind/runs")
        settings = workspace.store.objects.read(id).payload["run"]["settings"]

    assert {name: value for name, value in settings.items() if value} == {"model": "opus", "target": "main"}
