"""A person in one clone and a runner, or another person, in a second."""

import pytest

from tests.support.plans import part, planned
from tests.support.remotes import until
from tests.support.repo import WRITE_A_FILE, Repo, queue, wait_until

pytestmark = pytest.mark.slow

RED = queue("a") + "  - **Details**: make it red\n"
BLUE = RED.replace("red", "blue")
GATE = "  - **Tags**: human-review\n"
COLOUR = 'grep -o "make it [a-z]*" "$SCRATCH/a.implement.prompt" > a.txt'


def push(machine, files):
    machine.commit(files)
    machine.git("push", "-q")


@pytest.mark.parametrize(
    ("edited", "is_diverged", "state", "landed"),
    [
        (RED + GATE, False, "human_review", []),
        (RED + "  - **Blocked**: ask legal\n", False, "merge", []),
        (BLUE, False, "completed", ["a"]),
        (BLUE, True, "completed", ["a"]),
    ],
)
def test_an_edit_that_is_pushed_during_a_session_is_heeded(make_hub, edited, is_diverged, state, landed):
    hub = make_hub(RED)
    runner, person = hub.team(2)
    if is_diverged:
        runner.commit({"private.txt": "mine\n"})
    go = hub.scratch / "go"
    run = runner.start_run("--land=push", work=f"{until(go)}; {COLOUR}")
    wait_until(runner.sessions)

    push(person, {"TASKS.md": edited})
    go.touch()
    runner.finish(run)

    assert (runner.state("a"), hub.landed()) == (state, landed)
    assert not landed or hub.git("show", "main:a.txt") == "make it blue"


def test_a_clone_that_cannot_follow_the_remote_does_not_work_an_outdated_entry(make_hub):
    hub = make_hub(RED)
    first, second = hub.team(2)
    second.commit({"private.txt": "mine\n"})
    push(first, {"TASKS.md": BLUE})
    first.run("--land=push")

    summary = second.run("--land=push")

    assert (hub.landed(), second.sessions(), summary["remaining"]) == (["a"], [], 0)


def test_an_old_snapshot_does_not_stand_in_for_a_fix_made_in_another_clone(make_hub):
    hub = make_hub(queue("a"))
    first, second = hub.team(2)
    first.run("--land=push", "--human-review", "--verify-command=true")
    second.grind("sync")
    second.grind("approve", "a")
    Repo(second.json("workspace", "prepare", "a")["task"]["worktree"]).commit({"a.txt": "fixed\n"})
    second.grind("release", "a")
    second.grind("sync")

    summary = first.run("--land=push", "--verify-command=true")

    assert (hub.landed(), "in another clone" in summary["waiting"][0]["reason"]) == ([], True)


@pytest.mark.parametrize("branch", ["work", "main"])
def test_a_branch_of_the_same_name_in_another_clone_is_not_the_tasks(make_hub, branch):
    hub = make_hub(queue("a"))
    author, other = hub.team(2)
    author.grind("claim", "a")
    for machine, name in ((author, "a.txt"), (other, "unrelated.txt")):
        machine.git("checkout", "-qB", branch)
        machine.commit({name: "text\n"})
    change = author.json("implemented", "a", "--human-review")["task"]["change"]
    author.grind("sync")

    other.grind("sync")
    other.git("checkout", "-q", "main")
    other.git("merge", "-q", branch)

    seen = other.json("get", "a")
    assert (seen["state"], seen["task"]["change"]) == ("human_review", change)


def test_a_private_commit_under_a_branch_stays_private_after_a_rebase(make_hub):
    hub = make_hub(queue("a"))
    author, other = hub.team(2)
    author.commit({"private.txt": "mine\n"})
    author.git("checkout", "-qb", "work")
    author.commit({"a.txt": "done\n"})
    author.grind("implemented", "a")
    push(other, {"other.txt": "theirs\n"})
    author.git("checkout", "-q", "main")
    author.git("pull", "-q", "--rebase")

    author.grind("merge", "a", "--land=push")

    assert hub.git("show", "--name-only", "--format=", "main").split() == ["TASKS.md", "a.txt"]


