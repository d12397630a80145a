"""A session whose work could no longer land is ended, and not paid for to its end."""

import signal

from tests.support.remotes import Hub
from tests.support.repo import WRITE_A_FILE, queue


def test_abandoning_a_task_ends_its_session_and_keeps_its_work(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    abandon = 'git -C "$CHECKOUT" grind abandoned a --reason=unwanted; sleep 9999'

    repo.run("--sandbox=off", work=f'{WRITE_A_FILE}; [ "$GRIND_TASK" = b ] || {{ {abandon}; }}')

    assert (repo.state("a"), repo.landed()) == ("abandoned", ["b"])
    saved = repo.git("for-each-ref", "--format=%(refname)", "refs/grind-private/work")
    assert repo.git("show", f"{saved}:a.txt") == "done"


def test_a_takeover_ends_the_session_of_the_runner_that_lost_the_task(tmp_path):
    with Hub(tmp_path, {"TASKS.md": queue("a")}) as hub:
        first, second = hub.team(2)
        quick = {"TG_HEARTBEAT": "0.5", "TG_SNAPSHOT_INTERVAL": "0.2"}
        run = first.start_run("--land=push", work="echo half > half.txt; sleep 9999", env=quick)
        hub.wait_for_saved("half.txt")
        run.send_signal(signal.SIGSTOP)

        second.run("--land=push")
        run.send_signal(signal.SIGCONT)
        first.finish(run)

        assert (hub.landed(), "taken it over" in first.output()) == (["a"], True)
