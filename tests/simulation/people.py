"""What a person does in one clone, to one task: with an editor, with git, and with git grind."""

from contextlib import suppress
from types import SimpleNamespace

from gitstate.actions.guards import not_yet_in_effect
from gitstate.model import events as e
from gitstate.model.apply import Refused
from gitstate.model.entry_edits import edit
from gitstate.model.values import Review
from tests.simulation.git import merged_by_block, without
from tests.simulation.judge import Order


class Person:
    def __init__(self, world, clone, key):
        self._world, self._judge, self._clone, self._key = world, world.judge, clone, key
        self.name = f"{clone.name}'s person, on {key}:"

    def reword(self):
        text = f"version {self._world.new_version()}."
        if self._edit(request=text):
            self._judge.take_back(self._key, "request")
            self._judge.orders.append(Order("request", self._key, text))
            self._note_dependants("reword")

    def hold(self):
        text = f"reason {self._world.new_version()}"
        if self._edit(hold=text):
            self._judge.take_back(self._key, "hold")
            self._judge.orders.append(Order("hold", self._key, text))

    def lift_hold(self):
        if self._edit(hold=""):
            self._judge.take_back(self._key, "hold")

    def add_gate(self):
        if self._edit(is_gated=True) and self._key not in self._judge.ungated:
            self._judge.orders.append(Order("gate", self._key, self._clone.file[self._key]))

    def drop_gate(self):
        if self._edit(is_gated=False):
            self._judge.take_back(self._key, "gate")
            self._judge.ungated.add(self._key)

    def remove(self):
        if self._key in self._clone.file and not self._clone.is_switched:
            self._clone.file = without(self._clone.file, self._key)
            if self._key not in self._judge.goes_without_entry:
                self._judge.orders.append(Order("remove", self._key))

    def put_back(self):
        clone, key = self._clone, self._key
        if key not in clone.file and not clone.is_switched:
            entry = next(x.queue[key] for x in clone.head.history() if key in x.queue)
            clone.file = clone.file | {key: entry}
            self._judge.take_back(key, "remove", "hold", "request", "gate")

    def stash(self):
        """Or pops the stash, if there is one."""
        clone = self._clone
        if clone.stash and not clone.is_switched:
            clone.file = self._joined(clone.stash.parent.queue, clone.file, clone.stash.queue)
            clone.stash = None
        elif clone.file != clone.head.queue:
            clone.stash, clone.file = clone.commit(clone.head, clone.file), clone.head.queue

    def switch(self):
        """To another branch, or back."""
        self.commit()
        self._clone.is_switched = not self._clone.is_switched

    def get_in_the_way(self):
        self._clone.path_in_the_way = self._world.setup.paths[self._key]

    def commit(self):
        if self._clone.file != self._clone.head.queue:
            self._clone.head = self._clone.commit(self._clone.head, self._clone.file)

    def revert(self):
        """The task's landing, which brings its entry back."""
        clone = self._clone
        if not clone.is_switched and clone.head.has_work_of(self._key):
            self.commit()
            landing = clone.head.trailers[self._key]
            clone.file = merged_by_block(landing.queue, clone.file, landing.parent.queue)
            clone.head = clone.commit(clone.head, clone.file, undoes=landing.patch)

    def pull(self):
        clone = self._clone
        if clone.is_switched or not self._is_online():
            return False
        clone.link.fetch_at_once()
        top = clone.link.seen.branch
        if not clone.head.contains(top):
            for own in reversed(list(clone.head.history(top))):
                queue = self._joined(own.parent.queue, own.queue, top.queue)
                top = clone.commit(top, queue, own.patch, own.undoes)
            clone.file, clone.head = self._joined(clone.head.queue, clone.file, top.queue), top
        return True

    def push(self):
        self.commit()
        if self.pull():
            self._world.remote.branch = self._clone.link.seen.branch = self._clone.head

    def commit_elsewhere(self):
        """As a colleague without git grind, so that a landing loses its race."""
        remote = self._world.remote
        remote.branch = self._world.git.commit(remote.branch, remote.branch.queue)

    def merge_request(self):
        remote, commit = self._world.remote, self._world.pull_requests.get(self._key)
        if commit and self._key not in remote.branch.trailers and not commit.conflicts_on(remote.branch):
            remote.branch = self._world.git.commit(remote.branch, remote.branch.queue, commit.patch)
            self._judge.landings[self._key] = remote.branch

    def status(self):
        self._clone.refresh()

    def sync(self):
        clone, remote = self._clone, self._world.remote
        if not self._is_online():
            return
        clone.link.fetch_at_once()
        clone.conclude_lapsed(has_fetched=True)
        clone.refresh()
        clone.log_edits()
        if self._world.setup.is_shared:
            remote.log |= clone.log.tip
            locks = remote.locks.items()
            remote.locks = {x: y for x, y in locks if not (isinstance(x, str) and clone.is_leftover(x, y))}
            clone.link.seen.locks = remote.locks

    def approve(self):
        if (task := self._at_human_gate()) and self._record(task, _verdict(task, True)):
            self._judge.approved(self._clone, task)

    def reject(self):
        task = self._open_task()
        task = task if task and task.state == "merge" and not task.pull_request else self._at_human_gate()
        if task and self._record(task, _verdict(task, False)):
            self._ordered("reject", task, task.change.id)

    def abandon(self):
        if (task := self._open_task()) and self._record(task, e.Abandoned("not wanted")):
            self._ordered("abandon", task)

    def stop(self):
        if (task := self._open_task()) and not task.held and self._record(task, e.Held()):
            self._ordered("stop", task)

    def go_on(self):
        """`queue add`, which also settles any doubt about the entry."""
        if not (task := self._open_task()):
            return
        text, logged = self._clone.queue.text_here(self._key), task.definition
        events = [e.Held(False)] if task.held else []
        events += [e.Withdrawn(copy, on=False) for copy in task.withdrawn_from]
        differs = text and (text.source.digest, text.tags) != (logged.source.digest, logged.tags)
        settles = task.created_at and (task.clashes or (differs and not task.held))
        events += [edit(text or logged, logged, settles=True)] if settles else []
        if events and self._record(task, *events):
            self._judge.take_back(self._key, "stop", "remove")
            if task.withdrawn_from:
                self._judge.goes_without_entry.add(self._key)
            if settles:
                self._judge.take_back(self._key, "hold", "request", "gate")
                self._judge.settled.add(self._key)

    def _edit(self, **fields):
        clone, entry = self._clone, self._clone.file.get(self._key)
        if clone.is_switched or not entry or entry._replace(**fields) == entry:
            return False
        clone.file = clone.file | {self._key: entry._replace(**fields)}
        return True

    def _joined(self, base, ours, theirs):
        """A person who resolves a conflict has seen both sides, and has the last word."""
        for key in self._world.setup.keys:
            if len({base.get(key), ours.get(key), theirs.get(key)}) == 3:
                self._judge.take_back(key, "remove", "hold", "request", "gate")
        return merged_by_block(base, ours, theirs)

    def _is_online(self):
        return self._world.setup.has_remote and self._clone.link.down_until <= self._world.clock.now

    def _open_task(self):
        task = self._clone.refresh()[self._key]
        return task if task and task.is_open else None

    def _at_human_gate(self):
        task = self._open_task()
        return task if task and task.state == "human_review" and not self._clone.lease_on(task.key) else None

    def _record(self, task, *events):
        with suppress(Refused):
            self._clone.refuse_while_landing(task.key)
            return self._clone.record(task, *events)
        return None

    def _ordered(self, kind, task, change=""):
        """The shipping words say whether it is in effect."""
        lease = self._clone.lease_on(task.key)
        workspace = SimpleNamespace(
            settings=SimpleNamespace(remote=self._world.setup.is_shared),
            lease_on=lambda _: lease and SimpleNamespace(holder=lease.run.name),
            leases=SimpleNamespace(is_local=lambda _: self._clone.local_lease(task.key)),
        )
        is_binding = "not yet in effect" not in not_yet_in_effect(workspace, task)
        log_commit = 1 << (len(self._world.log_commits) - 1)
        self._judge.orders.append(Order(kind, task.key, change, log_commit, is_binding))
        self._note_dependants(kind)

    def _note_dependants(self, kind):
        tasks = self._clone.log.tasks
        if (
            self._key in tasks
            and tasks[self._key].state != "completed"
            and any(self._key in x.definition.blocked_by and x.change for x in tasks.values())
        ):
            self._world.reached[f"'{kind}' hit a blocker under its dependant"] += 1


def _verdict(task, is_approved):
    return e.Reviewed(Review("human", is_approved, "a person", change=task.change.id))
