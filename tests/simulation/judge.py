"""What must hold of a landing. It goes by what people and agents really did, never by `decide`."""

from gitstate.model import events as e
from gitstate.model.task import HUMAN_REVIEW_TAG


class Violation(AssertionError):
    """Its first argument names the invariant."""


def require(condition, invariant, *details):
    if not condition:
        raise Violation(invariant, *details)


class Order:
    """A person's word against a task as it is: a command, which is in the log, or an edit of its entry."""

    def __init__(self, kind, key, text="", log_commit=0, is_binding=False):
        self.kind, self.key, self.text, self.log_commit = kind, key, text, log_commit
        self.is_binding = is_binding
        """The command reported success, and did not say that it is not yet in effect."""


class Judge:
    def __init__(self, world):
        self._world = world
        self.verified = set()
        self.approvals = set()
        self.orders = []
        self.settled = set()
        """The tasks whose text a person has chosen by a command."""
        self.goes_without_entry = set()
        self.ungated = set()
        self.taken_over = set()
        self.landings = {}

    def take_back(self, key, *kinds):
        self.orders = [x for x in self.orders if not (x.key == key and x.kind in kinds)]

    def approved(self, clone, task):
        """A person who has a rejection before them, and approves that very change, overrules it."""
        self.approvals.add(("human", task.change.id))
        for order in self.orders:
            if (order.kind, order.text) == ("reject", task.change.id) and order.log_commit & clone.log.known:
                order.text = ""

    def last_call(self):
        """What the remote has once all that is slow is over. A landing must heed it."""
        return self._world.remote.log, self._world.remote.branch

    def session_begins(self, job):
        world, base = self._world, job.start
        if job.task.state == "implement":
            self._require_a_reason_to_start(job)
        if not job.clone.target.contains(base):
            if not job.mended_on:
                world.reached["a dependant started on unlanded work"] += 1
            patch = base.patch
            require(patch.id in self._checked(), "work starts on unchecked work", patch)
            require(self._is_reviewed(patch), "work starts on unreviewed work", patch)
        for key in world.setup.entries[job.key].blocked_by:
            if key in job.clone.log.tasks:
                require(key in base.trailers, "a dependant starts without its blocker's work", job.key)

    def cleared(self, clone, tip, top, last_call):
        """The rules have given leave to put `top` on `tip`, or to open a request for that."""
        setup, (remote_log, remote_branch) = self._world.setup, last_call
        require(top.content in self.verified, "unverified work lands", top.id)
        queues = [clone.head.queue if clone.is_switched else clone.file]
        queues += [remote_branch.queue] if setup.has_remote else []
        for commit in top.history(tip):
            patch, key = commit.patch, commit.patch.key
            require(commit is top or setup.land != "pull-request", "a request has another task's work", patch)
            require(self._is_reviewed(patch), "unreviewed work lands", patch)
            if setup.has_human_gate or self._was_gate_logged(clone, key):
                require(self._is_approved(patch), "work lands past a human gate", patch)
            for order in self.orders:
                if order.key == key and _has_arrived(order, clone.log.known | remote_log, queues):
                    self._heed(order, patch)
            for blocker in setup.entries[key].blocked_by:
                if blocker in commit.parent.trailers and blocker not in tip.trailers:
                    self._world.reached["a dependant landed in its blocker's batch"] += 1
                if blocker in clone.log.tasks:
                    require(blocker in commit.parent.trailers, "a dependant lands before its blocker", patch)
                    require(commit.parent.has_work_of(blocker), "a dependant lands on a revert", patch)

    def landed(self, clone, tip, top):
        for commit in top.history(tip):
            key = commit.patch.key
            self._world.note(clone.name, "lands", commit.patch)
            require(key not in self.landings, "a task lands twice", key)
            self.landings[key] = commit
            for order in self.orders:
                if order.key == key and order.is_binding:
                    self._heed(order, commit.patch)

    def _require_a_reason_to_start(self, job):
        """Finished work is done again only for a new text, or when it is out of reach with a dead run."""
        events = [logged.event for logged in job.clone.log.events_of(job.key)]
        texts = {text.description for text in _texts(job.clone, job.key)}
        if any(isinstance(x, e.Implemented) for x in events) and len(texts) == 1:
            require(job.key in self.taken_over, "finished work is thrown away", job.key)

    def _heed(self, order, patch):
        if order.kind == "request":
            require(order.text in patch.request, "work for an old text lands", patch)
        elif order.kind == "gate":
            require(self._is_approved(patch), "work lands past a human gate", patch)
        elif order.kind == "reject":
            require(patch.id != order.text, "rejected work lands", patch)
            if patch.key not in self._world.pull_requests:  # There, merging it is the approval.
                require(self._is_approved(patch), "work lands unapproved after a rejection", patch)
        else:
            require(False, f"work lands after '{order.kind}'", patch)

    def _checked(self):
        return {id for content in self.verified for id in content.split("+")}

    def _is_reviewed(self, patch):
        return "agent_review" not in self._world.setup.gates or ("agent", patch.id) in self.approvals

    def _is_approved(self, patch):
        return ("human", patch.id) in self.approvals

    def _was_gate_logged(self, clone, key):
        return key not in self.settled and any(HUMAN_REVIEW_TAG in text.tags for text in _texts(clone, key))


def _texts(clone, key):
    events = (logged.event for logged in clone.log.events_of(key))
    return (
        x.definition if isinstance(x, e.Created) else x.entry
        for x in events
        if isinstance(x, e.Created | e.Edited)
    )


def _has_arrived(order, log, queues):
    entries = [queue.get(order.key) for queue in queues]
    match order.kind:
        case "remove":
            return None in entries
        case "gate":
            return any(entry is order.text for entry in entries)
        case "hold" | "request":
            return any(entry and order.text in (entry.hold, entry.request) for entry in entries)
    return bool(order.log_commit & log)
