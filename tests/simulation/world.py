"""One schedule from start to end. The same seed always gives the same one."""

from collections import Counter
from itertools import count
from random import Random

from tests.simulation.clock import Clock
from tests.simulation.clone import Clone
from tests.simulation.ending import has_work_left, judge_the_end
from tests.simulation.git import Git
from tests.simulation.judge import Judge, require
from tests.simulation.mischief import Mischief
from tests.simulation.people import Person
from tests.simulation.remote import Remote
from tests.simulation.run import Run
from tests.simulation.setup import Setup

_MOST_STEPS = 20_000
_MOST_ROUNDS = 6


class World:
    def __init__(self, seed, reached=None, trace=None):
        self.random = Random(seed)
        self.reached = Counter() if reached is None else reached
        """How often each situation of interest has come about."""
        self._trace = trace
        self.setup = Setup(self.random)
        self.clock = Clock()
        self.new_number, self.new_version = count(1).__next__, count(1).__next__
        self.git = Git()
        self.log_commits = []
        self.remote = Remote(self.git.commit(None, self.setup.entries))
        self.pull_requests = {}
        self.clones = [Clone(self, name) for name in "XYZ"[: self.setup.clones]]
        self.judge = Judge(self)
        self.mischief = Mischief(self)

    def play(self):
        """Raises `Violation`."""
        self.note(self.setup)
        self.mischief.begin(self.setup.strikes)
        self._run_in(self.clones)
        for _ in range(self.random.choice((0, 0, 1, 2))):
            self._next_morning()
        self.note("Faults stop.")
        self.mischief.strikes_left = 0
        for clone in self.clones:
            clone.link.down_until, clone.link.loses_reply = 0, False
        for _ in range(_MOST_ROUNDS):
            self._sync_all()
            before = [clone.target for clone in self.clones], self._states()
            if not (idle := [clone for clone in self.clones if has_work_left(self, clone)]):
                break
            self._run_in(idle)
            if before == ([clone.target for clone in self.clones], self._states()):
                break
        self._sync_all()
        judge_the_end(self)

    def about(self, seconds):
        return seconds * (0.3 + 1.4 * self.random.random())

    def is_unlucky(self):
        return self.random.random() < self.setup.bad_luck

    def act(self, person, action):
        self.note(person.name, action)
        getattr(person, action)()

    def note(self, *parts):
        if self._trace is not None:
            self._trace.append(f"{self.clock.now:7.3f} {' '.join(map(_brief, parts))}")

    def _run_in(self, clones):
        for clone in clones:
            Run(self, clone)
        require(self.clock.run(_MOST_STEPS), "a run goes round in circles")
        require(not any(run.is_alive for clone in self.clones for run in clone.runs), "a run hangs")

    def _next_morning(self):
        """People answer what waits for them, and run again."""
        choice = self.random.choice
        for clone in self.clones:
            self.act(Person(self, clone, ""), "sync")
        for key in self.random.choices(self.setup.keys, k=len(self.setup.keys) + len(self.clones) - 1):
            person = Person(self, choice(self.clones), key)
            self.act(
                person, choice(("approve", "approve", "approve", "reject", "reject", "reword", "abandon"))
            )
            self.act(person, choice(("go_on", "merge_request", "push", "sync", "status")))
        if clones := [clone for clone in self.clones if has_work_left(self, clone)]:
            self.mischief.begin(self.setup.strikes // 2)
            self._run_in(clones)

    def _sync_all(self):
        """Until no clone has anything to add."""
        for _ in range(_MOST_ROUNDS):
            before = len(self.log_commits), self.remote.log
            for clone in self.clones:
                Person(self, clone, "").sync()
                clone.refresh()
                clone.log_edits()
            if before == (len(self.log_commits), self.remote.log):
                return
        require(False, "the clones go on logging with nothing new")

    def _states(self):
        return [{key: (x.state, x.change) for key, x in clone.log.tasks.items()} for clone in self.clones]


def _brief(part):
    """An event without its empty fields, and an entry as its text."""
    if not hasattr(part, "trigger"):
        return str(part)
    fields = (
        (name, getattr(part, name)) for name in part.__struct_fields__ if name not in ("task", "at", "gates")
    )
    said = (
        f"{name}={getattr(value, 'description', value)!r}" for name, value in fields if value or name == "on"
    )
    return f"{part.task} {part.trigger} {' '.join(said)}"
