"""`step(state, message, now)`: all of a run's scheduling, with no I/O and no clock of its own."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from gitstate.model.decide import Done, Land, Review, Verify, Wait, decide
from gitstate.model.run import messages as m
from gitstate.model.run import train
from gitstate.model.run.backoff import outage_pause
from gitstate.model.run.state import HeldTask, State

_LONGEST_POLL = 15.0
_SHORTEST_POLL = 0.25
_PAUSED_POLL = 0.5
_TURN_POLL = 0.1
"""The share of a check's time after which a machine asks again whether it is its turn to land."""


def step(state: State, message: m.Message, now: float) -> tuple[State, list[m.Effect]]:
    turn = _Turn(replace(state, tasks=dict(state.tasks), wake_at=math.inf), now)
    turn.receive(message)
    turn.hand_out()
    return turn.state, turn.effects


class _Turn:
    """One call of `step`, on its own copy of the state."""

    def __init__(self, state: State, now: float) -> None:
        self.state, self.schedule, self.now = state, state.schedule, now
        self.effects: list[m.Effect] = []

    def receive(self, message: m.Message) -> None:
        state = self.state
        match message:
            case m.Changed():
                self._look_soon()
            case m.Closed():
                state.is_closed, state.is_stopping = True, state.is_stopping or message.at_once
            case m.Looked():
                self._looked(message)
            case m.Finished():
                self._finished(message)
            case m.Released():
                del state.tasks[message.key]
                self._look_soon()
                if self.schedule.cool and not state.is_closed:
                    state.rest_until = self.now + self.schedule.cool
                    self.effects.append(m.Report("cooling_down", waits=self.schedule.cool))

    def hand_out(self) -> None:
        """Gives the free slots something to do.

        Finished work comes before fresh work, so that little is left half done. Only the last few tasks of
        the queue go before reviews, which can then fill the time in which those are checked.
        """
        state = self.state
        for key, _ in self._waiting() if state.is_stopping else ():
            self._put_down(key)
        self._start_train()
        is_last_round = state.left <= len(self.schedule.session_slots)
        self._start_steps(with_reviews=not is_last_round)
        if is_last_round and state.left:
            self._start_look()
        if is_last_round and not (state.left and state.is_looking):
            self._start_steps(with_reviews=True)
        self._start_train()  # With what the checks have left of the pool.
        self._start_look()

    def _start_steps(self, *, with_reviews: bool) -> None:
        """A review that other tasks wait for is started in any case."""
        state = self.state
        for key, task in sorted(self._waiting(), key=_urgency):
            if isinstance(task.step, Review) and not (with_reviews or task.has_dependants or task.collision):
                continue
            pool = self.schedule.check_slots if isinstance(task.step, Verify) else ()
            free = self._free(pool or self.schedule.session_slots)
            if task.step and free and not (isinstance(task.step, Land) or train.is_behind(state, task)):
                slot = task.last_slot if task.last_slot in free else free[0]
                assert slot is not None
                state.tasks[key] = replace(task, slot=slot, last_slot=slot, since=self.now)
                is_idle = bool(pool) and not any(
                    isinstance(x.step, Verify | Land) for _, x in self._waiting()
                )
                self.effects.append(m.Do(key, task.step, slot, is_idle, train.mended_on(state, task)))

    def _looked(self, looked: m.Looked) -> None:
        state = self.state
        is_stale, state.is_looking, state.is_look_stale = state.is_look_stale, False, False
        for standing in looked.claimed:
            self._take_in(standing)
        if looked.is_paused:
            state.look_at = self.now + _PAUSED_POLL
        elif looked.outage:
            state.look_at = self._after_outage(looked.outage)
        else:
            self._remote_answers()
            if looked.claimed:
                if state.empty_since is not None:
                    self.effects.append(m.Report("queue_refilled"))
                state.idle_since = state.empty_since = None
                state.has_looked_twice, state.last_note = False, ""
            state.is_exhausted, state.left = looked.is_exhausted, looked.left
            if looked.is_exhausted and not is_stale:
                state.look_at = self.now + self._pause(looked)

    def _pause(self, looked: m.Looked) -> float:
        """With nothing to take. What changes in this clone cuts a pause short; a remote has to be asked."""
        state, schedule = self.state, self.schedule
        state.idle_since = self.now if state.idle_since is None else state.idle_since
        poll = min(max((self.now - state.idle_since) / 4, _SHORTEST_POLL), _LONGEST_POLL, schedule.heartbeat)
        poll = poll if schedule.has_remote else math.inf
        if state.tasks or looked.awaited_holder:
            state.has_looked_twice = False
        if state.tasks:
            return poll
        if looked.awaited_holder:
            self._report("waiting_for_others", f"waiting for tasks held by {looked.awaited_holder}")
            return min(poll, _LONGEST_POLL)
        state.empty_since = self.now if state.empty_since is None else state.empty_since
        left = math.inf if schedule.watch else state.empty_since + schedule.empty_queue_wait - self.now
        if left <= 0:  # A lease that kept us off a task may have ended or expired since.
            state.is_out_of_work = state.has_looked_twice or not looked.has_passed_over
            state.has_looked_twice = True
            return 0
        activity: m.Activity = "waiting_for_others" if looked.has_held_tasks else "waiting_for_tasks"
        self._report(activity, "no task is ready; waiting for one")
        return min(poll, left)

    def _finished(self, finished: m.Finished) -> None:
        state = self.state
        was_landing = any(_is_landing(task) and task.slot == finished.slot for task in state.tasks.values())
        for standing in finished.standings:
            self._take_in(standing)
        if finished.outage:
            state.land_at = self._after_outage(finished.outage)
            if state.is_closed and self._down_for() > self.schedule.net_wait:
                self._give_up(finished.outage)
        elif finished.is_out_of_turn:
            slowest = max((task.check_seconds for task in state.tasks.values()), default=0)
            state.land_at = self.now + min(max(slowest * _TURN_POLL, _SHORTEST_POLL), _LONGEST_POLL)
        elif was_landing:
            self._remote_answers()

    def _take_in(self, standing: m.Standing) -> None:
        state, task = self.state, standing.facts.task
        held = replace(state.tasks.get(task.key) or HeldTask(None, self.now), slot=None, since=self.now)
        facts, policy = standing.facts, self.schedule.policy
        if facts.blockers and policy.lands == "target":
            ahead = frozenset(x.id for x in state.tasks.values() if x.step and x.place < held.place)
            facts = replace(facts, ahead=ahead)
        decision = decide(facts, policy)
        if standing.is_interrupted or isinstance(decision, Wait | Done):
            state.tasks[task.key] = held
            self._put_down(task.key)
            return
        if isinstance(decision, Land) and held.place == math.inf:
            state.places_given += 1
            held = replace(held, place=state.places_given)
            self._look_soon()  # Its dependants can start.
        state.tasks[task.key] = replace(
            held,
            step=decision,
            id=task.id,
            commit=task.change.commit if task.change else "",
            blockers=frozenset(facts.blockers),
            has_dependants=standing.has_dependants,
            paths=standing.paths or held.paths,
            collision=standing.collision or held.collision,
            check_seconds=max(held.check_seconds, task.verification.seconds if task.verification else 0),
        )

    def _start_train(self) -> None:
        """One batch at a time."""
        state, schedule = self.state, self.schedule
        free = self._free(schedule.check_slots or schedule.session_slots)
        if not free or any(map(_is_landing, state.tasks.values())):
            return
        ready = [
            x for x in self._waiting() if isinstance(x[1].step, Land) and not train.is_behind(state, x[1])
        ]
        if not ready or (schedule.policy.is_merge and not state.is_closed and not self._has_whole_batch()):
            return
        if self._is_due(train.departure(state, [task for _, task in ready])):
            ready.sort(key=_urgency)
            slot = ready[0][1].last_slot if ready[0][1].last_slot in free else free[0]
            assert slot is not None
            state.tasks |= {key: replace(task, slot=slot) for key, task in ready}
            self.effects.append(m.LandBatch(tuple(key for key, _ in ready), slot))

    def _has_whole_batch(self) -> bool:
        """`merge` lands all that it was asked for at once."""
        state = self.state
        others = (task for task in state.tasks.values() if task.step and not isinstance(task.step, Land))
        return state.is_exhausted and not state.is_looking and all(train.is_behind(state, x) for x in others)

    def _start_look(self) -> None:
        state, schedule = self.state, self.schedule
        if state.is_closed or state.is_out_of_work or state.is_looking:
            return
        free = self._free(schedule.session_slots)
        if schedule.check_slots:  # Work that piles up behind slow checks only goes stale.
            most = 2 * (len(schedule.session_slots) + len(schedule.check_slots) + 1)
            free = free[: max(most - len(state.tasks), 0)]
        elif state.tasks and not schedule.policy.is_merge:
            free = []
        if free and self._is_due(max(state.look_at, state.rest_until)):
            state.is_looking = True
            self.effects.append(m.Look(tuple(free), bool(state.tasks)))

    def _after_outage(self, cause: str) -> float:
        """When to try again. Without a remote that answers, nothing can be claimed or landed."""
        if self.state.down_since is None:
            self.state.down_since = self.now
        if self._down_for() >= self.schedule.net_max_wait:
            self._give_up(cause)
            return self.now
        pause = outage_pause(self._down_for(), self.schedule.net_wait)
        self._report("waiting_for_network", f"{cause}; waiting for it", pause)
        return self.now + pause

    def _down_for(self) -> float:
        return 0 if self.state.down_since is None else self.now - self.state.down_since

    def _give_up(self, cause: str) -> None:
        if not self.state.has_given_up:
            self.effects.append(m.GiveUp(cause))
        self.state.is_closed = self.state.has_given_up = True
        for key, task in self._waiting():
            if isinstance(task.step, Land):
                self._put_down(key)

    def _remote_answers(self) -> None:
        if self.state.down_since is not None:
            self.state.down_since = None
            self._report("network_back", "the remote answers again")

    def _report(self, activity: m.Activity, note: str, waits: float = 0) -> None:
        self.effects.append(m.Report(activity, "" if note == self.state.last_note else note, waits))
        self.state.last_note = note

    def _look_soon(self) -> None:
        self.state.is_look_stale = self.state.is_looking
        if self.state.down_since is None:
            self.state.look_at = 0

    def _put_down(self, key: str) -> None:
        self.state.tasks[key] = replace(self.state.tasks[key], step=None)
        self.effects.append(m.PutDown(key))

    def _is_due(self, moment: float) -> bool:
        if moment > self.now:
            self.state.wake_at = min(self.state.wake_at, moment)
        return moment <= self.now

    def _waiting(self) -> Iterator[tuple[str, HeldTask]]:
        return iter([(key, x) for key, x in self.state.tasks.items() if x.step and x.slot is None])

    def _free(self, slots: tuple[int, ...]) -> list[int]:
        busy = {task.slot for task in self.state.tasks.values()}
        return [slot for slot in slots if slot not in busy]


def _is_landing(task: HeldTask) -> bool:
    return isinstance(task.step, Land) and task.slot is not None


def _urgency(item: tuple[str, HeldTask]) -> tuple[float, bool]:
    """Those with a place in the train first, then reviews, then the rest as they were claimed."""
    return item[1].place, not isinstance(item[1].step, Review)
