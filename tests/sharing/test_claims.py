"""Who has a task, when machines race, stall and die."""

import shutil
import signal

from tests.support.remotes import kill, until, write_script
from tests.support.repo import WRITE_A_FILE, queue, wait_until

QUICK = {"TG_HEARTBEAT": "0.5", "TG_SNAPSHOT_INTERVAL": "0.2"}
DEPENDENT = queue("a", "b") + "  - **Blocked by**: a\n"


def pause_first(machine, command):
    """Holds up the machine's first `git COMMAND` until the file `go` exists. Returns `reached` and `go`."""
    reached, go, folder = (machine.scratch / name for name in ("reached", "go", "bin"))
    git = shutil.which("git")
    wait = f"test -e '{reached}' || {{ touch '{reached}'; {until(go)}; }}"
    write_script(folder / "git", f"case \" $* \" in *' {command} '*) {wait};; esac\nexec '{git}' \"$@\"")
    machine.variables["PATH"] = f"{folder}:{git.removesuffix('/git')}"
    return reached, go


def test_a_suspended_runners_task_is_finished_elsewhere_and_it_cannot_land(make_hub):
    hub = make_hub(queue("a"))
    first, second = hub.team(2)
    wake = hub.scratch / "wake"
    work = f"echo half > half.txt; {until(wake)}; echo late > late.txt"
    run = first.start_run("--land=push", work=work, env=QUICK)
    hub.wait_for_saved("half.txt")
    run.send_signal(signal.SIGSTOP)

    second.run("--land=push")
    wake.touch()
    run.send_signal(signal.SIGCONT)
    first.finish(run)

    assert hub.landed() == ["a"]
    assert {*hub.git("ls-tree", "--name-only", "main").split()} & {"half.txt", "a.txt", "late.txt"} == {
        "half.txt",
        "a.txt",
    }
    assert "taken it over" in first.output()
    assert hub.refs("refs/grind/locks", "refs/grind/work") == []
    assert first.git("for-each-ref", "refs/grind/locks", "refs/grind/work", "refs/grind-private") == ""


def test_a_runner_that_lost_its_lease_at_the_last_moment_cannot_land(make_hub):
    hub = make_hub(queue("a"))
    first, second = hub.team(2)
    pushing, go, finish = (hub.scratch / name for name in ("pushing", "go", "finish"))
    write_script(first.path / ".git/hooks/pre-push", f"touch '{pushing}'; {until(go)}")
    late = first.start_run("--land=push", work="echo first > a.txt", env=QUICK)
    wait_until(pushing.exists)
    hub.wait_for_heartbeats(1)
    late.send_signal(signal.SIGSTOP)
    checking = hub.scratch / "checking"
    run = second.start_run("--land=push", f"--verify-command=touch '{checking}'; {until(finish)}")
    wait_until(checking.exists)

    go.touch()
    late.send_signal(signal.SIGCONT)
    wait_until(lambda: "waiting for tasks held by" in first.output())

    assert hub.landed() == []
    finish.touch()
    second.finish(run)
    first.finish(late)
    assert hub.landed() == ["a"]


def test_a_task_interrupted_in_one_clone_is_finished_in_another_from_its_edits(make_hub):
    hub = make_hub(queue("a"))
    first, second = hub.team(2)
    begun = hub.scratch / "begun"
    run = first.start_run("--land=push", work=f"echo half > half.txt; touch '{begun}'; exec sleep 300")
    wait_until(begun.exists)
    run.send_signal(signal.SIGTERM)
    first.finish(run, 143)

    second.run("--land=push", work="cp half.txt a.txt")

    assert (hub.landed(), hub.git("show", "main:a.txt")) == (["a"], "half")
    assert second.json("get", "a")["task"]["attempts"] == 0


def test_a_clones_next_sync_removes_the_locks_of_its_killed_run(make_hub):
    hub = make_hub(queue("a"))
    first, second = hub.team(2)
    run = first.start_run("--land=push", work="exec sleep 300")
    wait_until(first.sessions)
    second.grind("sync")
    assert [task["id"] for task in second.json("status")["running"]] == ["a"]
    assert "being worked" in second.grind("claim", "a", code=1).stderr

    kill(run)
    first.grind("sync")

    assert hub.refs("refs/grind/locks") == []
    second.run("--land=push")
    assert hub.landed() == ["a"]


