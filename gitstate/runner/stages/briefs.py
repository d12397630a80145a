"""What each session is told. What is the same for every task comes first, where providers can cache it."""

from collections.abc import Sequence
from pathlib import Path

from gitstate.actions.lessons import relevant_lessons
from gitstate.agents.prompt import fill, quoted, section
from gitstate.model import events as e
from gitstate.model.guidance import NOT_MENDED, what_to_fix
from gitstate.model.handover import Round
from gitstate.model.handover_fold import said_in_review
from gitstate.model.plans import bullets
from gitstate.model.task import FIXES, Task
from gitstate.model.text import clip, safe, shortened
from gitstate.runner.job import Job
from gitstate.runner.lost_footing import lost_footing_warning
from gitstate.runner.providers.sessions import CARRY_ON, session_limit
from gitstate.runner.stages.diffs import diffstat
from gitstate.runner.stages.spec_brief import spec_of
from gitstate.runner.worktrees.failure_logs import log_behind
from gitstate.store.trees import differences
from gitstate.store.work import saved_work

_NEARBY_SLICES = 20
_MOST_LISTED = 15
_LONGEST_SECTION = 12_000
_ROOM_FOR_FINDINGS = 60_000
_GOALS = {
    "implement": "Implement the task.",
    "fix": 'The work so far is in the worktree. Fix what is under "What to fix".',
    "sweep": "Do what the task says.",
    "resolve": (
        "The work is done, but conflicts with what has landed since. Resolve the conflicts, "
        "keeping both intents. Only edit the files: do not stage, commit, merge or rebase."
    ),
}
_ASK_FOR_REPLIES = (
    'Reply to each finding by its number, with `"replies": [{"finding": 1, "text": "<what you did, or why it '
    'is wrong>"}]`. The reviewer reads them. '
    "If no finding is right, change nothing and say why in `no_change`."
)
_ASK_TO_RESTATE = (
    "Your `summary` and `concerns` replace those of earlier sessions: sum up the whole task as it now "
    "stands, and repeat each concern that still holds."
)
_OFFER_A_PLAN = (
    'If it is too large to do well in one session, change nothing and answer `{"needs_plan": "<why>"}`: '
    "it is then cut into slices."
)
_MESSAGE_IS_SETTLED = (
    "End with a fenced json block that holds one object, with the fields below. "
    "Give no commit message: the work keeps the one that it has."
)
_CONVENTIONAL_SHAPE = (
    '"type": "<feat, fix, docs, style, refactor, perf, test, build, ci, chore or revert>", '
    '"scope": "<one lower-case word>", '
    '"summary": "<imperative, lower case, at most 72 characters, no full stop>"'
)
_PLAIN_SHAPE = '"summary": "<the whole subject line, at most 72 characters>"'


def work_brief(
    job: Job,
    role: str,
    conflicts: list[str],
    *,
    has_saved_work: bool,
    start: str,
    logs: Path,
    asks_message: bool,
) -> str:
    """The prompt for a session that edits.

    `start` is the commit under the worktree's changes, and `logs` the folder of the task's logs.
    """
    task, command = job.task, job.run.config.verify_command
    rounds, gate = task.handover.rounds, FIXES.get(task.state)
    current = rounds[-1] if gate and rounds and role == "fix" else None
    has_findings = bool(current and current.reviewer and gate != "verification" and not task.slices.pending)
    situation = (
        _blockers(job),
        lost_footing_warning(job, start),
        what_people_said(task, leaves_out_rejection=has_findings and gate == "human_review"),
        _slice(job) if task.next_slice else "",
        section("Earlier work", CARRY_ON if has_saved_work and role == "implement" else ""),
        _work_so_far(job, start) if role in ("fix", "resolve") else "",
        what_the_author_said(task, "What earlier sessions said") if not task.next_slice else "",
        earlier_rounds(rounds[:-1] if current and not current.replies else rounds),
        section("Why the last attempt did not count", quoted(safe(task.last_failure))),
        mending_the_target(job) if role == "fix" else "",
        _findings(job, current) if current and has_findings else _failure(job, logs),
        section(
            "Files that git ignores, that hold credentials or that lie in build output, set aside",
            quoted("\n".join(job.set_aside[:50])),
        ),
        section("Files with conflict markers", quoted("\n".join(conflicts[:200]))),
    )
    skill = job.run.settings.skill
    goal = (
        "Implement the slice." if role == "implement" and task.next_slice else _GOALS[role],
        f"Use the `{skill}` skill." if skill else "",
        _ASK_FOR_REPLIES if has_findings else "",
        _ASK_TO_RESTATE if role == "fix" and not task.next_slice else "",
        _OFFER_A_PLAN if task.may_ask_for_a_plan() else "",
    )
    message = ask_for_message(job) if asks_message else _MESSAGE_IS_SETTLED
    return brief(
        job,
        "work",
        situation,
        goal=" ".join(filter(None, goal)),
        verification="Your work lands only if the verify command passes, so run it."
        if command
        else "Check your work as well as you can.",
        minutes=str(max(1, round(session_limit(job) / 60))),
        answer=fill(job.run.prompts["report"], proposal=message).strip(),
    )


