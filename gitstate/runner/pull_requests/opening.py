"""Opening a task's pull request, or doing what the open one needs.

The run holds the task's lease. Each step first looks for its own result, so a crash repeats none.
"""

from contextlib import suppress

from gitstate.errors import Interrupted
from gitstate.forges.errors import ForgeError, Outage
from gitstate.forges.forge import Forge, Request
from gitstate.git.process import GitError
from gitstate.model import events as e
from gitstate.model.decide import Land, decide
from gitstate.model.values import PullRequest
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.job import Job
from gitstate.runner.pull_requests import description, ending, revising
from gitstate.runner.pull_requests.branch import (
    Branch,
    Obstacle,
    check_history,
    find_branch,
    has_others_work,
    push,
)
from gitstate.runner.pull_requests.ci import send_to_be_fixed
from gitstate.runner.pull_requests.forge import BranchRemote, branch_remote, forge_of, recorded_request
from gitstate.runner.pull_requests.history import history_of
from gitstate.runner.pull_requests.news import News, read_news
from gitstate.runner.pull_requests.rework import reply, rework_unasked
from gitstate.runner.standing import screened_facts
from gitstate.runner.worktrees.slot import Slot
from gitstate.store.remote import Rejected, Unreachable


def check_forge(run: Run) -> None:
    """Asks the forge one question, so that a missing login shows before any session is paid for."""
    assert run.remote
    # Interrupted: the run ends before it takes a task.
    with suppress(Interrupted, *([Outage] if run.settings.watch else [])):
        forge = forge_of(run)
        if not (forge.home.may_push or branch_remote(run, forge).fork):
            raise ForgeError(
                f"you may not push to {forge.home.name}; add your fork as a remote, and then run: "
                "git config remote.pushDefault FORK"
            )


def open_pull_request(slot: Slot, job: Job) -> None:
    """Raises `Outage` or `Unreachable` for the run to wait out. Any other trouble defers the task."""
    run = job.run
    try:
        run.fetch()
        if _may_land(slot, job):
            _attend(slot, job, forge_of(run))
    except (Outage, Unreachable):
        raise
    except (ForgeError, GitError, Obstacle, Rejected) as cause:
        job.record(e.Deferred(str(cause)))
        text = f"The pull request of {job.task.id} has to wait: {cause}\nThe work is kept for the next run."
        run.control.last_word = run.target.tip(), Ending("pull_request_failed", text, 1)


def _attend(slot: Slot, job: Job, forge: Forge) -> None:
    run = job.run
    if job.task.state != "merge":
        raise Obstacle(f"a pull request cannot go round a gate, and the task is in {job.task.state}")
    doing = "following its" if job.task.pull_request else "opening a"
    run.tell("phase", f"{doing} pull request", slot.number, job.task.id)
    source = branch_remote(run, forge)
    request = recorded_request(forge, job.task.pull_request) if job.task.pull_request else None
    branch = find_branch(job, source.remote)
    request = request or _existing(job, forge, branch, source)
    if request and ending.has_ended(job, request):
        ending.conclude(job, request)
        return
    check_history(job, branch)
    if has_others_work(job, branch.tip):
        revising.take_in_commits(slot, job, branch)
        return
    news = read_news(job, forge, request, branch) if request and job.task.pull_request else None
    if news and _sends_back(slot, job, forge, news):
        return
    # Only once, since the target may move faster than the checks run.
    job.must_rebase = not job.is_up_to_date and job.change.base != run.target.tip()
    job.is_up_to_date = True
    if job.must_rebase:
        return
    if not branch.tip:
        revising.leave_queue_alone(slot, job)
    if not _may_land(slot, job):  # Reading took a while.
        return
    if run.claims and not run.claims.renew([job.task.key]):
        raise Obstacle(f"its lease on {run.claims.remote.name} could not be renewed")
    # A head that is only behind is merged as it is, now that it has been verified on the target's tip too.
    if not (news and _is_to_merge(job, news) and ending.merge(job, news.request)):
        _publish(slot, job, forge, source, branch, request)
    run.stalls.progress()


def _may_land(slot: Slot, job: Job) -> bool:
    return isinstance(decide(screened_facts(job, slot.number), job.policy), Land)


def _is_to_merge(job: Job, news: News) -> bool:
    return job.run.settings.auto_merge and news.is_ready and not history_of(job).unanswered


def _sends_back(slot: Slot, job: Job, forge: Forge, news: News) -> bool:
    """Whether a review or CI has sent the task back to be fixed."""
    feedback = news.discussion.news if job.run.settings.auto_rework else []
    if feedback and rework_unasked(slot, job, news.request.url, feedback):
        return True
    if news.ci.failures:
        send_to_be_fixed(job, forge, news.request.head, news.ci.failures)
    return bool(news.ci.failures)


def _publish(
    slot: Slot, job: Job, forge: Forge, source: BranchRemote, branch: Branch, request: Request | None
) -> None:
    head, target = push(slot, job, source.remote, branch), job.run.config.target
    if not request:
        request = forge.open(branch.name, target, source.fork, description.title(job), description.body(job))
    elif (body := description.renewed(job, request.body)) != request.body:
        forge.set_body(request, body)
    if not job.task.pull_request and _is_ours(job, request) and forge.home.may_push:
        _label_and_assign(job, forge, request)
    reply(job, forge, request, head)
    offered = e.PullRequested(PullRequest(request.url, branch.name, job.change.commit))
    job.record(*([] if head == history_of(job).tip else [e.RequestFollowed(tip=head)]), offered)


def _existing(job: Job, forge: Forge, branch: Branch, source: BranchRemote) -> Request | None:
    """Among those from the task's own branch. Anybody can open one from it, but only a writer's serves."""
    found = forge.requests_from(branch.name, job.run.config.target, source.fork)
    requests = [request for request in found if forge.project.is_insider(request.author)]
    ours = (request for request in requests if _is_ours(job, request))
    theirs = (x for x in requests if x.state == "open" and x.target == job.run.config.target)
    return next(ours, None) or next(theirs, None)


def _is_ours(job: Job, request: Request) -> bool:
    return description.mark(job) in request.body


def _label_and_assign(job: Job, forge: Forge, request: Request) -> None:
    """Not every token may do this, and the request is good without."""
    label = description.category(job)
    try:
        if request.author:
            forge.assign(request, request.author)
        if label:
            forge.label(request, label)
    except ForgeError as cause:
        job.run.tell("note", f"{request.url} lacks its label or assignee: {cause}", None, job.task.id)
