"""One clone: its checkout, and `transact`, permits and settling, as `gitstate/actions/` has them."""

from msgspec.structs import replace

from gitstate.model import events as e
from gitstate.model.apply import Refused
from gitstate.model.premises import stamped
from gitstate.model.transaction import as_seen
from tests.simulation.git import merged_by_block, without
from tests.simulation.log import Replica
from tests.simulation.queue_copies import Queue
from tests.simulation.remote import Link

TARGET = "main"


class Permit:
    """It lapses when its run dies or lets go of it."""

    def __init__(self, run, commits):
        self.run, self.commits = run, commits
        self.top = list(commits.values())[-1]

    @property
    def has_lapsed(self):
        return not (self.run and self.run.is_alive)


class Clone:
    def __init__(self, world, name):
        self.world, self.name = world, name
        self.head = world.remote.branch
        """The tip of its target branch."""
        self.file = self.head.queue
        """The queue in its working copy."""
        self.stash = None
        self.is_switched = False
        self.path_in_the_way = ""
        self.objects = self.head.reach
        self.log = Replica(world.log_commits)
        self.link = Link(world, self)
        self.queue = Queue(world, self)
        self.leases = {}
        self.permits = []
        self.saved_work = {}
        self.runs = []
        self.train = None

    @property
    def target(self):
        return self.link.seen.branch if self.world.setup.starts_from_remote else self.head

    def has(self, commit_id):
        return bool(self.objects & self.world.git[commit_id].bit)

    def commit(self, parent, queue, patch=None, undoes=None):
        commit = self.world.git.commit(parent, queue, patch, undoes)
        self.objects |= commit.reach
        return commit

    def fast_forward(self, new, landed=()):
        """Whether it moved. The person's edits to the queue survive."""
        base, mine = self.head.queue, self.file
        if any(
            len({base[key], mine[key], new.queue[key]}) == 3
            for key in base.keys() & mine.keys() & new.queue.keys()
        ):
            return False
        if not self.is_switched and any(
            x.patch and x.patch.path == self.path_in_the_way for x in new.history(self.head)
        ):
            return False
        self.file = without(merged_by_block(self.head.queue, self.file, new.queue), *landed)
        self.head = new
        return True

    def follow(self, landed=()):
        theirs = self.link.seen.branch
        if theirs is not self.head and theirs.contains(self.head):
            self.fast_forward(theirs, landed)

    def local_lease(self, name):
        lease = self.leases.get(name)
        return lease if lease and lease.run.is_alive else None

    def is_leftover(self, name, lease):
        held = lease.run.clone is self and self.local_lease(name)
        return lease.run.clone is self and not (held and held.nonce == lease.nonce)

    def lease_on(self, key, claims=None):
        """Only a run that has watched a lease, with its `claims`, can see it expire."""
        if lease := self.local_lease(key):
            return lease
        lease = self.link.seen.locks.get(key)
        return (
            lease if lease and (claims.is_live(key) if claims else not self.is_leftover(key, lease)) else None
        )

    def current(self, key):
        if task := self.queue.read()[key]:
            return task
        raise Refused("its entry has just left the queue")

    def transact(self, intents):
        events, reconciled = [], []
        for key, intent in intents.items():
            task = self.current(key)
            own = intent(task)
            first = self.queue.pending[key] if task.created_at else [self._entering(task)] if own else ()
            if first or any(isinstance(event, e.Reopened | e.Edited) for event in own):
                reconciled.append(key)
            events += [replace(event, task=key, at=1) for event in (*first, *own)]
        if events:
            self._append(events)
        for key in reconciled:
            self.queue.acknowledge(key)

    def record(self, seen, *events, claim=""):
        self.transact({seen.key: lambda _: as_seen(seen, events, claim)})
        return self.log.tasks[seen.key]

    def log_edits(self):
        self.queue.read()
        landing = [key for permit in self.permits for key in permit.commits]
        keys = [key for key in self.world.setup.keys if self.queue.pending[key] and key not in landing]
        self.transact(dict.fromkeys(keys, lambda _: ()))

    def refuse_while_landing(self, key):
        for permit in [x for x in self.permits if key in x.commits]:
            if not permit.has_lapsed:
                raise Refused("it is too late")
            if self.world.setup.starts_from_remote:
                if self.link.down_until > self.world.clock.now:
                    raise Refused("a push was cut short, and may have landed it")
                self.link.seen.branch = self.world.remote.branch
            self.conclude(permit)

    def conclude(self, permit):
        tasks = [self.log.tasks[key] for key in permit.commits]
        if self.target.contains(permit.top):
            self._complete([(task, permit.commits[task.key]) for task in tasks if not task.landing])
        elif announced := [task.key for task in tasks if self.name in task.announced]:
            self._append([e.LandingRetracted(self.name, task=key, at=1) for key in announced])
        self.permits.remove(permit)

    def conclude_lapsed(self, *, has_fetched=False):
        if has_fetched or not self.world.setup.starts_from_remote:
            for permit in [x for x in self.permits if x.has_lapsed]:
                self.conclude(permit)

    def refresh(self, claims=None):
        self.queue.read()
        if self.permits:
            self.conclude_lapsed()
        for key in self.head.trailers | self.link.seen.branch.trailers:
            task = self.log.tasks.get(key)
            if task and task.is_open and not self.lease_on(key, claims):
                self.notice_landing(key)
        return self.queue.read()

    def notice_landing(self, key):
        task = self.log.tasks.get(key)
        commit = self.head.trailers.get(key) or self.link.seen.branch.trailers.get(key)
        if (
            commit
            and task
            and task.is_open
            and not (task.since and self.world.git[task.since].contains(commit))
        ):
            self._complete([(task, commit)])

    def _complete(self, landed):
        if landed:
            self._append([stamped(task, e.Merged(commit.id, TARGET, at=1)) for task, commit in landed])
        for task, _ in landed:
            self.saved_work.pop(task.key, None)

    def _entering(self, task):
        earlier = self.queue.earlier_texts(task)
        return e.Created(task.id, task.definition, "implement", self.head.id, TARGET, earlier)

    def _append(self, events):
        self.log.append(events, str(self.world.random.getrandbits(30)))
        for event in events:
            self.queue.outdated.add(event.task)
            self.world.note(self.name, "logs", event)
