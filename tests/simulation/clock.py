"""Simulated time. A routine is a generator that yields how long its next piece of work takes."""

from heapq import heappop, heappush
from itertools import count


class Process:
    """What a fault can kill or pause. Its routines stop wherever they are."""

    is_alive = True
    paused_until = 0.0


class Clock:
    def __init__(self):
        self.now = 0.0
        self._due = []
        self._order = count()

    def start(self, process, routine, delay=0.0):
        heappush(self._due, (self.now + delay, next(self._order), process, routine))

    def run(self, most_steps):
        """Whether every routine has ended within that many steps."""
        due, order = self._due, self._order
        for _ in range(most_steps):
            if not due:
                return True
            moment, _, process, routine = heappop(due)
            if not process.is_alive:
                continue
            if process.paused_until > moment:
                heappush(due, (process.paused_until, next(order), process, routine))
                continue
            self.now = moment
            if (delay := next(routine, None)) is not None:
                heappush(due, (moment + delay, next(order), process, routine))
        return False
