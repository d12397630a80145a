"""`step(state, message, now)`: all of a run's scheduling, with no I/O and no clock of its own."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from gitstate.model.decide import Done, Land, Review, Verify, Wait, decide
from gitstate.model.run import messages as m
from gitstate.model.run.backoff import outage_pause
from gitstate.model.run.state import HeldTask, State

_LONGEST_POLL = 15.0
_SHORTEST_POLL = 0.25
_PAUSED_POLL = 0.5
_LINGER = 0.5
"""The share of a check's time that the train waits for a task that is about to join it."""
_LAST_LINGER = 1.5
"""The same once no task is left to start, when a second batch would only make the run longer."""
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

        Finished work comes before fresh work, so that little is left half done.
        """
        for key, _ in self._waiting() if self.state.is_stopping else ():
            self._put_down(key)
        self._start_train()
        self._start_steps()
        self._start_train()  # With what the checks have left of the pool.
        self._start_look()

    def _start_steps(self) -> None:
        for key, task in sorted(self._waiting(), key=_urgency):
            pool = self.schedule.check_slots if isinstance(task.step, Verify) else ()
            free = self._free(pool or self.schedule.session_slots)
            if task.step and free and not (isinstance(task.step, Land) or self._is_behind(task)):
                slot = task.last_slot if task.last_slot in free else free[0]
                assert slot is not None
                self.state.tasks[key] = replace(task, slot=slot, last_slot=slot, since=self.now)
                is_idle = bool(pool) and not any(
                    isinstance(x.step, Verify | Land) for _, x in self._waiting()
                )
                self.effects.append(m.Do(key, task.step, slot, is_idle))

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
            state.is_exhausted = looked.is_exhausted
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
        decision = decide(standing.facts, self.schedule.policy)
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
            paths=standing.paths or held.paths,
            collision=standing.collision or held.collision,
            check_seconds=max(held.check_seconds, task.verification.seconds if task.verification else 0),
        )

    def _start_train(self) -> None:
        """One batch at a time. Its check costs the same for few tasks, so it lets waiting checks go first."""
        state, schedule = self.state, self.schedule
        ready = [
            (key, x) for key, x in self._waiting() if isinstance(x.step, Land) and not self._is_behind(x)
        ]
        free = self._free(schedule.check_slots or schedule.session_slots)
        if not (ready and free) or any(map(_is_landing, state.tasks.values())):
            return
        if schedule.policy.is_merge and not state.is_closed and not self._has_whole_batch():
            return
        is_full = len(ready) >= max(len(schedule.session_slots), 2 * len(schedule.check_slots))
        if schedule.check_slots and not is_full and any(map(self._awaits_check, state.tasks.values())):
            return
        start_at = state.land_at
        if any(isinstance(x.step, Verify | Review) and x.slot is not None for x in state.tasks.values()):
            share = _LAST_LINGER if state.is_exhausted else _LINGER
            start_at = max(start_at, min(task.since + share * task.check_seconds for _, task in ready))
        if self._is_due(start_at):
            ready.sort(key=_urgency)
            slot = ready[0][1].last_slot if ready[0][1].last_slot in free else free[0]
            assert slot is not None
            state.tasks |= {key: replace(task, slot=slot) for key, task in ready}
            self.effects.append(m.LandBatch(tuple(key for key, _ in ready), slot))

    def _awaits_check(self, task: HeldTask) -> bool:
        return isinstance(task.step, Verify) and task.slot is None and not self._is_behind(task)

    def _has_whole_batch(self) -> bool:
        """`merge` lands all that it was asked for at once."""
        state = self.state
        others = (task for task in state.tasks.values() if task.step and not isinstance(task.step, Land))
        return state.is_exhausted and not state.is_looking and not any(not self._is_behind(x) for x in others)

    def _start_look(self) -> None:
        state, schedule = self.state, self.schedule
        if state.is_closed or state.is_out_of_work or state.is_looking:
            return
        free = self._free(schedule.session_slots)
        if schedule.check_slots:  # Work that piles up behind slow checks only goes stale.
            free = free[
                : max(len(schedule.session_slots) + 2 * len(schedule.check_slots) + 2 - len(state.tasks), 0)
            ]
        elif state.tasks and not schedule.policy.is_merge:
            free = []
        if free and self._is_due(max(state.look_at, state.rest_until)):
            state.is_looking = True
            self.effects.append(m.Look(tuple(free), bool(state.tasks)))

    def _is_behind(self, task: HeldTask) -> bool:
        """Whether a task ahead of it in the train is being mended, and would only collide with it again."""
        if not (task.collision or isinstance(task.step, Land)):
            return False
        return any(
            other.collision
            and other.step
            and other.place < task.place
            and (other.collision == task.collision == "check" or not other.paths.isdisjoint(task.paths))
            for other in self.state.tasks.values()
        )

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
        self.state.is_closed = True
        self.effects.append(m.GiveUp(cause))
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
