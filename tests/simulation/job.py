"""A task that a run holds, and the steps that are done to it, as `gitstate/runner/` has them."""

from msgspec.structs import replace

from gitstate.model import events as e
from gitstate.model.apply import Refused
from gitstate.model.decide import Commit, Review, Verify, Work, decide
from gitstate.model.run.messages import Standing
from gitstate.model.values import Change, Verification
from gitstate.model.values import Review as Verdict
from gitstate.model.workflow import AT_GATE
from tests.simulation.claims import LeaseLost
from tests.simulation.facts import gather
from tests.simulation.git import Patch, without

CHECK = "make test"


class Job:
    def __init__(self, run, task, token):
        self.run, self.world, self.clone = run, run.world, run.clone
        self.key, self.task, self.token = task.key, task, token
        self.footing = self.mended_on = ""
        self.ahead = frozenset()
        self.must_rebase = bool(task.change)
        self.has_had_session = self.is_up_to_date = False

    @property
    def commit(self):
        return self.world.git[self.task.change.commit]

    @property
    def start(self):
        return self.world.git[self.footing] if self.footing else self.clone.target

    def is_lost(self):
        return bool(self.run.claims) and self.run.claims.is_lost(self.key)

    def facts_of(self, task):
        leased_by = "another runner" if self.is_lost() else ""
        return replace(gather(self.clone, task, leased_by=leased_by, claim=self.token), ahead=self.ahead)

    def look(self):
        clone = self.clone
        self.task = task = clone.current(self.key)
        if clone.queue.pending[self.key] and not self.is_lost():
            clone.transact({self.key: lambda _: ()})
            self.task = task = clone.current(self.key)
        facts = self.facts_of(task)
        self.footing = facts.footing or self.mended_on
        is_ours = self.must_rebase and task.claim and task.claim.token == self.token and not facts.leased_by
        if is_ours and task.state in AT_GATE and facts.has_commit:
            return replace(facts, needs_rebase=True)
        return facts

    def decision(self):
        return decide(self.look(), self.run.policy)

    def record(self, *events, work=None):
        if self.run.claims:
            yield from self.run.claims.confirm(self.key)
        self.task = self.clone.record(self.task, *events, claim=self.token)
        if work:
            self.clone.saved_work[self.key] = work

    def standing(self, *, is_interrupted=False, was_in_train=False):
        facts, collision, paths = self.look(), "", frozenset()
        decision = decide(facts, self.run.policy)
        if was_in_train and isinstance(decision, Commit | Work) and self.run.policy.lands == "target":
            collision = "conflict" if isinstance(decision, Commit) else "check"
        if facts.task.change and facts.has_commit and (collision or facts.task.state == "merge"):
            paths = frozenset([self.commit.patch.path])
        has_dependants = any(self.key in x.blocked_by for x in self.world.setup.entries.values())
        return Standing(facts, paths, collision, is_interrupted, has_dependants)

    def do(self, step):
        is_interrupted, before = False, self.task
        try:
            if self.decision() == step:
                before = self.task
                yield from _STEPS[type(step)](self)
        except LeaseLost:
            is_interrupted = True
        except Refused:
            is_interrupted = self.look().task == before
        return self.standing(is_interrupted=is_interrupted)

    def rebased(self, onto):
        """The change on `onto`, or None if it conflicts."""
        if self.commit.parent is onto:
            return self.task.change
        return None if self.commit.conflicts_on(onto) else self._change(self.commit.patch, onto)

    def earlier_change(self, onto):
        """The change to go back to, if a conflict was resolved against work that `onto` lacks."""
        earlier, rival = self.world.git.resolved.get(self.task.change.id, (None, None))
        is_lost = rival and rival not in onto.code and self.commit.parent.patch == rival
        return earlier if is_lost and self.clone.has(earlier.commit) else None

    def revise(self, change):
        yield from self.record(e.Revised(change), work=self.world.git[change.commit])

    def check(self, commit):
        if commit.content in self.run.passed:
            return Verification(True, commit.content, CHECK)
        seconds = self.world.about(self.world.setup.check_seconds)
        yield seconds
        if commit.passes():
            self.run.passed.add(commit.content)
            self.world.judge.verified.add(commit.content)
        return Verification(commit.passes(), commit.content, CHECK, seconds=seconds)

    def log_check(self, result):
        """Unless the base fails as well."""
        if result.passed or (yield from self.check(self.commit.parent)).passed:
            yield from self.record(
                e.Verified(result) if self.task.state == "verify" else e.WorkRefused(result)
            )
            return
        yield from self.record(e.Deferred("the target already fails"))
        if self.has_had_session:
            self.run.close()

    def _change(self, patch, base):
        queue = base.queue if self.world.setup.land == "pull-request" else without(base.queue, self.key)
        commit = self.clone.commit(base, queue, patch)
        return Change(patch.id, commit.content, base.id, commit.id)

    def _work(self):
        world, base, request = self.world, self.start, self.task.definition.description
        self.has_had_session = True
        world.judge.session_begins(self)
        yield world.about(0.15)
        world.mischief.may_strike(self.clone, self.key)
        flaw = world.random.choice(("broken", "fragile", "fragile", "fails")) if world.is_unlucky() else ""
        if flaw == "fails":
            yield from self.record(e.AttemptFailed("the session failed"))
            return
        patch = Patch(f"{self.key}{world.new_number()}", self.key, world.setup.paths[self.key], request, flaw)
        change = self._change(patch, base)
        event = e.Implemented(change) if self.task.state == "implement" else e.Revised(change)
        yield from self.record(event, work=world.git[change.commit])
        self.must_rebase = False

    def _commit(self):
        if not self.clone.has(self.task.change.commit):
            yield from self.record(e.Restarted("The earlier work is in another clone."))
            return
        if earlier := self.earlier_change(self.start):
            yield from self.revise(earlier)
        if change := self.rebased(self.start):
            self.must_rebase = False
            if change != self.task.change:
                yield from self.revise(change)
        else:
            self.world.reached["a conflict was resolved"] += 1
            before, rival = (
                self.task.change,
                self.start.patch if self.footing == self.mended_on != "" else None,
            )
            yield from self._work()
            if self.task.change not in (None, before):
                self.world.git.resolved[self.task.change.id] = before, rival

    def _verify(self):
        yield from self.log_check((yield from self.check(self.commit)))

    def _review(self):
        change = self.task.change.id
        yield self.world.about(0.1)
        is_approved = not self.world.is_unlucky()
        if is_approved:
            self.world.judge.approvals.add(("agent", change))
        yield from self.record(e.Reviewed(Verdict("agent", is_approved, "reviewer", change=change)))


_STEPS = {Work: Job._work, Commit: Job._commit, Verify: Job._verify, Review: Job._review}
