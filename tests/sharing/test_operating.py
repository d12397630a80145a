"""`steer` and `stop` reach runners on other machines."""

from tests.support.remotes import until
from tests.support.repo import WRITE_A_FILE, in_slots, queue, wait_until

QUICK = {"TG_HEARTBEAT": "0.5"}


def test_steering_and_a_stop_reach_a_runner_in_another_clone(make_hub):
    hub = make_hub(queue("a", "b", "c"))
    worker, operator = hub.team(2)
    work = f'until test -e "$SCRATCH/go-$GRIND_TASK"; do sleep 0.05; done; {WRITE_A_FILE}'
    run = worker.start_run("--land=push", work=work, env=QUICK)
    wait_until(worker.sessions)

    operator.grind("steer", "--prompt=mind the gap")
    (worker.scratch / "go-a").touch()
    wait_until(lambda: len(worker.sessions()) == 2)
    operator.grind("stop")
    (worker.scratch / "go-b").touch()
    worker.finish(run)

    assert "mind the gap" in worker.prompt("b", "implement")
    assert hub.landed() == ["a", "b"]


def test_a_stop_now_ends_a_session_in_another_clone_and_its_work_is_shared(make_hub):
    hub = make_hub(queue("a"))
    worker, operator = hub.team(2)
    run = worker.start_run("--land=push", work=f"echo half > half.txt; {until('/never')}", env=QUICK)
    wait_until(lambda: in_slots(worker.home, "*/work/half.txt"))

    operator.grind("stop", "--now")
    worker.finish(run)

    operator.run("--land=push")
    assert hub.git("show", "main:half.txt") == "half"


def test_a_stop_from_before_a_run_began_does_not_end_it(make_hub):
    hub = make_hub(queue("a"))
    worker, operator = hub.team(2)
    operator.grind("stop")

    worker.run("--land=push")

    assert hub.landed() == ["a"]


def test_an_unknown_key_cannot_steer(make_hub):
    hub = make_hub(queue("a"))
    worker, stranger = hub.machine("worker"), hub.machine("stranger")
    stranger.grind("steer", "--prompt=do harm", "--pause")

    worker.run("--land=push")

    assert hub.landed() == ["a"] and "do harm" not in worker.prompt("a", "implement")
