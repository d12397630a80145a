"""Runners, people and faults in a seeded order, through the real command line and git.

A seed fixes the choices, and the machine's timing still varies. Set SCHEDULES to a range, such as 20-60, to
try others under `make test-slow`.
"""

import os
import random
import re
from collections import defaultdict

import pytest

from tests.support.repo import APPROVE, wait_until

IDS = ("a", "b", "c")
GATE = "  - **Tags**: human-review\n"
# The headings keep edits of different entries from conflicting in git.
QUEUE = "".join(f"## Part {id}\n\n- [ ] Do {id}\n  - **ID**: {id}\n  - **Details**: first\n\n" for id in IDS)
LANDS = ("local", "push", "none")
STEPS = 22
QUICK = (0, 4, 5)
FIRST, LAST = map(int, os.environ.get("SCHEDULES", "0-8").split("-"))
IMPATIENT = {"TG_HEARTBEAT": "3", "TG_NET_WAIT": "1", "TG_NET_MAX_WAIT": "1"}


class Clone:
    """A machine with its own route to the remote, and a run that stands still in each session and check."""

    def __init__(self, machine, hub):
        self.machine, self.name, self.process = machine, machine.path.name, None
        self.route, self.signal = machine.scratch / "route", machine.scratch / "held"
        self.route.symlink_to(hub.path)
        machine.variables |= IMPATIENT
        machine.git("remote", "set-url", "origin", self.route)
        machine.git("config", "user.name", self.name)
        machine.git("branch", "older")
        machine.write({"mine.txt": "not committed\n"})
        notes, signal = hub.scratch, self.signal
        hold = (
            f"echo $GRIND_TASK > '{signal}'; "
            f"while test -e '{signal}' && ! test -e '{notes}/free'; do sleep 0.05; done"
        )
        # Each session adds a line that no other could. The first line of b fails the check.
        work = f"mktemp -u $GRIND_TASK-XXXXXXXX >> $GRIND_TASK.txt; {hold}"
        review = f"tail -n1 $GRIND_TASK.txt >> '{notes}/reviewed'; {hold}; {APPROVE}"
        check = (
            f"{hold}; test ! -e b.txt || test $(wc -l < b.txt) -gt 1 || exit 1; "
            f"tail -qn1 ?.txt >> '{notes}/verified'; true"
        )
        self.flags = ("--target=main", f"--verify-command={check}", *machine.agent(work, review))

    @property
    def is_running(self):
        return bool(self.process) and self.process.poll() is None

    def held_on(self):
        return self.signal.read_text().strip() if self.is_running and self.signal.exists() else ""

    def does(self, *arguments):
        """Whether git agreed. A person's command may well be refused, or collide with a landing."""
        return self.machine.call("git", *arguments, code=None).returncode == 0

    def text(self):
        return self.machine.read("TASKS.md")

    def to_main(self):
        return self.does("switch", "-q", "main")


