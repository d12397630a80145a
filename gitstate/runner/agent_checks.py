"""The checks of the agents that a run will use: who pays, and whether they can log in."""

import tempfile
from pathlib import Path

from gitstate.agents.backend import Cli, Request
from gitstate.agents.session import run_session
from gitstate.errors import GrindError
from gitstate.runner.context import Run
from gitstate.runner.providers.agents import Agent


def check_backend(run: Run) -> str:
    return "; ".join(
        f"{agent.name}, paid by {run.roster.account(agent).description}"
        for agent in run.roster.in_use(run.steering.model())
    )


def check_model(run: Run) -> str:
    """A CLI's `--help` accepts any model and any login, so only a real request tells."""
    answers = []
    for agent in run.roster.in_use(run.steering.model()):
        if not isinstance(agent.backend, Cli):
            answers.append("an agent command is not probed")
            continue
        with tempfile.TemporaryDirectory() as folder:
            run.repository.git_in(Path(folder)).run("init", "--quiet")
            request = Request(
                "review",
                "Answer with the one word: ok",
                Path(folder),
                run.repository.environ,
                Path(folder, "log"),
                120,
                agent.model,
                True,
            )
            outcome = run_session(agent.backend, request, run.stop)
        if outcome.failure:
            raise GrindError(agent.describe_failure(outcome))
        answers.append(f"{Agent(agent.backend, outcome.model).name} answered in {outcome.seconds:.1f} s")
    return "; ".join(answers)
