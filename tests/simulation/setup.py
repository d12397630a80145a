"""What a seed fixes before anything happens: the clones, the way to land, the settings and the queue."""

from gitstate.model.decide import Policy
from gitstate.model.run.state import Schedule
from gitstate.model.values import Gate
from tests.simulation.claims import HEARTBEAT
from tests.simulation.clone import TARGET
from tests.simulation.entries import Entry
from tests.simulation.job import CHECK

_WAYS = ("local", "local", "local", "push", "push", "push", "pull-request", "none")
_LANDS = {"local": "target", "push": "target", "pull-request": "request", "none": "nothing"}


class Setup:
    def __init__(self, random):
        self.land = random.choice(_WAYS)
        self.clones = random.choice((1, 1, 2, 2, 2, 3))
        self.is_shared = self.clones > 1 or random.random() < 0.2
        self.starts_from_remote = self.land in ("push", "pull-request")
        self.has_remote = self.is_shared or self.starts_from_remote
        self.stack = random.choice((0, 1, 3, 3))
        self.check_seconds = random.choice((0.03, 0.1, 0.3))
        self.bad_luck = random.choice((0, 0.1, 0.3))
        self.strikes = random.choice((0, 3, 6, 9, 12, 16))
        self.has_human_gate = random.random() < 0.1
        self.gates = {"verification": Gate(2, command=CHECK)}
        self.gates |= {"agent_review": Gate(2)} if random.random() < 0.5 else {}
        self.gates |= {"human_review": Gate(2)} if self.has_human_gate else {}
        self.is_crowded = self.clones > 1 and random.random() < 0.2
        """Every clone has work, and somebody else pushes too, so landings race."""
        is_busy = self.clones == 1 and random.random() < 0.3
        """One run has several tasks at once, so its train is long."""
        self.keys = "abcd"[: 4 if self.is_crowded or is_busy else random.choice((1, 2, 2, 2, 3, 3, 4))]
        self.paths = {key: "common" if random.random() < 0.5 else key for key in self.keys}
        dependence = 0.1 if self.is_crowded else 0.35
        self.entries = {
            key: Entry(
                key,
                tuple(x for x in self.keys[:place] if random.random() < dependence),
                random.random() < 0.15,
            )
            for place, key in enumerate(self.keys)
        }
        jobs = 3 if is_busy else random.choice((1, 1, 2) if self.clones > 1 else (1, 2, 3))
        checks = random.randint(1, jobs) if jobs > 1 or self.is_shared else 0
        self.schedule = Schedule(
            Policy(TARGET, _LANDS[self.land]),
            tuple(range(jobs)),
            tuple(range(jobs, jobs + checks)),
            self.has_remote,
            heartbeat=HEARTBEAT,
            net_wait=1,
            net_max_wait=random.choice((1, 60)),
        )

    def __str__(self):
        return "\n".join(f"{name}: {value}" for name, value in vars(self).items())