def test_finished_slices_are_continued_in_another_clone(make_hub):
    hub = make_hub()
    first, second = hub.team(2)
    id = planned(first, part("one"), part("two"), part("three", approval={"required": True}))
    work = 'touch "$GRIND_SLICE.txt"'
    first.run("--land=push", work=work)
    second.grind("sync")
    second.grind("approve", id)

    second.run("--land=push", work=work)

    assert hub.git("show", "--name-only", "--format=", "main").split() == ["one.txt", "three.txt", "two.txt"]
    assert len(second.sessions()) == 1


@pytest.mark.parametrize("has_fetched", [False, True])
def test_a_task_reopened_before_its_landing_was_pulled_stays_open(make_hub, has_fetched):
    hub = make_hub(queue("a"))
    first, second = hub.team(2)
    first.run("--land=push")
    second.git("fetch", "-q") if has_fetched else second.grind("sync")

    second.grind("reopen", "a")
    second.run("--land=push", work="echo again > a.txt")

    assert hub.landed() == ["a", "a"]


def test_a_dependant_waits_when_its_blocker_was_reverted_on_the_remote(make_hub):
    hub = make_hub(queue("a", "b") + "  - **Blocked by**: a\n")
    first, second = hub.team(2)
    first.run("--land=push", "a", work=WRITE_A_FILE)
    second.git("pull", "-q")
    second.git("revert", "--no-edit", "HEAD")
    second.git("push", "-q")
    first.commit({"private.txt": "mine\n"})

    summary = first.run("--land=push")

    assert (hub.landed(), "was reverted" in summary["waiting"][0]["reason"]) == (["a"], True)


def test_after_a_rejection_only_an_approval_lands_it_even_where_the_tag_never_was(make_hub):
    hub = make_hub(RED)
    first, second = hub.team(2)
    first.write({"TASKS.md": RED + GATE})
    first.run("--land=push")
    first.grind("implementation", "review", "human", "rejected", "a", "--reason=Wrong.")
    first.grind("sync")

    second.run("--land=push", work="echo fixed > a.txt")

    assert (second.sessions(), second.state("a"), hub.landed()) == (["a fix"], "human_review", [])


@pytest.mark.parametrize("land", ["push", "local"])
def test_a_pushed_gate_holds_over_an_uncommitted_edit(make_hub, land):
    hub = make_hub(RED)
    runner, person = hub.team(2)
    runner.write({"TASKS.md": BLUE})
    go = hub.scratch / "go"
    if land == "push":
        push(person, {"TASKS.md": RED + GATE})
    run = runner.start_run(f"--land={land}", work=f"{until(go)}; {COLOUR}")
    wait_until(lambda: runner.sessions() or run.poll() is not None)
    if land == "local":
        push(person, {"TASKS.md": RED + GATE})
    go.touch()
    runner.finish(run)

    assert (runner.state("a"), runner.landed(), hub.landed()) == ("human_review", [], [])


def test_a_local_landing_is_not_repeated_from_an_older_text_or_after_an_outage(make_hub):
    hub = make_hub(RED)
    first, second = hub.team(2)
    first.write({"TASKS.md": BLUE})
    route = first.scratch / "route"
    route.symlink_to(hub.path)
    first.git("remote", "set-url", "origin", route)
    # The network goes just before the branch moves, so the remote never hears of the completion.
    told = "git log --glob=refs/grind/log --format=%s | grep -q landing_announced"
    hub.hook("post-receive", f"if {told}; then rm -f '{route}'; fi")
    impatient = {"TG_NET_MAX_WAIT": "1", "TG_NET_WAIT": "1", "TG_HEARTBEAT": "1"}

    first.run(work=COLOUR, env=impatient, code=None)
    second.run(env=impatient)

    assert (first.read("a.txt"), route.exists()) == ("make it blue\n", False)
    assert (first.landed(), second.sessions()) == (["a"], [])
    assert "landed in another clone" in second.json("get", "a")["message"]
