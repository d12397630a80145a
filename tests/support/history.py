"""Fills a real repository with a made-up history, for tests, pictures and benchmarks."""

import heapq
import random
import time
from pathlib import Path
from unittest import mock

from msgspec.structs import replace

from gitstate.actions.lookup import find
from gitstate.actions.settle import refresh
from gitstate.actions.transact import log_new, record
from gitstate.actions.workspace import Workspace
from gitstate.model import events as e
from gitstate.model.names import slug
from gitstate.model.slices import Slice
from gitstate.model.usage import Usage
from gitstate.model.values import Change, Claim, Definition, Finding, Gate, Review, Verification

BATCH = 2000
SLOTS = (("builder", 0), ("builder", 1), ("builder", 2), ("laptop", 0))
AGENTS = (("claude-code", "large"), ("claude-code", "small"), ("codex", "medium"))
VERBS = ("Fix", "Add", "Speed up", "Test", "Document", "Simplify", "Log", "Validate")
THINGS = (
    *("retries", "pagination", "rate limits", "timeouts", "caching", "error messages", "token refresh"),
    *("time zones", "CSV export", "webhooks", "Unicode names", "empty input", "permissions"),
)
AREAS = ("client", "indexer", "exporter", "importer", "scheduler", "dashboard", "mailer")
CHECK = "make test"
GATES = {"verification": Gate(3, command=CHECK), "agent_review": Gate(5)}
FAILURE = "FAILED tests/test_client.py::test_gives_up - assert 4 == 3\n1 failed, 211 passed"
PATCH = '''import time


def retry(call, attempts=3):
    """Calls again after a timeout, waiting twice as long each time."""
    for attempt in range(attempts - 1):
        try:
            return call()
        except TimeoutError:
            time.sleep(2**attempt)
    return call()
'''
# How the tasks that were worked ended, and what the others are, by weight.
WORKED = {"completed": 960, "abandoned": 20, "blocked": 3, "human_review": 3}
LATEST = ("human_review", "completed", "blocked", "completed", "completed", "human_review")
UNWORKED = {"implement": 80, "specify": 8, "idea": 12}


def fill(path, tasks=10_000, *, seed=0, now=None, batch=BATCH):
    """Logs this many tasks, about ten events each, that end at `now`. Returns their ids, oldest first.

    Three in four were worked, on two machines. They share one real change, on the branch `made-up-work`.
    """
    with Workspace(Path(path)) as workspace:
        refresh(workspace)
        story = _Story(workspace, random.Random(seed))
        worked = tasks * 3 // 4
        for left in reversed(range(worked)):
            story.work(LATEST[left] if left < len(LATEST) else story.pick(WORKED))
        for _ in range(tasks - worked):
            story.create(story.pick(UNWORKED), 0)
        shift = int(now or time.time()) - 60 - max((event.at for event in story.events), default=0)
        events = sorted((replace(x, at=x.at + shift) for x in story.events), key=lambda event: event.at)
        # The store stamps events with the present, and these happened earlier.
        with mock.patch("gitstate.store.writer.replace", lambda event, at: event):
            for start in range(0, len(events), batch):
                log_new(workspace, events[start : start + batch])
        refresh(workspace)
        return story.ids


def log(repo, id, *events):
    """Logs events of one task, with no command and no runner."""
    with Workspace(repo.path) as workspace:
        refresh(workspace)
        record(workspace, find(workspace, id).task, *events)