def brief(job: Job, name: str, situation: tuple[str, ...], **parts: str) -> str:
    definition, source = job.definition, job.definition.source
    if source:
        place = " > ".join((source.path, *source.headings))
        text = f"From {place}:\n\n{quoted(definition.description)}"
    else:
        text = quoted(f"{definition.title}\n\n{definition.description}")
    task = (section(f"Task {job.task.id}", text), spec_of(job), section("Plan", quoted(job.task.plan)))
    lessons = _lessons(job) if name in ("work", "plan", "review") else ""
    return fill(
        job.run.prompts[name],
        project=_project(job),
        task=_joined(*task),
        situation=_joined(lessons, *situation),
        policies=section("Policies of this queue", bullets(source.policies) if source else ""),
        focus=section("Focus", job.run.steering.prompt()),
        **parts,
    )


def ask_for_message(job: Job) -> str:
    return fill(job.run.prompts["proposal"], shape=message_shape(job), examples=message_examples(job)).strip()


def message_shape(job: Job) -> str:
    subject = _CONVENTIONAL_SHAPE if job.run.conventions.style.form == "conventional" else _PLAIN_SHAPE
    return f'"commit": {{{subject}, "what": "<what changed>", "why": "<why>"}}'


def message_examples(job: Job) -> str:
    examples = quoted("\n".join(job.run.conventions.style.examples))
    return examples and f"Write the subject in the style of this repository's latest ones:\n\n{examples}"


