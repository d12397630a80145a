"""A toy git. A tree is some patches and a queue, history is linear, and a set of commits is a bit mask."""

from typing import NamedTuple


class Patch(NamedTuple):
    """What one session wrote."""

    id: str
    key: str
    path: str
    request: str = ""
    flaw: str = ""
    """A "broken" patch fails the check alone. Two "fragile" ones fail it together."""


class Commit:
    """`patch` is the task's work that it adds, and `undoes` the task's work that it reverts."""

    def __init__(self, number, parent, queue, patch, undoes):
        self.id, self.bit, self.parent, self.queue = f"c{number}", 1 << number, parent, queue
        self.patch, self.undoes = patch, undoes
        self.reach, self.code, self.trailers = self.bit, (), {}
        if parent:
            self.reach, self.code, self.trailers = self.bit | parent.reach, parent.code, parent.trailers
        if patch:
            self.code, self.trailers = (*self.code, patch), self.trailers | {patch.key: self}
        if undoes:
            self.code = tuple(x for x in self.code if x != undoes)
        self.content = "+".join(sorted([x.id for x in self.code]))

    def contains(self, other):
        return bool(self.reach & other.bit)

    def history(self, since=None):
        """Newest first."""
        commit = self
        while commit and not (since and since.contains(commit)):
            yield commit
            commit = commit.parent

    def merge_base(self, other):
        return next(commit for commit in self.history() if other.contains(commit))

    def has_work_of(self, key):
        return any(patch.key == key for patch in self.code)

    def passes(self):
        flaws = [patch.flaw for patch in self.code]
        return "broken" not in flaws and flaws.count("fragile") < 2

    def conflicts_on(self, onto):
        """Whether the file that it changes is not there as it found it."""
        path = self.patch.path
        return {x for x in self.parent.code if x.path == path} != {x for x in onto.code if x.path == path}


class Git(dict):
    """Every commit that any clone has made, by id."""

    def __init__(self):
        super().__init__()
        self.resolved = {}
        """For each change that resolved a conflict: the one before it, and the rival's patch under it."""

    def commit(self, parent, queue, patch=None, undoes=None):
        commit = Commit(len(self), parent, queue, patch, undoes)
        self[commit.id] = commit
        return commit


def without(queue, *keys):
    return {key: entry for key, entry in queue.items() if key not in keys}


def merged_by_block(base, ours, theirs):
    """Where both sides changed an entry, ours stays."""
    if ours == base:
        return theirs
    merged = {key: (theirs if ours.get(key) == base.get(key) else ours).get(key) for key in ours | theirs}
    return {key: entry for key, entry in merged.items() if entry}
