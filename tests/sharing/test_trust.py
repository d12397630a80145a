"""Everything is shown, and nothing from an unknown key is acted on."""

import os
import pty
import sqlite3
from contextlib import closing

import pytest

from tests.actions.calls import create
from tests.support.repo import queue

pytestmark = pytest.mark.slow


@pytest.fixture
def strangers(make_hub):
    hub = make_hub(queue("a"))
    return hub.machine("ours"), hub.machine("theirs")


def sync(*machines):
    for machine in machines:
        machine.grind("sync")


def test_an_unknown_keys_task_is_shown_and_not_run_until_it_is_trusted(strangers):
    ours, theirs = strangers
    id, key = create(theirs, "--ready", title="Their task"), theirs.key()["fingerprint"]
    sync(theirs, ours)

    summary = ours.run()

    assert ours.landed() == ["a"] and ours.json("get", id)["task"]["title"] == "Their task"
    assert f"git grind trust add {key}" in summary["waiting"][0]["reason"]
    listed = {x["fingerprint"]: (x["trusted"], x["own"]) for x in ours.json("trust", "list")["keys"]}
    assert listed == {key: (False, False), ours.key()["fingerprint"]: (True, True)}
    ours.grind("trust", "add", key)
    ours.run()
    assert ours.landed() == ["a", id]


def test_an_unknown_keys_edit_and_approval_are_pending_until_it_is_trusted(strangers):
    ours, theirs = strangers
    id, key = create(ours, "--ready"), theirs.key()["fingerprint"]
    ours.run("--land=push", id, env={"TG_HUMAN_REVIEW": "true"})
    theirs.grind("trust", "add", ours.key()["fingerprint"])
    sync(theirs)
    theirs.grind("edit", id, "--priority=P0")
    theirs.grind("approve", id)
    sync(theirs, ours)

    def view():
        shown = ours.json("get", id)
        pending = [event["kind"] for event in shown["task"]["history"] if event["status"] == "pending"]
        return shown["state"], shown["task"]["priority"], pending

    before = view()
    assert before == ("human_review", None, ["edited", "reviewed"])
    ours.grind("trust", "add", key)
    assert view() == ("merge", "P0", [])
    ours.grind("trust", "remove", key)
    assert view() == before


def test_an_unknown_key_cannot_delete_our_task_or_enter_our_log(strangers):
    ours, theirs = strangers
    id = create(ours)
    theirs.grind("trust", "add", ours.key()["fingerprint"])
    sync(ours, theirs)
    theirs.grind("delete", id)
    sync(theirs, ours)

    ours.grind("edit", id, "--title=Still here")
    sync(ours)

    assert ours.json("get", id)["task"]["title"] == "Still here"
    assert "deleted" not in ours.git("log", "--format=%s", "--glob=refs/grind/log")


def test_an_unknown_keys_saved_work_is_not_taken_up(strangers):
    ours, theirs = strangers
    id = create(ours, "--ready")
    theirs.grind("trust", "add", ours.key()["fingerprint"])
    sync(ours, theirs)
    theirs.run("--land=push", "--max-attempts=1", id, work="echo x > planted.txt; false", code=3)

    ours.run("--land=push", id)

    assert ours.landed() == [id] and not (ours.path / "planted.txt").exists()


def test_a_key_can_be_trusted_before_it_has_signed_anything(strangers):
    ours, theirs = strangers
    ours.grind("trust", "add", theirs.key()["allowed_signers_line"])
    theirs.grind("trust", "add", ours.key()["fingerprint"])
    ids = [create(machine, "--ready") for machine in strangers]

    sync(ours, theirs, ours)

    assert [machine.json("get", id)["task"]["hold"] for machine in strangers for id in ids] == [None] * 4


def test_trust_refuses_what_it_cannot_do(make_hub):
    first, second = make_hub(queue("a")).team(2)
    own, other = first.key()["fingerprint"], second.key()["fingerprint"]

    assert "whole fingerprint" in first.grind("trust", "add", other[:20], code=1).stderr
    assert "own key" in first.grind("trust", "remove", own, code=1).stderr
    assert ".grind/allowed_signers" in first.grind("trust", "remove", other, code=1).stderr
    trust = f"git -C '{first.path}' grind trust add SHA256:{'A' * 43}"
    first.run("--sandbox=off", work=f'{trust} 2> "$SCRATCH/said"; touch a.txt')
    assert "only a person" in (first.scratch / "said").read_text()


@pytest.mark.parametrize(("answer", "is_trusted"), [(b"y\n", True), (b"\n", False)])
def test_on_a_terminal_init_offers_to_trust_each_new_key(make_hub, answer, is_trusted):
    hub = make_hub()
    first, second = hub.machine("first"), hub.machine("second", joins=False)
    id = create(first, "--ready")
    sync(first)

    keyboard, terminal = pty.openpty()
    with open(keyboard, "r+b", buffering=0) as screen, open(terminal, "rb"):
        init = second.start("init", "--remote=origin", stdin=terminal, stderr=terminal)
        shown = b""
        while b"[y/N]" not in shown:
            shown += screen.read(4096)
        screen.write(answer)
        second.finish(init)

    assert f"Test <test@example.com> on {os.uname().nodename}" in shown.decode()
    assert first.key()["fingerprint"] in shown.decode()
    assert (second.json("get", id)["task"]["hold"] is None) == is_trusted


def test_machines_with_the_same_key_file_trust_each_other(strangers, tmp_path):
    ours, theirs = strangers
    ours.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "fleet")
    ours.git("config", "grind.keyFile", str(tmp_path / "fleet"))
    theirs.variables["TG_KEY_FILE"] = str(tmp_path / "fleet")
    id = create(theirs, "--ready")
    sync(theirs)

    ours.run()

    assert sorted(ours.landed()) == sorted(["a", id])
    assert ours.key()["fingerprint"] in ours.call("ssh-keygen", "-lf", tmp_path / "fleet.pub").stdout


def test_fsck_repairs_the_index_notes_and_locks(repo):
    repo.commit({"TASKS.md": queue("a")})
    repo.run()
    create(repo)
    assert repo.json("fsck")["repaired"] == []
    before, note = repo.json("list", "--all"), repo.git("notes", "--ref=grind", "show")
    repo.git("update-ref", "-d", "refs/notes/grind")
    repo.git("update-ref", "refs/grind/locks/task/dead", "HEAD")
    index = min((repo.path / ".git/grind").glob("index*"))
    with closing(sqlite3.connect(index)) as database, database:
        database.execute("DELETE FROM tasks WHERE open")

    report = repo.json("fsck")

    assert report["ok"] and len(report["repaired"]) == 3
    assert (repo.json("list", "--all"), repo.git("notes", "--ref=grind", "show")) == (before, note)
    assert repo.git("for-each-ref", "refs/grind/locks") == ""


def test_fsck_finds_a_commit_that_was_changed_after_it_was_signed(repo):
    create(repo)
    signed = repo.call("git", "cat-file", "commit", repo.git("rev-parse", "--glob=refs/grind/log")).stdout
    forged = repo.git("hash-object", "-tcommit", "-w", "--stdin", input=signed.replace("created", "changed"))
    repo.git("update-ref", "refs/grind-remote/origin/log/other", forged)

    assert repo.json("fsck", code=1)["problems"] == [f"log commit {forged} has no good signature"]