class _Story:
    def __init__(self, workspace, dice):
        self.dice = dice
        self.target = workspace.target
        self.base = workspace.repository.tip(self.target)
        self.commit = _side_commit(workspace, self.base)
        self.events, self.ids, self.unfinished = [], [], []
        self.free_slots = [(0, slot) for slot in SLOTS]
        self.key, self.clock, self.slot, self.agent = "", 0, SLOTS[0], AGENTS[0]

    def pick(self, weights):
        return self.dice.choices(list(weights), list(weights.values()))[0]

    def log(self, event):
        self.events.append(replace(event, task=self.key, at=self.clock))

    def create(self, state, clock, *, is_worked=False):
        dice, number = self.dice, len(self.ids) + 1
        verb, thing, area = dice.choice(VERBS), dice.choice(THINGS), dice.choice(AREAS)
        id = f"{slug(f'{area} {thing}')}-{number}"
        earlier = self.ids[-20:] if is_worked else self.unfinished[-6:]
        count = min(self.pick({0: 6, 1: 3, 2: 1}), len(earlier)) if state == "implement" else 0
        definition = Definition(
            f"{verb} {thing} in the {area}",
            f"The {area} does not handle {thing} well. Change that, and cover it with a test.",
            self.pick({"P0": 1, "P1": 4, "P2": 8, "P3": 3, None: 2}),
            (area,),
            {"team": dice.choice(("core", "platform"))},
            tuple(dice.sample(earlier, count)),
        )
        self.key, self.clock = f"{dice.getrandbits(64):016x}", clock
        self.log(e.Created(id, definition, state, self.base))
        self.ids.append(id)
        if state == "implement" and not is_worked:
            self.unfinished.append(id)

    def work(self, ending):
        clock, self.slot = heapq.heappop(self.free_slots)
        self.agent = self.dice.choice(AGENTS)
        self.create("implement", clock, is_worked=True)
        self._play(ending)
        if ending in ("blocked", "human_review"):
            self.log(e.Released())
            self.unfinished.append(self.ids[-1])
        heapq.heappush(self.free_slots, (self.clock + self.dice.randint(10, 240), self.slot))

    def _play(self, ending):
        gates = GATES | ({"human_review": Gate(3)} if ending == "human_review" else {})
        parts = ("tests", "change", "docs") if ending == "human_review" or self.dice.random() < 0.1 else ()
        if parts:
            slices = tuple(Slice(part, f"Write the {part}", f"The {part} are in place.") for part in parts)
            self.log(e.Specified("Tests first, then the change, then the docs.", slices=slices))
        self.log(
            e.Claimed(Claim(f"slot {self.slot[1]} on {self.slot[0]}", True), self.target, self.base, gates)
        )
        for part in parts or ("",):
            self._session("implement", 900, part)
            if part:
                self.log(e.SliceCompleted(part, summary=f"Wrote the {part}."))
        if ending == "abandoned":
            return self.log(e.Abandoned("no longer needed"))
        change = self._change()
        self.log(e.Implemented(change))
        for _ in range(3 if ending == "blocked" else self.pick({0: 7, 1: 2, 2: 1})):
            self._verify(change, False)
            change = self._fix()
        self._verify(change, ending != "blocked")
        if ending == "blocked":
            return None
        for _ in range(self.pick({0: 7, 1: 3})):
            finding = Finding(
                "The last error is swallowed.", "retry.py", 9, "major", "Log it before waiting."
            )
            self._review(change, "One thing to fix.", finding)
            change = self._fix()
            self._verify(change, True)
        self._review(change, "Does what the task asks, and is tested.")
        return self.log(e.Merged(self.base, self.target)) if ending == "completed" else None

    def _change(self):
        content = f"{self.dice.getrandbits(160):040x}"
        return Change(content, content, self.base, self.commit)

    def _fix(self):
        self._session("fix", 400)
        change = self._change()
        self.log(e.Revised(change))
        return change

    def _verify(self, change, passed):
        seconds = self.dice.randint(20, 90)
        self.clock += seconds
        output = "" if passed else FAILURE
        self.log(e.Verified(Verification(passed, change.content, CHECK, output, seconds=seconds)))

    def _review(self, change, summary, *findings):
        self._session("review", 200)
        review = Review("agent", not findings, self.agent[0], summary, findings, change.id, in_session=True)
        self.log(e.Reviewed(review))

    def _session(self, role, typical_seconds, part=""):
        seconds = int(typical_seconds * self.dice.uniform(0.3, 1.7))
        self.clock += seconds
        usage = Usage(
            seconds * 40, seconds * 600, seconds * 12, round(seconds * self.dice.uniform(4, 9) / 1e4, 4)
        )
        (host, slot), (backend, model) = self.slot, self.agent
        self.log(e.SessionEnded(role, backend, seconds, slot, model, usage, host=host, slice=part))


def _side_commit(workspace, base):
    git = workspace.repository.git
    blob = git.text("hash-object", "-w", "--stdin", input=PATCH.encode())
    listing = git.run("ls-tree", base) + f"100644 blob {blob}\tretry.py\n".encode()
    commit = git.text(
        "commit-tree", git.text("mktree", input=listing), "-p", base, "-m", "Retry after a timeout"
    )
    git.run("update-ref", "refs/heads/made-up-work", commit)
    return commit
