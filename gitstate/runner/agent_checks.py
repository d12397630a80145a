"""The checks of the agents that a run will use: who pays, and whether they can log in."""

import tempfile
from pathlib import Path

from gitstate.agents.backend import Request
from gitstate.agents.command import Command
from gitstate.agents.session import run_session
from gitstate.errors import GrindError
from gitstate.runner.context import Run
from gitstate.runner.control import Ending
from gitstate.runner.providers.agents import Agent
from gitstate.sandbox.policy import Access

_PROBE_SECONDS = 120


def check_backend(run: Run) -> str:
    """Fails if some role has no agent that starts and is logged in."""
    roster, steered = run.roster, run.steering.model()
    for choices in roster.choices_by_role(steered):
        if all(map(roster.why_unfit, choices)):
            raise GrindError(roster.why_unfit(choices[0]))
    return "; ".join(
        f"{agent.name}, paid by {roster.account(agent).description}" for agent in roster.in_use(steered)
    )


def unfit_agents(run: Run) -> list[str]:
    """Warnings about those that the run can do without."""
    try:
        check_backend(run)
    except GrindError:  # That check reports it.
        return []
    agents = run.roster.in_use(run.steering.model())
    deaf = dict.fromkeys(x.backend.name for x in agents if run.settings.effort and not x.backend.takes_effort)
    return [
        *filter(None, map(run.roster.why_unfit, agents)),
        *(f"{name} has no option for the reasoning level, so --effort does not reach it" for name in deaf),
    ]


def check_model(run: Run) -> str:
    """Sends each agent one small request, and says how that went.

    A CLI's `--help` accepts any model and any login, so only a real request tells.
    """
    answers = []
    for agent in run.roster.in_use(run.steering.model()):
        if isinstance(agent.backend, Command):
            answers.append("an agent command is not probed")
        elif run.roster.why_unfit(agent):
            answers.append(f"{agent.name} is not probed, since it cannot work")
        else:
            answers.append(_ask_model(run, agent))
    return "; ".join(answers)


def report_changed_settings(run: Run, agent: Agent) -> None:
    """Warns if the agent's own settings have changed during the run, and ends it if their hooks have.

    Not every sandbox can protect them. The user's own chats change them too, so they are not put back.
    """
    if changed := run.roster.logins.changed_settings(*agent):
        names, cli = ", ".join(map(str, changed)), agent.backend.name
        run.tell("note", f"{names} changed during this run; unless that was you, look before you use {cli}")
        if hooks := ", ".join(map(str, filter(run.roster.logins.may_have_new_hooks, changed))):
            text = (
                f"Stopped: the hooks in {hooks} changed during this run. "
                f"Unless that was you, undo it before you use {cli}. Unfinished work is saved."
            )
            run.control.end(Ending("settings_changed", text, 1))


def _ask_model(run: Run, agent: Agent) -> str:
    sandbox, access = run.config.sandbox, run.roster.logins.access(*agent)
    with tempfile.TemporaryDirectory(dir=run.workspace.folder, prefix="probe-") as name:
        work, temp = Path(name, "work"), Path(name, "tmp")
        for folder in work, temp:
            folder.mkdir()
        run.repository.git_in(work).run("init", "--quiet")
        request = Request(
            "review",
            "Answer with the one word: ok",
            work,
            sandbox.environment(run.repository.environ, access, temp),
            Path(name, "log"),
            _PROBE_SECONDS,
            agent.model,
            read_only=True,
            confinement=sandbox.confinement(Access(writable=(temp, work / ".git"), readable=(work,)), access),
            effort=run.settings.effort or "",
        )
        outcome = run_session(agent.backend, request, run.control.stop)
    if outcome.failure:
        raise GrindError(run.roster.describe_failure(agent, outcome))
    return f"{Agent(agent.backend, outcome.model).name} answered in {outcome.seconds:.1f} s"
