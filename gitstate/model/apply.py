"""`apply(task, event)`: the only way that a task changes."""

from msgspec.structs import replace

from gitstate.errors import GrindError
from gitstate.model import edits, fresh_starts, premises
from gitstate.model import events as e
from gitstate.model.entry_text import digest_of
from gitstate.model.handover_fold import pass_on
from gitstate.model.rework import RECURRENCE, why_no_progress
from gitstate.model.slices import Slice, SliceProgress
from gitstate.model.task import Task
from gitstate.model.values import Block, Gates, Landing, Loop, Review, State, Verification, Waiver
from gitstate.model.workflow import AT_GATE, ONWARD, Guard, Target, find_row

_MOST_SET_ASIDE = 50
_CLAIMS_KEPT = 8
# These replace the work that the screen found fault with. It looks again before anything lands.
_NEW_WORK = (e.Implemented, e.Revised, e.Committed, e.Restarted, e.Specified)


class Refused(GrindError):
    """Raised for an event that the workflow does not accept in the task's present state."""


def apply(task: Task | None, event: e.Event) -> Task:
    if task is None:
        if not isinstance(event, e.Created):
            raise Refused(f"no task has the key {event.task}")
        return Task(
            event.task,
            event.id,
            event.state,
            event.definition,
            event.at,
            event.at,
            event.since,
            is_note=event.state == "idea",
            needs_plan=event.state == "specify",
            queue=event.queue,
            texts=(*event.earlier, source.digest) if (source := event.definition.source) else (),
        )
    if isinstance(event, e.Created):
        event = edits.second_start(task, event)
    if task.frozen:
        raise Refused(f"{task.id} is left alone: {task.frozen}")
    row = find_row(task, event.trigger)
    if row is None:
        raise Refused(
            f"{task.id} is in {task.state}, which does not accept '{event.trigger.replace('_', ' ')}'"
        )
    if not premises.holds(task, event):
        raise Refused(f"{task.id} has changed meanwhile; look again: git grind get {task.id}")
    recorded = pass_on(task, event, _record(task, event))
    if task.screened and (isinstance(event, _NEW_WORK) or recorded.next_slice != task.next_slice):
        recorded = replace(recorded, screened=())
    target = _route(row.routes, recorded)
    if target == "resume":
        target = task.block.resume if task.block and not isinstance(event, e.Climbed) else recorded.state
        target = _route(ONWARD, recorded) if target in AT_GATE else target  # Gates may have been added since.
    assert target != "resume"
    return replace(recorded, state=task.state if target == "stay" else target, updated_at=event.at)


def _route(routes: tuple[tuple[Guard, Target], ...], task: Task) -> Target:
    return next(target for holds, target in routes if holds(task))