def test_a_task_that_landed_while_our_claim_was_on_its_way_is_not_landed_again(make_hub):
    hub = make_hub(queue("a", "b"))
    slow, fast = hub.team(2)
    reached, go = pause_first(slow, "push")
    late = slow.start_run("--land=push", "a")
    wait_until(reached.exists)
    # The fast one dies between its landing and its next push, so only the branch shows that `a` is done.
    hub.hook("pre-receive", "! git log main | grep -q 'Grind-Task: a'")
    fast.run("--land=push", "a")
    (hub.path / "hooks/pre-receive").unlink()

    go.touch()
    slow.finish(late)

    assert (hub.landed(), hub.sessions(), slow.state("a")) == (["a"], ["a implement"], "completed")


def test_a_runner_with_nothing_ready_waits_for_a_task_that_is_held_elsewhere(make_hub):
    hub = make_hub(DEPENDENT)
    first, second = hub.team(2)
    go = hub.scratch / "go"
    holder = first.start_run("--land=push", "--max-tasks=1", work=f"{until(go)}; {WRITE_A_FILE}")
    wait_until(first.sessions)
    waiter = second.start_run("--land=push", work="cp a.txt b.txt")
    wait_until(lambda: "waiting for tasks held by" in second.output())

    go.touch()
    first.finish(holder)
    second.finish(waiter)

    assert (hub.landed(), second.sessions()) == (["a", "b"], ["b implement"])


def test_a_task_landed_locally_elsewhere_is_not_redone_and_its_dependant_waits_for_the_push(make_hub):
    hub = make_hub(DEPENDENT)
    first, second = hub.team(2)
    first.run("a")

    summary = second.run()

    assert (second.state("a"), second.sessions(), hub.landed()) == ("completed", [], [])
    assert "not in the target here" in summary["waiting"][0]["reason"]
    first.git("push", "-q")
    second.run()
    assert second.landed() == ["a", "b"]


def test_no_task_is_started_while_the_remote_is_down(make_hub):
    hub = make_hub(queue("a", "b"))
    hub.serve("git")
    machine, go = hub.machine("m"), hub.scratch / "go"
    run = machine.start_run("--land=push", work=f"{until(go)}; {WRITE_A_FILE}")
    wait_until(machine.sessions)

    hub.is_up = False
    go.touch()
    wait_until(lambda: hub.turned_away >= 2)
    assert (machine.sessions(), hub.landed()) == (["a implement"], [])
    hub.is_up = True

    machine.finish(run)
    assert (machine.sessions(), hub.landed()) == (["a implement", "b implement"], ["a", "b"])


def test_the_users_slow_pre_push_hook_runs_for_code_alone_while_heartbeats_go_on(make_hub):
    hub = make_hub(queue("a", "b"))
    machine, calls, go = hub.machine("m"), hub.scratch / "calls", hub.scratch / "go"
    hook = f"{{ grep -oE 'refs/heads/main|refs/grind/work/' || echo state; }} >> '{calls}'; {until(go)}"
    write_script(machine.path / ".git/hooks/pre-push", hook)
    # `b` keeps changing its saved work, which goes through the hook too.
    work = f"""
        until [ "$GRIND_TASK" = a ] || test -e "$CHECKOUT/a.txt"; do echo x >> b.txt; sleep 0.1; done
        {WRITE_A_FILE}
    """
    run = machine.start_run("--land=push", "-j2", work=work, env=QUICK)
    wait_until(calls.exists)

    hub.wait_for_heartbeats(4)
    go.touch()
    machine.finish(run)

    pushed = calls.read_text().split()
    assert (hub.landed(), pushed.count("refs/heads/main")) == (["a", "b"], 2)
    assert all(ref.startswith(("refs/heads/main", "refs/grind/work/")) for ref in pushed)


def test_a_host_that_refuses_saved_work_costs_no_lease(make_hub):
    hub = make_hub(queue("a"))
    machine, go = hub.machine("m"), hub.scratch / "go"
    hub.hook("pre-receive", "! grep -q refs/grind/work/")
    run = machine.start_run("--land=push", work=f"{WRITE_A_FILE}; {until(go)}", env=QUICK)
    wait_until(lambda: "refuses saved work" in machine.output())

    hub.wait_for_heartbeats(1)
    go.touch()
    machine.finish(run)

    assert hub.landed() == ["a"]
