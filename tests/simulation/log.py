"""The clones' logs. A set of log commits is a bit mask, and the shipping fold gives the tasks."""

from gitstate.model.apply import apply
from gitstate.model.fold import Logged, Position, advance, fold


class Replica:
    """The log commits that one clone has, out of `commits`, which is every one that was written."""

    def __init__(self, commits):
        self._commits = commits
        self._events = {}
        self._last = {}
        self._clock = 0
        self.known = 0
        self.tip = 0
        """What a push of this clone's log carries."""
        self.tasks = {}

    def append(self, events, id):
        """Raises `Refused` and stores nothing, unless every event applies."""
        tasks = {}
        for event in events:
            tasks[event.task] = apply(tasks.get(event.task) or self.tasks.get(event.task), event)
        self._clock += 1
        commit = [Logged(Position(self._clock, id, index), event) for index, event in enumerate(events)]
        self.tip = self.known = self.known | 1 << len(self._commits)
        self._commits.append(commit)
        for logged in commit:
            self._events.setdefault(logged.event.task, []).append(logged)
            self._last[logged.event.task] = logged.position
        self.tasks |= tasks

    def take_in(self, mask):
        """Returns the keys of the tasks that have new events."""
        new, self.known = mask & ~self.known, self.known | mask
        is_in_order = {}
        while new:
            lowest = new & -new
            new ^= lowest
            for logged in self._commits[lowest.bit_length() - 1]:
                key, position = logged.event.task, logged.position
                self._clock = max(self._clock, position.clock)
                self._events.setdefault(key, []).append(logged)
                is_last = key not in self._last or self._last[key] < position
                is_in_order[key] = is_last and is_in_order.get(key, True)
                if is_last:
                    self._last[key] = position
                if is_in_order[key]:
                    self.tasks[key] = advance(self.tasks.get(key), logged)[0]
        for key in is_in_order:
            if not is_in_order[key]:
                self.tasks[key] = fold(self._events[key])[0]
        return is_in_order.keys()

    def events_of(self, key):
        return self._events.get(key, ())