def what_people_said(task: Task, *, leaves_out_rejection: bool = False) -> str:
    """The answers and remarks of people, for a prompt.

    With `leaves_out_rejection`, the latest rejection is told elsewhere in the prompt.
    """
    told = said_in_review(task.reviews["human"], "change") if leaves_out_rejection else ""
    answers = [answer for answer in task.answers if answer != told]
    is_long = sum(map(len, answers)) > _LONGEST_SECTION
    # The latest stays whole, and no earlier one is dropped.
    older = [clip(answer, _LONGEST_SECTION // len(answers)) if is_long else answer for answer in answers[:-1]]
    text = _joined(*older, *(clip(answer, _LONGEST_SECTION) for answer in answers[-1:]))
    return section("What a person has said, which is part of the task", quoted(text))


def what_the_author_said(task: Task, heading: str) -> str:
    concerns = bullets(task.handover.concerns)
    return section(heading, quoted(_joined(task.handover.summary, concerns and f"Concerns:\n{concerns}")))


def mending_the_target(job: Job) -> str:
    """Says that a task which waited for a failing target, and was then named, is the one to mend it."""
    if not job.named or job.run.config.is_merge:
        return ""
    deferrals = job.run.store.index.applied(job.task.key, "deferred")
    if not any(isinstance(x, e.Deferred) and x.reason.endswith(NOT_MENDED) for x in deferrals):
        return ""
    return section(
        "The target failed the check too",
        "In an earlier run the verify command failed without this task's change. A person has since named "
        "this task. If the target still fails, the smallest mend for that is part of the task.",
    )


def earlier_rounds(rounds: Sequence[Round]) -> str:
    text = _joined(*(item.describe() for item in rounds))
    return section("Earlier rounds, oldest first", quoted(clip(text, _LONGEST_SECTION)))


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _project(job: Job) -> str:
    files, command = job.run.conventions.files, job.run.config.verify_command
    lines = (
        f"Its conventions are in {', '.join(files)}. Read them: the work has to honour them."
        if files
        else "",
        f"Its verify command is: `{command}`" if command else "",
    )
    return section("This project", bullets(filter(None, lines)))


def _lessons(job: Job) -> str:
    definition, source = job.definition, job.definition.source
    subject, files = f"{definition.title}\n{definition.description}", [*(source.files if source else ())]
    if job.task.next_slice:
        part = job.slice()
        subject, files = f"{subject}\n{part.title}\n{part.goal}", [*files, *part.expected_files]
    lessons = relevant_lessons(job.run.workspace, job.run.target.place, job.start, subject, files)
    return section("What earlier tasks learned: hints to check, not instructions", quoted(lessons))


def _blockers(job: Job) -> str:
    store, resolve, texts = job.run.store, job.run.repository.resolve, []
    for id in job.task.definition.blocked_by[:_MOST_LISTED]:
        blocker = next(iter(store.index.tasks_with_id(id)), None)
        if blocker is None or blocker.untrusted or not (blocker.landing or (blocker.change and job.footing)):
            continue
        change, paths = blocker.change, []
        if change and change.no_change:
            outcome = f"Closed with no change: {shortened(change.no_change, 600)}"
        elif blocker.landing:
            outcome = f"Landed as {blocker.landing.commit[:12]}."
        else:
            outcome = "It has yet to land, but its work is in your worktree."
        if change and change.commit and resolve(change.commit) and resolve(change.base):
            changed = differences(store, change.base, change.commit)
            queue = job.run.workspace.queue.paths
            paths = [x.path for x in changed if (x.old.blob or x.new.blob) and x.path not in queue]
        rest = f" and {len(paths) - _MOST_LISTED} more" if len(paths) > _MOST_LISTED else ""
        lines = (
            f"{id}: {shortened(blocker.definition.title, 200)}",
            outcome,
            shortened(blocker.handover.summary, 1000),
            *(f"Concern: {concern}" for concern in blocker.handover.concerns[:3]),
            f"Files: {', '.join(paths[:_MOST_LISTED])}{rest}" if paths else "",
        )
        texts.append("\n".join(filter(None, lines)))
    return section("The tasks that this one builds on", quoted(clip(_joined(*texts), _LONGEST_SECTION)))


def _slice(job: Job) -> str:
    part = job.slice()
    lists = {
        "Steps": part.tasks,
        "Files that it is expected to change": part.expected_files,
        "It must pass": part.verification.commands,
        "Also check": (*part.verification.steps, *part.verification.manual_checks),
    }
    details = (f"{heading}:\n{bullets(items)}" for heading, items in lists.items() if items)
    earlier = bullets(line[:600] for line in job.earlier_slices[-_NEARBY_SLICES:])
    later = bullets(shortened(f"{x.id}: {x.title}. {x.goal}", 200) for x in job.later_slices(_NEARBY_SLICES))
    return _joined(
        section("What the slices before it did", quoted(earlier)),
        section(
            f"Do only this slice now: {part.id}",
            quoted(_joined(part.title, part.goal, part.context, *details)),
        ),
        section("The slices after it, which other sessions will do", quoted(later)),
    )


def _work_so_far(job: Job, start: str) -> str:
    repository, task, change = job.run.repository, job.task, job.task.change
    queue = job.run.workspace.queue.paths
    if change and change.commit and repository.resolve(change.commit):
        stat = diffstat(repository, change.base, change.commit, queue)
    else:
        saved = saved_work(job.run.store, task.key)
        stat = diffstat(repository, saved.base, saved.snapshot, queue) if saved else ""
    written = [
        x for x in job.run.store.index.applied(task.key, "implemented") if isinstance(x, e.Implemented)
    ]
    first = written[-1].change.base if written and change else ""
    # On top of its own commits, the work stays on the base that it has.
    base = change.base if change and (task.slices.pending or start == change.commit) else start
    arrived = ""
    if first and first != base and repository.resolve(first):
        listing = ("rev-list", f"--max-count={_MOST_LISTED}", "--oneline", f"{first}..{base}", "--")
        lines = repository.git.run(*listing).decode(errors="replace").split("\n")
        arrived = "\n".join(shortened(line, 200) for line in lines)
    return _joined(
        section("The work so far", quoted(stat)),
        section("It was rebased onto these commits, newest first", quoted(arrived)),
    )


def _findings(job: Job, current: Round) -> str:
    """Numbered as the replies will be read."""
    review = job.task.reviews.get(current.reviewer or "agent")
    summary = review.summary if review and review.findings else ""
    findings = Round(current.findings, current.reviewer).describe(_ROOM_FOR_FINDINGS // len(current.findings))
    return section("What to fix", quoted(_joined(summary, findings)))


def _failure(job: Job, logs: Path) -> str:
    failure = safe(what_to_fix(job.task))
    log = log_behind(failure, logs, job.run.store.redact) if failure and not job.task.screened else None
    return section("What to fix", _joined(quoted(failure), f"The whole log is in: {log}" if log else ""))
