"""What a clone says of work and commits that another clone has."""

from tests.support.repo import queue, wait_until


def test_work_that_is_in_another_clone_is_not_done_again_by_merge(make_hub):
    hub = make_hub(queue("a"))
    first, second = hub.team(2)
    first.run("--land=none")
    second.grind("sync")

    refusal = second.grind("merge", "a", *second.agent(), code=1).stderr

    assert "in another clone" in refusal and "in another clone" in second.json("get", "a")["message"]
    assert second.sessions() == []
    first.grind("merge", "a")
    assert first.landed() == ["a"]


def test_a_task_that_landed_on_another_machine_calls_for_a_pull_and_not_for_reopening(make_hub):
    hub = make_hub(queue("a"))
    first, second = hub.team(2)
    first.run()
    second.grind("sync")

    assert "(not pushed or pulled) Do a" in second.grind("status").stdout
    assert "not in this clone" in second.json("get", "a")["message"]
    [before] = second.json("list")["notices"]
    first.git("push")
    second.git("fetch")
    assert second.json("list")["notices"] == [before] and before.endswith("git pull")
    second.git("pull", "--ff-only")
    assert (second.json("list")["notices"], second.json("status")["landed"][0]["is_here"]) == ([], True)


def test_pushing_the_logs_by_hand_publishes_no_code(make_hub):
    hub = make_hub(queue("a"))
    first, second = hub.team(2)
    private = first.commit({"private.txt": "mine\n"})
    first.run("--human-review")
    first.grind("create", "--title=Later")

    first.git("push", "origin", "refs/grind/log/*")
    second.git("fetch")

    assert second.json("list")["total"] == 2
    hub.git("cat-file", "-e", private, code=1)


def test_a_run_says_once_what_it_waits_for(make_hub):
    hub = make_hub()
    [machine] = hub.team(1)
    fetches = machine.scratch / "fetches"
    machine.git("config", "remote.origin.uploadpack", f"echo >> '{fetches}'; git-upload-pack")
    run = machine.start_run("--watch", env={"TG_HEARTBEAT": "0.3"})

    wait_until(lambda: fetches.exists() and len(fetches.read_text()) > 12)
    machine.grind("stop")
    machine.finish(run)

    assert machine.output().count("no task is ready") == 1
