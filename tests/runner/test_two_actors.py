"""A person acts in the same clone as a run, or between two runs."""

import json
from contextlib import contextmanager

import pytest

from tests.support.plans import part, plan
from tests.support.remotes import Hub, ending, until, write_script
from tests.support.repo import APPROVE, WRITE_A_FILE, queue, wait_until

OLD = queue("a") + "  - **Details**: make it red\n"
NEW = OLD.replace("red", "blue")
GATE = "  - **Tags**: human-review\n"


def pause(repo):
    """Shell that stands still for as long as `held` wants."""
    return f"touch '{repo.scratch}/paused'; {until(repo.scratch / 'go')}"


@contextmanager
def held(repo, *arguments, codes=(0,)):
    """Runs the block while the command stands at its `pause`, then lets it finish."""
    with ending(repo.start(*arguments)) as process:
        wait_until(lambda: (repo.scratch / "paused").exists() or process.poll() is not None)
        assert process.poll() is None, (repo.scratch / "output").read_text()
        yield
        (repo.scratch / "go").touch()
        assert process.wait(300) in codes, (repo.scratch / "output").read_text()
    assert "Traceback" not in (repo.scratch / "output").read_text()


def test_a_run_keeps_its_queue_when_the_user_switches_branch(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    repo.git("switch", "-qc", "side")
    repo.commit({"TASKS.md": queue("a", "b", "idea")})
    repo.git("switch", "-q", "main")
    repo.commit({"TASKS.md": queue("a", "b") + GATE})

    with held(repo, "run", "--no-review", *repo.agent(f"{pause(repo)}; {WRITE_A_FILE}")):
        repo.git("switch", "-q", "side")

    assert (repo.landed(), repo.sessions()) == (["a"], ["a implement", "b implement"])
    assert repo.state("b") == "human_review"


def test_an_entry_is_held_while_it_is_removed_and_lands_once_under_a_new_id_and_text(repo):
    repo.commit({"TASKS.md": OLD})
    work = 'grep -o "make it [a-z]*" "$SCRATCH/$GRIND_TASK.implement.prompt" > a.txt'

    with held(repo, "run", "--no-review", *repo.agent(f"{work}; {pause(repo)}")):
        repo.commit({"TASKS.md": "# Tasks\n"})
    assert (repo.landed(), repo.json("status")["needs_you"][0]["command"]) == ([], "git grind queue add a")

    repo.commit({"TASKS.md": OLD})
    for signal in ("paused", "go"):
        (repo.scratch / signal).unlink()
    with held(repo, "run", *repo.agent(work, f"{pause(repo)}; {APPROVE}")):
        repo.write({"TASKS.md": NEW.replace("**: a", "**: better")})

    assert (len(repo.landed()), repo.read("a.txt"), repo.read("TASKS.md").strip()) == (
        1,
        "make it blue\n",
        "# Tasks",
    )


def test_an_older_copy_voids_nothing_and_an_edit_revives_nothing(repo):
    repo.commit({"TASKS.md": OLD})
    repo.git("branch", "older")
    repo.commit({"TASKS.md": NEW})
    repo.run("--land=none", "--verify-command=true", review=APPROVE)
    before = repo.json("get", "a")["task"]

    repo.git("switch", "-q", "older")
    repo.grind("claim", "a")
    repo.grind("release", "a")
    repo.git("switch", "-q", "main")

    after = repo.json("get", "a")
    kept = ("description", "change", "verification", "reviews")
    assert (after["state"], [after["task"][x] for x in kept]) == ("merge", [before[x] for x in kept])

    repo.commit({"TASKS.md": NEW.replace("blue", "green")})
    repo.grind("abandoned", "a", "--reason=No longer wanted.")
    repo.run()
    assert (repo.landed(), repo.state("a"), len(repo.sessions())) == ([], "abandoned", 2)


@pytest.mark.parametrize("moment", ["check", "batch review", "pre-push hook"])
def test_tasks_that_are_stopped_on_their_way_to_the_target_do_not_land(tmp_path, moment):
    ids = ("kept", "dropped", "stopped", "rejected", "blocked")
    with Hub(tmp_path, {"TASKS.md": queue(*ids)}) as hub:
        repo = hub.machine("clone")
        repo.run("--land=none", "-j2")
        if moment == "pre-push hook":
            write_script(repo.path / ".git/hooks/pre-push", pause(repo))
        check = pause(repo) if moment == "check" else "true"
        review = f"{pause(repo)}; {APPROVE}" if moment == "batch review" else APPROVE
        flags = ("--land=push", f"--verify-command={check}", *repo.agent(review=review))

        with held(repo, "merge", "--all", *flags, codes=(1,)):
            repo.grind("abandoned", "dropped", "--reason=No.")
            repo.grind("queue", "stop", "stopped")
            repo.grind("reject", "rejected", "--reason=Not like this.")
            repo.write({"TASKS.md": queue(*ids) + "  - **Blocked**: ask first\n"})

        assert hub.landed() == ["kept"]
        assert hub.git("ls-tree", "--name-only", "main").split() == ["README.md", "TASKS.md", "kept.txt"]


def test_during_the_push_itself_it_is_too_late(tmp_path):
    with Hub(tmp_path, {"TASKS.md": queue("a")}) as hub:
        repo = hub.machine("clone")
        hub.hook("pre-receive", f"if grep -q refs/heads/main; then {pause(repo)}; fi")

        with held(repo, "run", "--land=push", "--no-review", *repo.agent()):
            for command in (("abandoned", "a", "--reason=No."), ("queue", "stop", "a")):
                assert "too late" in repo.grind(*command, code=1).stderr

        assert (hub.landed(), repo.state("a")) == (["a"], "completed")


def test_merging_all_does_what_its_dry_run_says_and_leaves_a_persons_claim(repo):
    repo.commit({"TASKS.md": queue("free", "claimed", "blocked")})
    repo.run("--land=none")
    for id in ("claimed", "blocked"):
        repo.grind("claim", id)
    repo.write({"TASKS.md": repo.read("TASKS.md") + "  - **Blocked**: ask first\n"})

    promised = [item["id"] for item in repo.json("merge", "--all", "--dry-run")["order"]]
    repo.grind("merge", "--all", *repo.agent())

    assert promised == repo.landed() == ["claimed", "free"]
    assert repo.json("get", "blocked")["task"]["claimed_by"] == "Test"


def test_a_fresh_entry_gets_its_plan_from_a_slow_planner(repo):
    repo.commit({"TASKS.md": queue("a")})
    answer = json.dumps(plan(part("one")))

    with held(repo, "plan", "a", *repo.agent(f"{pause(repo)}; echo '{answer}'")):
        repo.commit({"TASKS.md": queue("a", "b")})
        assert [item["id"] for item in repo.json("status")["running"]] == ["a"]

    assert [item["id"] for item in repo.json("get", "a")["task"]["slices"]] == ["one"]


def test_an_entry_that_comes_back_and_is_taken_out_again_between_two_commands_is_held(tmp_path):
    with Hub(tmp_path, {"TASKS.md": OLD}) as hub:
        machine = hub.machine("one")
        machine.run("--land=none")
        machine.commit({"TASKS.md": "# Tasks\n"})
        machine.git("push", "-q")
        machine.grind("sync")
        machine.grind("queue", "add", "a")

        machine.commit({"TASKS.md": OLD})
        machine.write({"TASKS.md": "# Tasks\n"})

        assert machine.json("status")["needs_you"][0]["command"] == "git grind queue add a"
