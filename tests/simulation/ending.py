"""What must hold once faults have stopped and the runs have nothing left to do."""

from gitstate.model.decide import Done, Wait, decide
from gitstate.model.fold import fold
from gitstate.model.wait_reasons import why_not
from tests.simulation.facts import gather
from tests.simulation.judge import require


def decisions(world, clone):
    board = clone.refresh()
    tasks = (board[key] for key in world.setup.keys)
    return {x.key: decide(gather(clone, x), world.setup.schedule.policy) for x in tasks if x}


def has_work_left(world, clone):
    return not all(isinstance(decision, Wait | Done) for decision in decisions(world, clone).values())


def judge_the_end(world):
    first, judge = world.clones[0], world.judge
    for clone in world.clones:
        require(clone.log.tasks == first.log.tasks, "the clones do not converge", clone.name)
        require(not clone.permits, "a permit is left", clone.name)
    for key, task in first.log.tasks.items():
        events = list(first.log.events_of(key))
        world.random.shuffle(events)
        require(fold(events)[0] == task, "the fold depends on the order of arrival", key)
        require(
            key in judge.landings or task.state != "completed", "a task is completed without landing", key
        )
        if task.state == "abandoned":
            is_ordered = any(x.key == key and x.kind == "abandon" for x in judge.orders)
            require(is_ordered, "a task is abandoned, and nobody asked for that", key)
        elif key in judge.landings:
            require(task.state == "completed", "a landing is lost", key)
        elif task.change:
            saved = (clone.saved_work.get(key) for clone in world.clones)
            require(any(saved), "work is lost", key)
        _judge_the_wait(world, key, task)


def _judge_the_wait(world, key, task):
    if not task.is_open:
        world.reached[task.state] += 1
        return
    reasons = []
    for clone in world.clones:
        decision = decisions(world, clone)[key]
        require(task.deferred or why_not(task, decision), "a task neither ends nor waits", key, decision)
        reasons.append("deferred" if task.deferred else decision.reason)
    # These two point to another clone, so not every clone may give them.
    reason = next((x for x in reasons if x not in ("work_elsewhere", "landing_elsewhere")), None)
    require(reason, "each clone leaves a task to the others", key, reasons)
    world.reached[f"waits: {reason}"] += 1
