"""State moves through `sync` and through plain git, and survives what people do to a remote."""

import shutil

import pytest

from tests.actions.calls import create
from tests.support.remotes import write_script
from tests.support.repo import queue

pytestmark = pytest.mark.slow

ONLY_BRANCHES = 'case $1 in refs/heads/*) ;; *) echo "only branches are accepted"; exit 1;; esac'


def titles(machine):
    return sorted(task["task"]["title"] for task in machine.listing()["tasks"])


def test_nothing_leaves_the_machine_before_init(make_hub):
    hub = make_hub(queue("a"))
    machine = hub.machine("m", joins=False)

    machine.grind("init")
    machine.run()
    machine.git("push", "-q")

    assert hub.refs() == ["refs/heads/main"]
    assert "git grind init --remote" in machine.grind("sync", code=1).stderr
    assert "git remote add" in machine.grind("init", "--remote=elsewhere", code=1).stderr


def test_a_fresh_clone_has_everything_after_init(make_hub):
    hub = make_hub(queue("a"))
    (first,) = hub.team(1)
    first.run("--land=push", "--verify-command=true")
    create(first)
    first.grind("sync")

    fresh = hub.machine("fresh")

    assert fresh.listing() == first.listing()
    assert fresh.git("notes", "--ref=grind", "show") == first.git("notes", "--ref=grind", "show") != ""


def test_plain_push_and_fetch_carry_state_but_a_dry_run_does_not(make_hub):
    hub = make_hub()
    first, second = hub.team(2, hooks=True)
    create(first, title="carried")
    first.commit({"code.txt": "x\n"})

    first.git("push", "--dry-run")
    assert hub.refs("refs/grind") == []
    before = len(hub.pushes())
    first.git("push")
    second.git("fetch")

    assert titles(second) == ["carried"]
    assert len(hub.pushes()) - before == 2


def test_without_hooks_a_plain_push_of_our_refs_carries_state(make_hub):
    first, second = make_hub().team(2)
    create(first, title="carried")

    first.git("push", "origin", "refs/grind/*")
    second.git("fetch")

    assert titles(second) == ["carried"]


def test_state_that_cannot_be_pushed_does_not_fail_the_users_push(make_hub):
    hub = make_hub()
    machine = hub.machine("m", hooks=True)
    hub.hook("update", ONLY_BRANCHES)
    create(machine)
    commit = machine.commit({"code.txt": "x\n"})

    said = machine.call("git", "push").stderr

    assert hub.git("rev-parse", "main") == commit and "not pushed" in said


@pytest.mark.parametrize(
    "steps", [("fetch", "prune", "sync"), ("sync", "prune", "fetch"), ("prune", "sync", "prune")]
)
def test_clones_that_wrote_offline_end_with_the_union(make_hub, steps):
    commands = {"fetch": ["fetch"], "prune": ["fetch", "--prune"], "sync": ["grind", "sync"]}
    team = make_hub().team(2)
    for machine in team:
        create(machine, title=machine.path.name)

    for step in (*steps, "fetch"):
        for machine in team:
            machine.git(*commands[step])

    assert [titles(machine) for machine in team] == [["m0", "m1"]] * 2


def test_a_forced_notes_refspec_and_a_mirror_push_lose_nothing(make_hub):
    hub = make_hub(queue("a", "b"))
    survivor, gone = hub.team(2)
    survivor.git("config", "--add", "remote.origin.fetch", "+refs/notes/*:refs/notes/*")
    gone.run("--land=push", "a")
    survivor.run("--land=push", "b")
    create(gone, title="only fetched")
    gone.grind("sync")
    survivor.git("fetch")
    expected = survivor.listing()

    hub.machine("plain", joins=False).git("push", "--mirror")
    assert hub.refs("refs/grind", "refs/notes") == []
    survivor.grind("sync")
    survivor.git("fetch", "--prune")

    assert hub.machine("fresh").listing() == survivor.listing() == expected
    assert len(hub.git("notes", "--ref=grind", "list").splitlines()) == 2


