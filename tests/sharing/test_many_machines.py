"""Many clones drain one queue, with nothing between them but a remote."""

import signal
from collections import Counter

import pytest

from tests.support.remotes import kill, until
from tests.support.repo import WRITE_A_FILE, queue, wait_until

IDS = [f"t{number:02}" for number in range(32)]
# The second half waits for the first, and its last quarter for two tasks each.
BLOCKERS = {id: [IDS[n - 16], *([IDS[n - 8]] if n >= 24 else [])] for n, id in enumerate(IDS) if n >= 16}
TASKS = "# Tasks\n\n" + "".join(
    f"- [ ] Do {id}\n  - **ID**: {id}\n"
    + f"  - **Blocked by**: {', '.join(BLOCKERS.get(id, ()))}\n" * (id in BLOCKERS)
    for id in IDS
)
LIST_THE_BASE = 'files=$(ls); echo "$files" > "$GRIND_TASK.txt"'


def assert_drained(hub):
    assert sorted(hub.landed()) == IDS
    listing = hub.agreed_listing()
    assert Counter(task["state"] for task in listing["tasks"]) == {"completed": len(IDS)}
    checkout = hub.machines[0]
    for id, blockers in BLOCKERS.items():
        assert {f"{blocker}.txt" for blocker in blockers} <= set(checkout.read(f"{id}.txt").split())
    assert "- [ ]" not in checkout.read("TASKS.md")
    assert hub.refs("refs/grind/locks/task", "refs/grind/work") == []
    assert len(hub.git("notes", "--ref=grind", "list").splitlines()) == len(IDS)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["git", "http"])
def test_eight_clones_start_and_land_each_task_once(make_hub, protocol):
    hub = make_hub(TASKS)
    hub.serve(protocol)
    team = hub.team(8)

    runs = [machine.start_run("--land=push", work=LIST_THE_BASE) for machine in team]
    for machine, run in zip(team, runs, strict=True):
        machine.finish(run)

    assert sorted(hub.sessions()) == [f"{id} implement" for id in IDS]
    assert sum(bool(machine.sessions()) for machine in team) > 1
    assert hub.refs("refs/grind/locks", "refs/grind/runs") == []
    assert_drained(hub)


@pytest.mark.slow
def test_the_queue_drains_through_kills_suspension_skewed_clocks_and_outages(make_hub):
    hub = make_hub(TASKS)
    hub.serve("git")
    killed, suspended, *others = team = hub.team(8)
    for number, machine in enumerate(team):
        machine.skew_clock((number % 3 - 1) * 3600)
        machine.variables |= {"TG_HEARTBEAT": "3", "TG_SNAPSHOT_INTERVAL": "0.2", "TG_NET_WAIT": "1"}
    wake = hub.scratch / "wake"
    stalled = {}
    for machine in (killed, suspended):
        half = f"half-{machine.path.name}"
        work = f"test -e '{wake}' || {{ echo $GRIND_TASK > {half}; {until(wake)}; }}; {LIST_THE_BASE}"
        stalled[machine] = machine.start_run("--land=push", work=work)
    for machine in stalled:
        hub.wait_for_saved(f"half-{machine.path.name}")
    kill(stalled[killed])
    stalled[suspended].send_signal(signal.SIGSTOP)

    runs = {machine: machine.start_run("--land=push", work=LIST_THE_BASE) for machine in others}
    for landed, victim in ((4, others[0]), (12, others[1])):
        wait_until(lambda landed=landed: len(hub.landed()) >= landed, 600)
        hub.is_up, hub.turned_away = False, 0
        wait_until(lambda: hub.turned_away >= 6, 300)
        hub.is_up = True
        runs[victim].kill()  # In whatever step it has reached.
        runs[victim].wait()
        runs[victim] = victim.start_run("--land=push", work=LIST_THE_BASE)
    for machine, run in runs.items():
        machine.finish(run)
    wake.touch()
    stalled[suspended].send_signal(signal.SIGCONT)
    suspended.finish(stalled[suspended])

    assert_drained(hub)
    for machine in stalled:
        (id, _), *later = map(str.split, machine.sessions())
        assert (hub.git("show", f"main:half-{machine.path.name}"), later) == (id, [])
    claims = sum(is_set for push in hub.pushes() for ref, is_set in push.items() if "/locks/task/" in ref)
    assert len(IDS) + 2 <= len(hub.sessions()) <= claims


@pytest.mark.parametrize("land", ["push", pytest.param("local", marks=pytest.mark.slow)])
def test_two_clones_with_four_slots_each_share_twenty_tasks(make_hub, land):
    hub = make_hub(queue(*IDS[:20]))
    team = hub.team(2)
    both = hub.scratch / "both"

    runs = [x.start_run("-j4", f"--land={land}", work=f"{until(both)}; {WRITE_A_FILE}") for x in team]
    wait_until(lambda: len(hub.sessions()) == 8, 300)
    both.touch()
    for machine, run in zip(team, runs, strict=True):
        machine.finish(run)

    assert sorted(hub.sessions()) == [f"{id} implement" for id in IDS[:20]]
    assert sorted(hub.landed() if land == "push" else team[0].landed() + team[1].landed()) == IDS[:20]
    assert hub.refs("refs/grind/locks", "refs/grind/work", "refs/grind/runs") == []
