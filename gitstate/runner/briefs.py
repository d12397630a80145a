"""What each session is told."""

from gitstate.agents.prompt import built_in, fill, quoted, section
from gitstate.model.guidance import what_to_fix
from gitstate.runner.job import Job
from gitstate.runner.sessions import session_limit

_GOALS = {
    "implement": "Implement it.",
    "fix": "The work so far is in the worktree. Fix what is described below.",
    "resolve": "The work is done, but conflicts with what has landed since. Resolve the conflicts, keeping both intents.",
}


def work_brief(job: Job, role: str, conflicts: list[str], has_saved_work: bool) -> str:
    task, command = job.task, job.run.terms.verify_command
    resumed = has_saved_work and role == "implement"
    situation = (
        section(
            "Earlier work",
            "An earlier session was interrupted. Its edits are in the worktree: see `git status`, and continue from them."
            * resumed,
        ),
        section("Why the last attempt did not count", quoted(task.last_failure)),
        section("What to fix", quoted(what_to_fix(task))),
        section(
            "Files that git ignores or that hold credentials, set aside",
            quoted("\n".join(job.set_aside[:50])),
        ),
        section("Files with conflict markers", quoted("\n".join(conflicts[:200]))),
    )
    return brief(
        job,
        "work",
        situation,
        goal=_GOALS[role],
        verification=f"Your work lands only if this passes, so run it: `{command}`"
        if command
        else "Check your work as well as you can.",
        minutes=str(max(1, round(session_limit(job) / 60))),
    )


def brief(job: Job, name: str, situation: tuple[str, ...], **parts: str) -> str:
    definition, source = job.definition, job.definition.source
    if source:
        place = " > ".join((source.path, *source.headings))
        text = f"From {place}:\n\n{quoted(definition.description)}"
    else:
        text = quoted(f"{definition.title}\n\n{definition.description}")
    return fill(
        built_in(name),
        task="\n\n".join(
            filter(None, (section(f"Task {job.task.id}", text), section("Plan", quoted(job.task.plan))))
        ),
        situation="\n\n".join(filter(None, situation)),
        policies=section(
            "Policies of this queue", "\n".join(f"- {policy}" for policy in source.policies) if source else ""
        ),
        focus=section("Focus", job.run.settings.prompt),
        answer=built_in("proposal").strip(),
        **parts,
    )