def test_a_host_that_takes_only_branches_works_with_a_prefix(make_hub):
    hub = make_hub(queue("a", "b"))
    hub.hook("update", ONLY_BRANCHES)
    first = hub.machine("first", joins=False)
    create(first, title="shared")

    refusal = first.grind("init", "--remote=origin", code=1).stderr
    assert "only branches are accepted" in refusal
    first.git(*refusal.strip().rpartition("run: git ")[2].split())
    first.run("--land=push", "a")
    second = hub.machine("second")  # It finds the prefix for itself.
    second.grind("trust", "add", first.key()["fingerprint"])
    second.run("b")

    assert (hub.landed(), second.landed(), titles(second)) == (["a"], ["a", "b"], ["Do a", "Do b", "shared"])
    assert hub.refs("refs/heads/grind/locks") == [] and hub.refs("refs/heads/grind/notes")
    assert second.git("notes", "--ref=grind", "show", "main^")


@pytest.mark.parametrize("prefix", ["refs/heads/", "grind", "refs/heads/../x"])
def test_a_prefix_that_could_harm_other_refs_is_refused(make_hub, prefix):
    machine = make_hub().machine("m", joins=False)

    assert "prefix" in machine.grind("init", "--remote=origin", f"--remote-prefix={prefix}", code=2).stderr


def test_an_unattended_sync_never_asks_for_a_password(make_hub):
    hub = make_hub()
    hub.serve("http")
    machine, asked = hub.machine("m"), hub.scratch / "asked"
    machine.git("config", "--unset", "credential.helper")
    write_script(hub.scratch / "dialog", f"touch '{asked}'")

    said = machine.grind("sync", env={"SSH_ASKPASS": str(hub.scratch / "dialog")}, code=1).stderr

    assert "cannot fetch from origin" in said and not asked.exists()


def test_a_copy_on_another_machine_goes_on_beside_its_original(make_hub, tmp_path):
    hub = make_hub()
    original = hub.machine("original")
    create(original, title="before")
    shutil.copytree(original.path, tmp_path / "copy")
    copy = hub.adopt(tmp_path / "copy")
    create(original, title="original")
    create(copy, title="copy")

    for machine in (copy, original, copy):
        machine.grind("sync")

    assert titles(original) == titles(copy) == ["before", "copy", "original"]


def test_short_lived_clones_leave_no_logs_behind(make_hub):
    hub = make_hub()
    machine = hub.machine("m")
    for number in range(18):
        create(machine, title=f"task {number}")
        tip = machine.git("rev-parse", "--glob=refs/grind/log")
        machine.git("push", "-q", "origin", f"{tip}:refs/grind/log/gone{number}")
    create(machine, title="last")

    machine.grind("sync")

    assert len(hub.refs("refs/grind/log")) == 1
    assert len(titles(hub.machine("fresh"))) == 19


def test_malformed_state_is_reported_and_spoils_nothing_else(make_hub):
    hub = make_hub(queue("a"))
    machine = hub.machine("m")
    create(machine, title="ours")
    tree, blob = hub.git("mktree", input=""), hub.git("hash-object", "-w", "--stdin", input="junk")
    junk = hub.git("commit-tree", tree, input="junk\n\nGrind-Data: !!\n")
    huge = hub.git("commit-tree", tree, input="huge\n\n" + "x" * 9 * 2**20)
    planted = {"log/junk": junk, "log/huge": huge, "log/blob": blob, "locks/task/x": blob, "notes": junk}
    for name, id in (planted | {"work/y": tree, "runs/z": junk}).items():
        hub.git("update-ref", f"refs/grind/{name}", id)
    hub.git("update-ref", "refs/notes/grind", blob)

    warnings = machine.grind("sync").stderr
    machine.run("--land=push", "a")

    assert junk[:12] in warnings and "larger than" in warnings
    assert (hub.landed(), titles(machine)) == (["a"], ["Do a", "ours"])
    assert hub.git("notes", "--ref=grind", "show", "main")
    assert len(machine.json("fsck", code=1)["problems"]) == 6
    own_log = machine.git("for-each-ref", "--format=%(refname)", "refs/grind/log")
    assert {junk, huge}.isdisjoint(hub.git("rev-list", own_log).split())
