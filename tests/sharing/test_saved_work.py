"""Saved work reaches a remote only through the screen and the user's pre-push hook."""

from tests.support.remotes import until, write_script
from tests.support.repo import WRITE_A_FILE, queue, wait_until

TOKEN = "ghp_" + "a1B2" * 9
QUICK = {"TG_HEARTBEAT": "0.5", "TG_SNAPSHOT_INTERVAL": "0.2"}


def everything(hub):
    return hub.call("git", "cat-file", "--batch-all-objects", "--batch", errors="replace").stdout


def test_a_snapshot_with_a_secret_stays_here_and_a_later_one_does_not_carry_it(make_hub):
    hub = make_hub(queue("a"))
    machine, mend, go = hub.machine("m"), hub.scratch / "mend", hub.scratch / "go"
    work = f"echo {TOKEN} > conf; {until(mend)}; rm conf; {WRITE_A_FILE}; {until(go)}"
    run = machine.start_run("--land=push", work=work, env=QUICK)
    wait_until(lambda: "stays here: conf holds a GitHub token" in machine.output())

    mend.touch()
    hub.wait_for_saved("a.txt")
    machine.git("push", "origin", "refs/grind/work/*")
    go.touch()
    machine.finish(run)

    assert (hub.landed(), TOKEN in everything(hub)) == (["a"], False)


def test_a_slow_pre_push_hook_delays_no_heartbeat_and_what_it_refuses_stays_here(make_hub):
    hub = make_hub(queue("a"))
    machine, asked, answer = hub.machine("m"), hub.scratch / "asked", hub.scratch / "answer"
    write_script(machine.path / ".git/hooks/pre-push", f"touch '{asked}'; {until(answer)}; exit 1")
    run = machine.start_run("--land=push", work=f"echo unwanted > conf; {until(answer)}", env=QUICK)
    wait_until(asked.exists)

    hub.wait_for_heartbeats(2)
    answer.touch()

    assert run.wait(120) == 1
    assert "refuses saved work" in machine.output()
    assert (hub.refs("refs/grind/work"), "unwanted" in everything(hub)) == ([], False)


def test_a_push_of_saved_work_that_hangs_is_ended_when_the_task_lands(make_hub):
    hub = make_hub(queue("a"))
    machine, asked = hub.machine("m"), hub.scratch / "asked"
    hook = f"if grep -q refs/grind/work/; then touch '{asked}'; {until(hub.scratch / 'never')}; fi"
    write_script(machine.path / ".git/hooks/pre-push", hook)

    machine.run(
        "--land=push", work=f"{WRITE_A_FILE}; {until(asked)}", env=QUICK | {"TG_GIT_SYNC_TIMEOUT": "1h"}
    )

    assert (hub.landed(), hub.refs("refs/grind/work")) == (["a"], [])


def test_pushing_all_of_our_refs_publishes_no_commit_of_the_users(make_hub):
    hub = make_hub(queue("a"))
    machine = hub.machine("m")
    machine.commit({"diary": "PRIVATE"})
    machine.run("--land=none")

    machine.git("push", "origin", "refs/grind/*")

    assert machine.git("for-each-ref", "refs/grind-private/work") and "PRIVATE" not in everything(hub)
