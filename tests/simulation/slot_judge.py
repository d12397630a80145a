"""What must hold of the orders that one run's coordinator gives."""

from msgspec.structs import replace

from gitstate.model.decide import Land, Verify, decide
from gitstate.model.run import messages as m
from tests.simulation.judge import require


class SlotJudge:
    def __init__(self, world, schedule):
        self._world, self._schedule = world, schedule
        self._busy = {}
        """The order that is being carried out, by slot."""
        self._train = []
        self._ready = set()
        self._collided = {}
        """The paths of the tasks that have come back from the train."""

    def told(self, message):
        if isinstance(message, m.Finished):
            del self._busy[message.slot]
            self._take_in(message.standings)
        elif isinstance(message, m.Looked):
            self._take_in(message.claimed)

    def ordered(self, effect):
        if isinstance(effect, m.Look):
            return
        keys, schedule = _keys_of(effect), self._schedule
        for other in self._busy.values():
            require(set(keys).isdisjoint(_keys_of(other)), "a task has two workers", effect)
            require(not type(other) is type(effect) is m.LandBatch, "two batches land at once", effect)
        if isinstance(effect, m.PutDown):
            self._collided.pop(effect.key, None)
            self._train = [key for key in self._train if key != effect.key]
            return
        is_check = isinstance(effect, m.LandBatch) or isinstance(effect.step, Verify)
        pool = schedule.check_slots if is_check and schedule.check_slots else schedule.session_slots
        require(effect.slot in pool, "a slot of the wrong pool is used", effect)
        require(effect.slot not in self._busy, "a slot has two workers", effect)
        self._busy[effect.slot] = effect
        if isinstance(effect, m.Do) and effect.key in self._collided:
            for ahead in self._train[: self._train.index(effect.key)]:
                is_rival = self._collided[effect.key] & self._collided.get(ahead, frozenset())
                is_on_top = ahead in self._ready and effect.on
                require(is_on_top or not is_rival, "a collision is mended out of order", effect)

    def _take_in(self, standings):
        for standing in standings:
            key = standing.facts.task.key
            facts = replace(standing.facts, ahead=frozenset(self._train))
            self._ready.discard(key)
            if standing.collision:
                self._collided[key] = standing.paths or self._collided.get(key, frozenset())
                self._world.reached["a task came back from the train"] += 1
            elif isinstance(decide(facts, self._schedule.policy), Land):
                self._ready.add(key)
                self._train += [] if key in self._train else [key]


def _keys_of(effect):
    return effect.keys if isinstance(effect, m.LandBatch) else (effect.key,)
