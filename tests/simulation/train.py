"""Answering the shipping `landing`, and opening pull requests, as `gitstate/runner/landing/` does."""

from contextlib import suppress

from gitstate.model import events as e
from gitstate.model.apply import Refused
from gitstate.model.decide import Land, decide
from gitstate.model.run import landing as requests
from gitstate.model.run.landing import Rules, landing
from gitstate.model.transaction import to_land
from gitstate.model.values import PullRequest
from tests.simulation.claims import LeaseLost
from tests.simulation.clone import Permit
from tests.simulation.remote import Rejected, Unreachable


def land(run, jobs):
    """Returns the landing's outcome."""
    if run.world.setup.land == "pull-request":
        for job in jobs:
            with suppress(Refused, LeaseLost):
                yield from _open_pull_request(job)
        return "done"
    clone, outcome = run.clone, "done"
    while clone.train and clone.train.run.is_alive:
        yield 0.1
    clone.train = train = Train(run, jobs)
    with suppress(Refused, LeaseLost):
        outcome = yield from train.go()
    clone.train = None
    if train.permit:
        train.permit.run = None
    if run.claims:
        run.claims.give_up_turn()
    return outcome


class Train:
    def __init__(self, run, jobs):
        self.run, self._world, self._clone, self._claims = run, run.world, run.clone, run.claims
        self._jobs = {job.key: job for job in jobs}
        self._is_pushed = run.world.setup.land == "push"
        self._stack = {}
        self._tip = self._top = self._result = self._last_call = self.permit = None

    def go(self):
        is_shared = bool(self._claims)
        rules = Rules(
            is_shared or self._is_pushed, is_shared and not self._is_pushed, is_shared and self._is_pushed
        )
        steps, answer = landing(list(self._jobs), rules), None
        while True:
            try:
                request = steps.send(answer)
            except StopIteration as end:
                return end.value
            try:
                answer = yield from self._answer(request)
            except Unreachable:
                answer = False if isinstance(request, requests.Fetch) else "unreachable"
            self._world.note(self.run.name, request, "->", answer)
            if self._world.mischief.may_strike(self._clone, next(iter(self._stack or self._jobs))):
                yield 0.01

    def _answer(self, request):
        match request:
            case requests.Fetch():
                yield from self.run.fetch()
                self._clone.conclude_lapsed(has_fetched=True)
                return True
            case requests.Build():
                return self._build(request.keys)
            case requests.Check():
                return (yield from self._check())
            case requests.Vet():
                self._last_call = self._world.judge.last_call()
                return "done"
            case requests.IssuePermit():
                return self._issue_permit()
            case requests.Move():
                return (yield from self._push()) if self._is_pushed else self._fast_forward()
            case requests.Conclude():
                return self._conclude()
            case requests.TakeTurn():
                if (yield from self._claims.take_turn(request.has_lost_race)):
                    return "done"
                self._world.reached["a machine waited its turn"] += 1
                return "out_of_turn"
            case requests.Announce():
                name, stack = self._clone.name, self._stack
                self._clone.transact(
                    dict.fromkeys(stack, lambda x: [e.LandingAnnounced(stack[x.key].commit, name)])
                )
                return "done" if (yield from self._claims.renew(list(stack))) else "refused"
            case requests.Defer():
                for key in self._stack:
                    self._jobs[key].look()
                    yield from self._jobs[key].record(e.Deferred("a file of the person's is in the way"))
                return None
        raise NotImplementedError(request)

    def _build(self, keys):
        self._tip = self._top = self._clone.target
        self._stack = {}
        for job in map(self._jobs.get, keys):
            if job.task.change and job.task.change.base != self._tip.id:
                self._clone.notice_landing(job.key)
            job.ahead = frozenset(self._stack)
            if not isinstance(job.decision(), Land):
                continue
            if not job.earlier_change(self._top) and (change := job.rebased(self._top)):
                self._stack[job.key], self._top = change, self._world.git[change.commit]
            else:
                job.must_rebase = True
        return tuple(self._stack)

    def _check(self):
        last = self._jobs[self._top.patch.key]
        self._result = yield from last.check(self._top)
        if len(self._stack) == 1 and not self._result.passed:
            yield from last.revise(self._stack[last.key])
            yield from last.log_check(self._result)
        return self._result.passed

    def _issue_permit(self):
        def evidence(task):
            job, policy = self._jobs[task.key], self.run.policy
            facts = job.facts_of(task)
            events = to_land(facts, policy, job.task.change, self._stack[task.key], self._result)
            if events is None:
                job.must_rebase = task.change == job.task.change and isinstance(decide(facts, policy), Land)
                raise Refused("it may no longer land")
            return events

        try:
            self._clone.transact(dict.fromkeys(self._stack, evidence))
        except Refused:
            return False
        self.permit = Permit(self.run, {key: self._world.git[x.commit] for key, x in self._stack.items()})
        self._clone.permits.append(self.permit)
        for key, commit in self.permit.commits.items():
            self._jobs[key].task, self._clone.saved_work[key] = self._clone.log.tasks[key], commit
        self._world.judge.cleared(self._clone, self._tip, self._top, self._last_call)
        return True

    def _fast_forward(self):
        if self._clone.head is not self._tip:
            return "raced"
        if not self._clone.fast_forward(self._top, self._stack):
            return "in_the_way"
        self._world.judge.landed(self._clone, self._tip, self._top)
        if not self._world.mischief.may_kill(self.run):
            self._conclude()
        return "done"

    def _push(self):
        clone, claims = self._clone, self._claims
        if clone.target is not self._tip:
            return "raced"
        if claims:
            claims.landing = tuple(self._stack)
        try:
            try:
                yield from clone.link.push(
                    claims and claims.fence(self._stack),
                    self._top,
                    on_accept=lambda: self._world.judge.landed(clone, self._world.remote.branch, self._top),
                )
            except (Rejected, Unreachable):
                yield from clone.link.fetch()
                if not clone.target.contains(self._top):
                    return "raced"
            self._conclude()
        finally:
            if claims:
                claims.landing = ()
        clone.follow(self._stack)
        return "done"

    def _conclude(self):
        if self.permit:
            self._clone.conclude(self.permit)
            self.permit = None


def _open_pull_request(job):
    run, world, last_call = job.run, job.world, job.world.judge.last_call()
    try:
        yield from run.fetch()
        if not isinstance(job.decision(), Land):
            return
        job.must_rebase = not job.is_up_to_date and job.commit.parent is not job.clone.target
        job.is_up_to_date = True
        if job.must_rebase:
            return
        world.judge.cleared(job.clone, job.clone.target, job.commit, last_call)
        if job.key in world.remote.branch.trailers or (
            run.claims and not (yield from run.claims.renew([job.key]))
        ):
            raise Rejected
        yield from job.clone.link.push(on_accept=lambda: world.pull_requests.update({job.key: job.commit}))
        yield from job.record(e.PullRequested(PullRequest(f"pull/{job.key}", job.key, job.commit.id)))
    except (Rejected, Unreachable):
        yield from job.record(e.Deferred("its pull request has to wait"))