def _record(task: Task, event: e.Event) -> Task:
    match event:
        case e.Edited():
            return edits.edited(task, event)
        case e.Withdrawn():
            others = tuple(copy for copy in task.withdrawn_from if copy != event.copy)
            return replace(task, withdrawn_from=(*others, event.copy) if event.on else others)
        case e.LandingAnnounced():
            return replace(task, announced=task.announced | {event.clone: event.commit})
        case e.LandingRetracted():
            return replace(task, announced={x: y for x, y in task.announced.items() if x != event.clone})
        case e.Unlanded():
            task = replace(task, landing=None, pull_request=None, since=event.since, was_landed=True)
            # What lands again is the commit that landed, whatever its branch has gained since.
            return replace(task, reopenings=task.reopenings + 1, worktree="", branch="")
        case e.Promoted():
            return replace(task, is_note=False, needs_plan=not event.ready)
        case e.PlanRequested():
            return replace(task, needs_plan=True, plan_reason=event.reason, last_failure="")
        case e.Held():
            return replace(task, held=event.on, stops=task.stops + 1 if event.on else task.stops)
        case e.PullRequested():
            return replace(task, pull_request=event.request)
        case e.RequestFollowed() if event.max_rounds is not None:
            return replace(task, max_reworks=event.max_rounds)
        case e.HandedOver():
            return replace(
                task,
                worktree=event.worktree,
                branch=event.branch,
                clone=event.clone,
                change=event.change or task.change,
            )
        case e.SlicesAdded():
            return replace(task, slices=_with_slices(task.slices, event.slices))
        case e.SliceApproved() | e.SliceFailed() | e.SliceCompleted() | e.SliceDropped() | e.SliceMoved():
            return _slice_event(task, event)
        case e.Specified():
            slices = _with_slices(SliceProgress(plans=task.slices.plans), event.slices)
            # A gate that has objected keeps its cap.
            kept = {name: gate for name, gate in task.own_gates.items() if name in task.failures}
            task = replace(task, slices=slices, planned_at=event.base, needs_plan=False, last_failure="")
            task = replace(task, plan_id=digest_of(repr(event.slices)))
            return replace(
                task, plan=event.plan, own_gates=task.own_gates | event.gates | kept, specification_reviews={}
            )
        case e.SpecificationReviewed(review=review):
            task = replace(task, specification_reviews=task.specification_reviews | {review.reviewer: review})
            loop: Loop = "agent_spec_review" if review.reviewer == "agent" else "human_spec_review"
            return task if review.approved else _failed(task, loop, "specify", _objection(review))
        case e.Claimed():
            return _claimed(task, event)
        case e.Released():
            return replace(task, claim=None)
        case e.SessionEnded():
            agent = f"{event.backend} ({event.model})" if event.model else event.backend
            agents = task.agents if agent in task.agents or event.role == "review" else (*task.agents, agent)
            return replace(task, sessions=task.sessions + 1, usage=task.usage + event.usage, agents=agents)
        case e.SetAside():
            paths = tuple(dict.fromkeys((*task.set_aside, *event.paths)))
            return replace(task, set_aside=paths[:_MOST_SET_ASIDE])
        case e.AttemptFailed():
            return _failed(replace(task, last_failure=event.reason), "attempts", task.state, event.reason)
        case e.Implemented():
            task = replace(
                task, worktree=event.worktree, branch=event.branch, clone=event.clone, last_failure=""
            )
            task = replace(task, slices=replace(task.slices, checkpoint=None))
            return replace(task, change=event.change, own_gates=task.own_gates | event.gates)
        case e.Revised() | e.Committed():
            return replace(
                task, change=event.change, last_failure="", slices=replace(task.slices, checkpoint=None)
            )
        case e.Restarted():
            return replace(task, change=None, reviews={}, last_failure=event.reason)
        case e.Verified():
            task = replace(task, audit=event.audit or task.audit)
            return _verified(
                replace(task, change=event.change or task.change, screened=()), event.verification
            )
        case e.WorkRefused():
            refused = _verified(replace(task, screened=event.screened), event.verification)
            # A finding may be false, and then the checks that have passed still hold.
            return replace(refused, verification=task.verification) if event.screened else refused
        case e.FindingsWaived():
            return _waived(task, event)
        case e.Reviewed():
            return _reviewed(task, event.review)
        case e.ReworkOrdered():
            return replace(task, rework_ordered=True)
        case e.Deferred():
            return replace(task, deferred=event.reason)
        case e.Merged():
            landing = Landing(event.commit, event.target, event.at, task.closed_gates(), event.unproven)
            task = replace(task, landing=landing, target=event.target, claim=None, block=None, deferred="")
            return replace(task, announced={}, withdrawn_from=(), clashes=(), claims=())
        case e.Escalated():
            return replace(task, block=Block(event.reason, event.stage, task.state))
        case e.Unblocked():
            return _unblocked(task, event.rounds)
        case e.Climbed():
            return fresh_starts.climbed(task, event)
        case e.Replanned():
            return fresh_starts.replanned(task, event)
        case e.Mended():
            return fresh_starts.mended(task, event)
        case e.Abandoned():
            return replace(task, abandoned=event.reason, claim=None, block=None)
        case e.Deleted():
            return replace(task, deleted=True, claim=None, block=None)
        case e.Reopened():
            return _reopened(task, event)
    return task


def _with_slices(progress: SliceProgress, slices: tuple[Slice, ...]) -> SliceProgress:
    gated = {part.id: part.approval.reason for part in slices if part.approval.required}
    pending = (*progress.pending, *(part.id for part in slices))
    return replace(
        progress, pending=pending, unapproved=progress.unapproved | gated, plans=progress.plans + 1
    )


def _slice_event(
    task: Task, event: e.SliceApproved | e.SliceFailed | e.SliceCompleted | e.SliceDropped | e.SliceMoved
) -> Task:
    progress, id = task.slices, event.slice
    if id not in progress.pending or (
        isinstance(event, e.SliceFailed | e.SliceCompleted) and id != task.next_slice
    ):
        raise Refused(
            f"{id} is not {'the next' if id in progress.pending else 'a pending'} slice of {task.id}"
        )
    place = progress.pending.index(id)
    others = progress.pending[:place] + progress.pending[place + 1 :]
    unapproved = {name: reason for name, reason in progress.unapproved.items() if name != id}
    match event:
        case e.SliceApproved():
            return replace(task, slices=replace(progress, unapproved=unapproved))
        case e.SliceFailed():
            task = replace(task, slices=replace(progress, failure=event.output), screened=event.screened)
            return _failed(task, "verification", task.state, _cause(task, f"the checks of slice {id}"))
        case e.SliceDropped():
            failure = progress.failure if place else ""
            return replace(
                task, slices=replace(progress, pending=others, unapproved=unapproved, failure=failure)
            )
        case e.SliceMoved():
            place = others.index(event.before) if event.before in others else len(others)
            return replace(task, slices=replace(progress, pending=(*others[:place], id, *others[place:])))
    checkpoint = event.checkpoint or progress.checkpoint
    progress = replace(
        progress, pending=others, completed=progress.completed + 1, checkpoint=checkpoint, failure=""
    )
    # Each slice has its own attempts and fixes. The number of slices bounds them.
    spent: tuple[Loop, ...] = ("attempts", "verification")
    failures = {loop: count for loop, count in task.failures.items() if loop not in spent}
    grants = {loop: count for loop, count in task.grants.items() if loop not in spent}
    return replace(task, slices=progress, failures=failures, grants=grants, last_failure="")


