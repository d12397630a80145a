"""Checks beside the sessions: their slots, their turns, and what is shown of them."""

import json

from tests.support.plans import part, planned
from tests.support.remotes import ending, until, write_script
from tests.support.repo import WRITE_A_FILE, queue, wait_until


def shown(repo):
    slots = repo.json("monitor")["slots"]
    return [(x["slot"], x["task"] and x["task"]["id"], x["task"] and x["task"]["phase"]) for x in slots]


def test_one_check_runs_at_a_time_while_agents_go_on_and_the_monitor_shows_who_waits(repo):
    """The first check is held, so a slice's check and a finished task queue behind it."""
    scratch, check = repo.scratch, repo.scratch / "check"
    write_script(
        check,
        f"""
        mkdir '{scratch}/checking' || touch '{scratch}/overlap'
        echo "$GRIND_TASK $GRIND_SLOT $GRIND_SLICE" >> '{scratch}/checks'
        {until(scratch / "go")}
        rm -r '{scratch}/checking'
        """,
    )
    repo.commit({"TASKS.md": queue("a", "b", "c")})
    sliced = planned(repo, part("one", verification={"commands": [str(check)]}))
    work = f"""
    [ $GRIND_TASK = a ] || {until(scratch / "checks")}
    [ $GRIND_TASK != c ] || {until(scratch / "go")}
    {WRITE_A_FILE}
    """
    flags = "-j2", "--checks=1", "--no-review", f"--verify-command={check}", "--setup=sleep 0.1"
    with ending(repo.start("run", *flags, *repo.agent(work))) as run:
        wanted = {
            ("c", "implement"),
            (sliced, "waiting to verify"),
            ("a", "verify"),
            ("b", "waiting to verify"),
        }
        wait_until(lambda: {row[1:] for row in shown(repo)} == wanted)
        slots = {id: slot for slot, id, _ in shown(repo)}
        assert ({slots["c"], slots[sliced]}, slots["a"], slots["b"]) == ({0, 1}, 100, None)
        assert "2 of 2 busy, 1 of 1 checking, 1 task(s) waiting for a slot" in repo.grind("monitor").stdout
        (scratch / "go").touch()
        assert run.wait(120) == 0

    checks = (scratch / "checks").read_text().splitlines()
    assert len(repo.landed()) == 4 and not (scratch / "overlap").exists()
    assert f"{sliced} {slots[sliced]} one" in checks and len(checks) > 5  # The train's are among them.
    output = (scratch / "output").read_text()
    assert f"{sliced}: waiting for other checks" in output and "in all: sessions " in output
    spent = repo.json("insights")["time"]
    assert min(spent["sessions"], spent["checks"]) > 0 and spent["setup"] >= 0.3
    assert (spent["runs"], spent["people"], spent["advice"]) == (1, 0, None)
    assert "in the last 1 run(s) here" in repo.grind("insights").stdout


def test_sessions_and_checks_that_run_together_each_have_their_own_slot(repo):
    repo.commit({"TASKS.md": queue("a", "b", "c", "d")})
    here = repo.scratch / "here"
    here.mkdir()
    meet = f"touch '{here}'/$GRIND_SLOT; until [ $(ls '{here}' | wc -l) = 4 ]; do sleep 0.05; done"
    work = f"case $GRIND_TASK in c|d) {meet};; esac; {WRITE_A_FILE}"

    repo.run("-j2", f"--verify-command={meet}", work=work, timeout=120)

    assert sorted(int(path.name) for path in here.iterdir()) == [0, 1, 100, 101]


def test_the_target_is_not_called_broken_for_a_port_that_a_session_holds(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    port, output = repo.scratch / "port", repo.scratch / "output"
    work = f"""
    if [ $GRIND_TASK = a ]; then {until(port)}; else
        touch '{port}'; until grep -q "waiting for sessions" '{output}'; do sleep 0.05; done; rm '{port}'
    fi
    {WRITE_A_FILE}
    """
    flags = "-j2", "--no-review", f"--verify-command=test ! -e '{port}'"
    with ending(repo.start("run", *flags, *repo.agent(work))) as run:
        assert run.wait(120) == 0, output.read_text()

    assert (sorted(repo.landed()), sorted(repo.sessions())) == (["a", "b"], ["a implement", "b implement"])
    assert '"flaky": true' in json.dumps(repo.json("get", "a")["task"]["history"])


def test_the_target_is_not_called_broken_for_a_port_that_another_runs_session_holds(repo):
    repo.commit({"TASKS.md": queue("a", "b")})
    port, go = repo.scratch / "port", repo.scratch / "go"
    flags = "--no-review", f"--verify-command=test ! -e '{port}'"
    holding = f"touch '{port}'; {until(go)}; rm '{port}'; {WRITE_A_FILE}"
    with ending(repo.start("run", "b", *flags, *repo.agent(holding))) as other:
        wait_until(port.exists)
        with ending(repo.start("run", *flags, *repo.agent(WRITE_A_FILE))) as run:
            wait_until(lambda: "waiting for sessions" in (repo.scratch / "output").read_text())
            go.touch()
            assert (run.wait(120), other.wait(120)) == (0, 0)

    assert (sorted(repo.landed()), len(repo.sessions())) == (["a", "b"], 2)