class World:
    """Carries out the steps, and notes what each of them forbids."""

    def __init__(self, hub, seed):
        self.hub, self.chance, self.land = hub, random.Random(seed), LANDS[seed % 3]
        self.clones = [Clone(machine, hub) for machine in hub.team(1 + seed // 3 % 3)]
        self.bans = defaultdict(set)
        """By a task's id and the cause, the clones that know of it."""
        self.approved, self.story = set(), []

    def step(self):
        people = "edit gate stash switch remove approve approve reject abandon revert pull pull push push"
        name = self.chance.choice(["advance"] * 14 + people.split() + ["kill", "disconnect"])
        clone = self.chance.choice(self.clones)
        busy = [id for id in (other.held_on() for other in self.clones) if id]
        id = self.chance.choice([*IDS, *busy * 3])
        self.story.append(f"{clone.name} {name} {id}")
        getattr(self, name)(clone, id)

    def advance(self, clone, id):
        clone.signal.unlink(missing_ok=True)
        if not clone.is_running:
            clone.process = clone.machine.start("run", f"--land={self.land}", *clone.flags)
        wait_until(lambda: clone.held_on() or not clone.is_running, 300)

    def kill(self, clone, id):
        if clone.is_running:
            if self.chance.random() < 0.5:  # Or it dies on its way from one stop to the next.
                clone.signal.unlink(missing_ok=True)
                clone.does("grind", "status")
            clone.process.kill()
            clone.process.wait()
            clone.signal.unlink(missing_ok=True)

    def disconnect(self, clone, id):
        clone.route.unlink() if clone.route.exists() else clone.route.symlink_to(self.hub.path)

    def edit(self, clone, id):
        self._rewrite(clone, rf"(ID\*\*: {id}\n.*Details\*\*: ).*", rf"\g<1>text {len(self.story)}")

    def gate(self, clone, id):
        if self._rewrite(clone, rf"(ID\*\*: {id}\n.*\n)\n", rf"\1{GATE}\n") and clone.does(
            "commit", "-qamGate"
        ):
            self._forbid(id, "gate", clone, lambda: clone.does("push", "-q", "origin", "main"))

    def remove(self, clone, id):
        if self._rewrite(clone, rf"- \[ \] Do {id}\n(  .*\n)*", "") and clone.does("commit", "-qamRemove"):
            self._forbid(id, "removal", clone, lambda: False)

    def stash(self, clone, id):
        if not clone.to_main():
            return
        if not clone.machine.git("stash", "list"):
            clone.does("stash", "-q")
        elif not clone.does("stash", "pop", "-q"):
            clone.does("checkout", "HEAD", "--", "TASKS.md")

    def switch(self, clone, id):
        clone.does(
            "switch", "-q", "older" if clone.machine.git("branch", "--show-current") == "main" else "main"
        )

    def approve(self, clone, id):
        if waiting := self._at_the_gate(clone):
            id, change = waiting["id"], waiting["change"]
            if clone.does("grind", "approve", id, f"--change={change['id']}"):
                self.approved.add(self._last_line(change["commit"], id))

    def reject(self, clone, id):
        waiting = self._at_the_gate(clone)
        rejection = ("grind", "implementation", "review", "human", "rejected", "--reason=No.")
        if waiting and clone.does(*rejection, waiting["id"]):
            self._forbid(waiting["id"], "rejection", clone, lambda: clone.does("grind", "sync"))

    def abandon(self, clone, id):
        if clone.does("grind", "abandoned", id, "--reason=No."):
            self._forbid(id, "abandonment", clone, lambda: clone.does("grind", "sync"))

    def revert(self, clone, id):
        commit = clone.machine.git("log", "-1", "--format=%H", "--grep=^Grind-Task: ", "main")
        if commit and clone.to_main() and not clone.does("revert", "--no-edit", commit):
            clone.does("revert", "--abort")

    def pull(self, clone, id):
        if not clone.to_main():
            return
        clone.does("commit", "-qamEdit")
        if not clone.does("pull", "-q", "--rebase") and clone.does("rebase", "--abort"):
            # The person lets the remote's side of each conflict stand, and so may undo their own edits.
            for (_, cause), names in self.bans.items():
                if cause in ("gate", "removal"):
                    names.discard(clone.name)
            if not clone.does("pull", "-q", "--rebase", "-Xours"):
                clone.does("rebase", "--abort")

    def push(self, clone, id):
        clone.does("push", "-q", "origin", "main")
        clone.does("grind", "sync")

    def calm_down(self):
        """Faults stop, and each clone works and shares what it can. Returns why tasks wait."""
        (self.hub.scratch / "free").touch()
        reasons = {}
        for clone in self.clones:
            if not clone.route.exists():
                clone.route.symlink_to(self.hub.path)
        for clone in self.clones:
            if clone.process:
                clone.process.wait(300)
                assert "Traceback" not in clone.machine.output(), clone.machine.output()
        for clone in self.clones:
            self._exchange(clone)
        for clone in self.clones:
            self.pull(clone, "")
            summary = clone.machine.json("run", f"--land={self.land}", *clone.flags, code=None)
            reasons |= {item["id"]: item["reason"] for item in summary["waiting"]}
            if self.land == "none":
                clone.does("grind", "merge", "--all", *clone.flags)
            self._exchange(clone)
        for clone in self.clones[:-1]:
            self._exchange(clone)
        return reasons

    def landings(self, repo):
        """Each as its task's id, its commit and the clone that made it."""
        lines = repo.git("log", "--format=%(trailers:key=Grind-Task,valueonly,separator=) %H %cn", "main")
        return [line.split() for line in lines.splitlines() if line[:2].strip() in IDS and line[0] != " "]

    def noted(self, name):
        path = self.hub.scratch / name
        return set(path.read_text().split()) if path.exists() else set()

    def _exchange(self, clone):
        self.pull(clone, "")
        clone.machine.git("push", "-q", "origin", "main")
        clone.machine.grind("sync")

    def _rewrite(self, clone, pattern, replacement):
        if not clone.to_main():
            return False
        text, count = re.subn(pattern, replacement, clone.text())
        if count:
            (clone.machine.scratch / "draft").write_text(text)
            (clone.machine.scratch / "draft").replace(clone.machine.path / "TASKS.md")
        return bool(count)

    def _at_the_gate(self, clone):
        return next(
            (item["task"] for item in clone.machine.json("list", "--state=human_review")["tasks"]), None
        )

    def _last_line(self, commit, id):
        shown = (x.machine.git("show", f"{commit}:{id}.txt", code=None) for x in self.clones)
        return next(filter(None, shown)).split()[-1]

    def _forbid(self, id, cause, clone, share):
        """It binds the person's clone and, once it is shared, every other that is not landing it now."""
        told = self.clones if self.chance.random() < 0.7 and share() else [clone]
        # With a remote, a run lands one task while it stands still in the next.
        bound = [x for x in told if not x.is_running or x.held_on() == id]
        if cause in ("abandonment", "rejection"):  # Those commands would have been refused as too late.
            bound.append(clone)
        everywhere = (self.hub, *(x.machine for x in self.clones))
        if all(landed != id for repo in everywhere for landed, _, _ in self.landings(repo)):
            self.bans[id, cause] |= {x.name for x in bound}
            self.story[-1] += f" (binds {sorted({x.name for x in bound})})"


SEEDS = [*QUICK, *(pytest.param(x, marks=pytest.mark.slow) for x in range(FIRST, LAST + 1) if x not in QUICK)]


@pytest.mark.parametrize("seed", SEEDS)
def test_only_wanted_and_checked_work_lands_once_and_all_clones_agree(make_hub, seed):
    gated = IDS[seed % 2 * 2]
    hub = make_hub(re.sub(rf"(ID\*\*: {gated}\n.*\n)", rf"\1{GATE}", QUEUE))
    world = World(hub, seed)
    world.bans[gated, "gate from the start"] = {clone.name for clone in world.clones}

    try:
        for _ in range(STEPS):
            world.step()
        reasons = world.calm_down()
    finally:
        print(f"--land {world.land}", *world.story, sep="\n")

    landings = world.landings(hub)
    landed = [id for id, _, _ in landings]
    print("landed:", landings)
    assert len(landed) == len(set(landed))
    for id, commit, lander in landings:
        line = hub.git("show", f"{commit}:{id}.txt").split()[-1]
        assert line in world.noted("verified") & world.noted("reviewed")
        causes = {cause for (key, cause), names in world.bans.items() if key == id and lander in names}
        assert not causes & {"abandonment", "removal"}, f"{id} landed after it was called off"
        assert not causes or line in world.approved, f"{id} landed past {causes}"

    first, *others = (
        {
            x["task"]["id"]: (x["state"], x["task"]["change"], x["task"]["hold"])
            for x in clone.machine.listing()["tasks"]
        }
        for clone in world.clones
    )
    assert all(other == first for other in others)
    assert {id for id, (state, _, _) in first.items() if state == "completed"} == set(landed)
    for id, (state, change, hold) in first.items():
        if state not in ("completed", "abandoned"):
            assert hold or reasons.get(id), f"{id} is left in {state} for no reason"
            commit = change and change.get("commit")
            assert not commit or any(clone.does("cat-file", "-e", commit) for clone in world.clones)
    for clone in world.clones:
        assert clone.machine.read("mine.txt") == "not committed\n"
        assert clone.machine.git("rev-parse", "main") == hub.git("rev-parse", "main")
    if len(world.clones) == 1:  # Another clone may have to start a task afresh.
        works = {id: change.get("commit") for id, (_, change, _) in first.items() if change}
        for id, commit in (works | {id: commit for id, commit, _ in landings}).items():
            kept = world.clones[0].machine.git("show", f"{commit}:{id}.txt").split()
            assert {line for line in world.noted("reviewed") if line.startswith(f"{id}-")} <= set(kept)
