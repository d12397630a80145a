"""What each session is told."""

from gitstate.agents.prompt import fill, quoted, section
from gitstate.model.guidance import what_to_fix
from gitstate.runner.job import Job
from gitstate.runner.providers.sessions import CARRY_ON, session_limit

_EARLIER_SLICES = 20
_GOALS = {
    "implement": "Implement it.",
    "fix": "The work so far is in the worktree. Fix what is described below.",
    "sweep": "Do what it says.",
    "resolve": (
        "The work is done, but conflicts with what has landed since. Resolve the conflicts, "
        "keeping both intents."
    ),
}


def work_brief(job: Job, role: str, conflicts: list[str], has_saved_work: bool) -> str:
    task, command = job.task, job.run.config.verify_command
    resumed = has_saved_work and role == "implement"
    situation = (
        section(
            "Earlier work",
            CARRY_ON * resumed,
        ),
        _slice(job) if task.next_slice else "",
        section("What a person has said", quoted("\n\n".join(task.answers))),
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
        goal=_GOALS[role] + (f" Use the `{skill}` skill." if (skill := job.run.settings.skill) else ""),
        verification=f"Your work lands only if this passes, so run it: `{command}`"
        if command
        else "Check your work as well as you can.",
        minutes=str(max(1, round(session_limit(job) / 60))),
    )


def _slice(job: Job) -> str:
    part = job.slice()
    lists = {
        "Steps": part.tasks,
        "Files that it is expected to change": part.expected_files,
        "It must pass": part.verification.commands,
        "Also check": (*part.verification.steps, *part.verification.manual_checks),
    }
    details = (
        f"{heading}:\n" + "\n".join(f"- {item}" for item in items)
        for heading, items in lists.items()
        if items
    )
    text = "\n\n".join(filter(None, (part.title, part.goal, part.context, *details)))
    earlier = "\n".join(f"- {line[:600]}" for line in job.earlier_slices[-_EARLIER_SLICES:])
    return "\n\n".join(
        filter(
            None,
            (
                section(f"Do only this slice now: {part.id}", quoted(text)),
                section("What the slices before it did", quoted(earlier)),
            ),
        )
    )


def brief(job: Job, name: str, situation: tuple[str, ...], **parts: str) -> str:
    definition, source = job.definition, job.definition.source
    if source:
        place = " > ".join((source.path, *source.headings))
        text = f"From {place}:\n\n{quoted(definition.description)}"
    else:
        text = quoted(f"{definition.title}\n\n{definition.description}")
    return fill(
        job.run.prompts[name],
        task="\n\n".join(
            filter(None, (section(f"Task {job.task.id}", text), section("Plan", quoted(job.task.plan))))
        ),
        situation="\n\n".join(filter(None, situation)),
        policies=section(
            "Policies of this queue", "\n".join(f"- {policy}" for policy in source.policies) if source else ""
        ),
        focus=section("Focus", job.run.steering.prompt()),
        answer=job.run.prompts["proposal"].strip(),
        **parts,
    )