def _claimed(task: Task, event: e.Claimed) -> Task:
    task = replace(task, claim=event.claim, target=event.target, since=task.since or event.base, deferred="")
    if event.gates is None:
        return task
    task = replace(task, claims=(*task.claims, event.claim.token)[-_CLAIMS_KEPT:])
    # From here on the work is the runner's.
    task = replace(task, worktree="", branch="", sandbox=event.sandbox)
    # A review that has objected cannot be dropped by starting another run without it.
    objecting: Gates = {
        name: gate
        for name, gate in task.runner_gates.items()
        if name != "verification" and name in task.failures
    }
    if human := task.runner_gates.get("human_review"):
        objecting["human_review"] = human
    return replace(
        task, runner_gates=objecting | event.gates, max_attempts=event.max_attempts, max_fixes=event.max_fixes
    )


def _verified(task: Task, result: Verification) -> Task:
    if not task.change or result.content != task.change.content:
        raise Refused(f"that verification was of other content than {task.id} has now")
    task = replace(task, verification=result)
    if result.passed:
        return task
    return _failed(
        task, "verification", "fix_verification_failure", _cause(task, result.command or "a check")
    )


def _cause(task: Task, check: str) -> str:
    if task.screened:
        more = len(task.screened) - 1
        rest = f" It found {more} more; see: git grind get {task.id}." if more else ""
        return f"the screen found: {task.screened[0].message}{rest} Approve only if every finding is false."
    return f"{check} failed"


def _waived(task: Task, event: e.FindingsWaived) -> Task:
    if set(event.ids) != {finding.id for finding in task.screened}:
        raise Refused(f"the screen has found other things in {task.id} since; look again")
    waivers = (*task.waivers, *(Waiver(finding, event.by) for finding in task.screened))
    # A false finding uses up no fix.
    failures = task.failures | {"verification": max(task.failures.get("verification", 0) - 1, 0)}
    slices = replace(task.slices, failure="")
    return replace(task, screened=(), waivers=waivers, failures=failures, slices=slices, block=None)


def _reviewed(task: Task, review: Review) -> Task:
    if not task.change or review.change != task.change.id:
        raise Refused(f"that review was of another change than {task.id} has now")
    task = replace(task, reviews=task.reviews | {review.reviewer: review})
    if review.approved:
        return replace(task, rejections=())
    if review.reviewer == "human":
        return _failed(task, "human_review", "fix_human_review_findings", _objection(review))
    if review.in_session:
        task = replace(task, rejections=(*task.rejections, review)[-RECURRENCE:])
    task = _failed(task, "agent_review", "fix_automated_review_findings", _objection(review))
    if not task.block and review.in_session and (reason := why_no_progress(task.rejections)):
        return replace(
            task, block=Block(reason, "agent review", "fix_automated_review_findings", "agent_review")
        )
    return task


def _objection(review: Review) -> str:
    return review.findings[0].describe() if review.findings else review.summary


def _failed(task: Task, loop: Loop, resume: State, cause: str) -> Task:
    count = task.failures.get(loop, 0) + 1
    task = replace(task, failures=task.failures | {loop: count}, rework_ordered=False)
    if not task.is_exhausted(loop):
        return task
    stage = loop.replace("_", " ")
    tally = f"{count} failed attempt(s)" if loop == "attempts" else f"{stage} failed {count} time(s)"
    return replace(task, block=Block(f"{tally}; last: {cause}", stage, resume, loop))


def _unblocked(task: Task, rounds: int) -> Task:
    loop = task.block.loop if task.block else None
    if loop and rounds < 1:
        raise Refused(f"{task.id} used up its rounds; grant more with --rounds N")
    if not loop and rounds:
        raise Refused(f"{task.id} was escalated and has rounds left; leave out --rounds")
    grants = task.grants | {loop: task.grants.get(loop, 0) + rounds} if loop else task.grants
    return replace(task, block=None, grants=grants, rejections=(), rework_ordered=True)


def _reopened(task: Task, event: e.Reopened) -> Task:
    """A fresh start that keeps what was asked for and what it has cost."""
    unapproved = task.needs_plan or task.needs_agent_spec_review() or task.needs_human_spec_review()
    return Task(
        task.key,
        task.id,
        "idea" if task.is_note else "specify" if unapproved or task.slices.completed else "implement",
        task.definition,
        task.created_at,
        since=event.since,
        plan=task.plan,
        own_gates=task.own_gates,
        specification_reviews=task.specification_reviews,
        slices=SliceProgress(plans=task.slices.plans)
        if task.slices.completed
        else replace(task.slices, failure=""),
        is_note=task.is_note,
        needs_plan=task.needs_plan or bool(task.slices.completed),
        reopenings=task.reopenings + 1,
        was_landed=task.was_landed or bool(task.landing or task.announced),
        queue=task.target or task.queue,
        texts=task.texts,
        plan_id=task.plan_id,
        usage=task.usage,
        untrusted=task.untrusted,
    )
