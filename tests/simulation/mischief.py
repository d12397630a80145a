"""When people act and faults strike: at random times, and at the worst moments of a task."""

from gitstate.model.run.messages import Changed
from tests.simulation.claims import HEARTBEAT
from tests.simulation.clock import Process
from tests.simulation.people import Person
from tests.simulation.run import Run

_EDITS = ("reword", "reword", "hold", "lift_hold", "add_gate", "drop_gate", "remove", "put_back")
_GIT = ("stash", "switch", "get_in_the_way", "commit", "revert", "pull", "push", "commit_elsewhere")
_COMMANDS = ("status", "sync", "approve", "approve", "reject", "abandon", "stop", "go_on", "merge_request")
_FAULTS = ("kill", "kill", "pause", "pause", "lose_network", "lose_reply", "interrupt", "start_run")
_NEXT = dict.fromkeys(_EDITS, ("push", "push", "sync", "stash", "status"))
_NEXT |= dict.fromkeys(("approve", "reject", "abandon", "stop", "go_on"), ("sync",))
"""What a person is likely to do right afterwards."""


class Mischief:
    def __init__(self, world):
        self._world, self._random = world, world.random
        self.strikes_left = 0
        # A few kinds in one schedule meet each other more often than all of them would.
        self._kinds = [world.random.choice(kinds) for kinds in (_EDITS, _GIT, _COMMANDS, _FAULTS)]
        self._kinds += world.random.choices((*_EDITS, *_COMMANDS, *_FAULTS, *_FAULTS), k=2)
        self._kinds += ["commit_elsewhere"] * 3 if world.setup.is_crowded else []

    def begin(self, strikes):
        self.strikes_left = strikes
        self._world.clock.start(Process(), self._now_and_then())

    def may_strike(self, clone, key):
        if not self.strikes_left or self._random.random() > 0.2:
            return False
        self._strike(clone if self._random.random() < 0.6 else self._random.choice(self._world.clones), key)
        return True

    def may_kill(self, run):
        """Between two steps that nothing else can come between."""
        if self.strikes_left and "kill" in self._kinds and self._random.random() < 0.2:
            self._kill(run.clone, run)
        return not run.is_alive

    def _now_and_then(self):
        for _ in range(self.strikes_left):
            yield self._world.about(0.25)
            if self.strikes_left:
                self._strike(
                    self._random.choice(self._world.clones), self._random.choice(self._world.setup.keys)
                )

    def _strike(self, clone, key):
        self.strikes_left -= 1
        kind, runs = self._random.choice(self._kinds), [run for run in clone.runs if run.is_alive]
        if kind in _FAULTS:
            self._world.note(clone.name, "suffers", kind)
            getattr(self, f"_{kind}")(clone, self._random.choice(runs) if runs else None)
            return
        self._world.act(Person(self._world, clone, key), kind)
        if kind in _NEXT and self._random.random() < 0.5:
            self._world.act(Person(self._world, clone, key), self._random.choice(_NEXT[kind]))
        for run in runs:
            if run.state.wants_work:
                run.send(Changed())

    def _kill(self, clone, run):
        if run:
            self._world.note(run.name, "is killed")
            run.is_alive = False

    def _pause(self, clone, run):
        if run:
            run.paused_until = self._world.clock.now + self._world.about(5 * HEARTBEAT)

    def _lose_network(self, clone, run):
        clone.link.down_until = self._world.clock.now + self._world.about(3 * HEARTBEAT)

    def _lose_reply(self, clone, run):
        clone.link.loses_reply = True

    def _interrupt(self, clone, run):
        if run:
            run.close(at_once=self._random.random() < 0.5)

    def _start_run(self, clone, run):
        Run(self._world, clone)
