"""The checks that every run starts with. `doctor` adds a real probe of the model."""

import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from gitstate.actions.queries import notices
from gitstate.actions.settle import refresh
from gitstate.errors import GrindError, Interrupted
from gitstate.evidence.names import is_test_file
from gitstate.git.batch import require_recent
from gitstate.git.process import GitError, split_paths
from gitstate.git.worktree import Worktree
from gitstate.runner.agent_checks import check_backend, check_model, unfit_agents
from gitstate.runner.config import Committed
from gitstate.runner.context import Run
from gitstate.runner.landing.ways import way_to_land
from gitstate.runner.oversight.limits import low_disk
from gitstate.runner.oversight.notify_urls import services_at
from gitstate.runner.oversight.preview import spending_limits
from gitstate.runner.providers.agents import Agent
from gitstate.runner.providers.outages import is_offline
from gitstate.runner.setup_trial import prove_setup, setup_command
from gitstate.runner.worktrees.slots import slot_holders
from gitstate.store.remote import Unreachable
from gitstate.toolchains.linters import with_linters
from gitstate.toolchains.required_programs import missing_programs
from gitstate.views.run_notices import PAUSED

_SIGNING_PATIENCE = 15
_UNFINISHED = {"rebase-merge": "rebase", "rebase-apply": "rebase", "MERGE_HEAD": "merge"}


class Check(NamedTuple):
    """The result of one check that is made before a run, as `doctor` lists it."""

    name: str
    result: Literal["ok", "warn", "fail"]
    detail: str


def checks(run: Run, *, thorough: bool) -> Iterator[Check]:
    tests: dict[str, Callable[[Run], str]] = {
        "git": _git,
        "signing": _signing,
        "disk": _disk,
        "sandbox": _sandbox,
        "needs": _needs,
        "remote": _remote,
    }
    tests |= {} if run.config.is_merge else {"backend": check_backend, "verify": _verify}
    tests |= {} if run.config.is_merge else {"tools": _tools}
    tests |= {"budget": spending_limits} if thorough else {}
    tests |= {"slots": _slots} if thorough or run.settings.max_instances else {}
    tests |= {"network": _network} if thorough and run.settings.net_check_url else {}
    tests |= {"notices": _notices} if thorough and run.settings.notify_url else {}
    tests |= {"setup": _setup, "model": check_model, "queue": _queue} if thorough else {}
    for name, test in tests.items():
        try:
            yield Check(name, "ok", test(run))
        except GrindError as error:
            if error.exit_code != 1:
                raise
            yield Check(name, "fail", str(error))
    if thorough:
        from gitstate.actions.hooks import missing_hooks
        from gitstate.actions.prompts import stale_prompts

        workspace = run.workspace
        unverified = (
            [] if run.config.verify_command else ["there is no verify command, so changes land unverified"]
        )
        warnings = {
            "settings": [*run.config.warnings, *unverified, *unenforced_budget(run)],
            "verify": _linters_left_out(run),
            "backend": unfit_agents(run),
            "sandbox": sandbox_hints(run),
            "queue": notices(workspace, thorough=True),
            "steering": [PAUSED] if run.steering.is_paused else [],
            "hooks": missing_hooks(workspace),
            "prompts": stale_prompts(workspace),
        }
        yield from (Check(name, "warn", text) for name, texts in warnings.items() for text in texts)


def require_passing(run: Run) -> None:
    for check in checks(run, thorough=False):
        if check.result == "fail":
            raise GrindError(check.detail)


def sandbox_hints(run: Run) -> list[str]:
    """What the project may need and the sandbox withholds, with the command that grants it."""
    needs = run.config.sandbox.needs(run.config.start, run.config.verify_command)
    return (
        [run.config.sandbox.describe_needs(needs)]
        if needs and not any(need.is_certain for need in needs)
        else []
    )


def unenforced_budget(run: Run) -> list[str]:
    settings = run.settings
    in_tokens = settings.token_budget or settings.task_token_budget
    if not (settings.budget or settings.task_budget or in_tokens):
        return []
    with suppress(GrindError):  # The check of the backend reports it.
        backends = dict.fromkeys(agent.backend for agent in agents_of(run))
        return [
            f"the {backend.name} backend reports no cost, so only tokens can limit it; see --token-budget"
            if backend.reports_tokens
            else f"the {backend.name} backend reports no cost and no tokens, so only time limits it"
            for backend in backends
            if not (backend.reports_tokens if in_tokens else backend.reports_cost)
        ]
    return []


def agents_of(run: Run) -> list[Agent]:
    return run.roster.in_use(run.steering.model())


def _git(run: Run) -> str:
    repository, checkout = run.repository, run.workspace.queue.checkout
    version = require_recent(repository.git)
    git_dir = Worktree(repository.git_in(checkout)).git_dir if checkout else None
    for marker, operation in _UNFINISHED.items():
        if git_dir and (git_dir / marker).exists():
            raise GrindError(f"a {operation} is unfinished in {checkout}; finish or abort it first")
    return f"{version}; committing as {repository.identity.name} on {run.config.target}"


def _signing(run: Run) -> str:
    repository = run.repository
    run.store.keyring.own_fingerprint(create=True)
    if repository.config.get("commit.gpgsign", "false").lower() in ("false", "no", "off", "0", ""):
        return "commits are not signed"
    git = repository.git.with_environ(SSH_ASKPASS_REQUIRE="never")
    try:
        git.run(
            "commit-tree",
            "-S",
            "-m",
            "signing check",
            f"{run.config.start}^{{tree}}",
            timeout=_SIGNING_PATIENCE,
        )
    except GitError as error:
        raise GrindError(
            f"commit signing does not work unattended ({error.output}). "
            "Unlock the key in its agent for the whole run, or use one with no passphrase"
        ) from None
    return "commits are signed, with no prompt"


def _disk(run: Run) -> str:
    folder = run.workspace.folder
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    run.store.folder.mkdir(exist_ok=True)
    if reason := low_disk(run.settings, folder, run.repository.common_dir):
        raise GrindError(reason)
    return f"{shutil.disk_usage(folder).free / 2**30:,.1f} GiB free"


def _remote(run: Run) -> str:
    if run.remote is None:
        return "the queue is not shared; nothing leaves this machine"
    for pause in (0.5, 1, 2, 4, None):
        try:
            run.fetch()
            break
        except Unreachable:
            if pause is None or run.control.stop.wait(pause):
                raise
    run.target.tip()
    way_to_land(run.settings).check(run)
    return f"{run.remote.name} answers"


def _notices(run: Run) -> str:
    return f"Apprise accepts {len(services_at(run.settings.notify_url))} notify URL(s); nothing was sent"


def _network(run: Run) -> str:
    if is_offline(run):
        raise GrindError(f"{run.settings.net_check_url} does not answer")
    return f"{run.settings.net_check_url} answers"


def _sandbox(run: Run) -> str:
    sandbox = run.config.sandbox
    sandbox.check_settings()
    return sandbox.mechanism.name + sandbox.caveats


def _verify(run: Run) -> str:
    if run.config.verify_command or not run.settings.verify:
        return run.config.verify_command or "switched off"
    listing = run.repository.git.run("ls-tree", "-r", "-z", "--name-only", "--full-tree", run.config.start)
    if test := next(filter(is_test_file, split_paths(listing)), None):
        raise GrindError(
            f"this repository has tests, such as {test}, but no command to run them was found. "
            "Give one with --verify-command CMD, or pass --no-verify to land work unverified"
        )
    return "no tests were found"


def _tools(run: Run) -> str:
    settings, check = run.settings, run.config.verify_command
    if settings.setup:
        return "not looked for, since your setup command may install them"
    setup = "" if settings.execution_mode == "current" else setup_command(run)
    detected, given = ([setup], [check]) if settings.verify_command else ([setup, check], [])
    project = Committed(run.repository, run.config.start)
    if missing := missing_programs(project, run.repository.environ, detected, given):
        raise GrindError(
            f"this project's setup or check needs {', '.join(missing)}, which PATH does not have. "
            "Install what is missing, or give your own commands with --setup CMD and --verify-command CMD"
        )
    return "no build tool is missing"


def _linters_left_out(run: Run) -> list[str]:
    project = Committed(run.repository, run.config.start)
    if not (run.settings.verify and (command := with_linters(project, run.config.verify_command))):
        return []
    return [
        "the project configures linters or type checkers that the check leaves out. "
        f"If they are installed and pass on {run.config.target}, add them:\n"
        f"git config grind.verifyCommand {shlex.quote(command)}"
    ]


def _needs(run: Run) -> str:
    needs = run.config.sandbox.needs(run.config.start, run.config.verify_command)
    if any(need.is_certain for need in needs):
        raise GrindError(run.config.sandbox.describe_needs(needs))
    return "the tests show no need of anything that the sandbox withholds"


def _setup(run: Run) -> str:
    try:
        return prove_setup(run)
    except Interrupted:
        raise GrindError("the setup command was stopped before it ended") from None


def _slots(run: Run) -> str:
    holders, limit = slot_holders(run), run.settings.max_instances
    text = "; ".join((f"{len(holders)}/{limit or 'any number'} active", *holders))
    if 0 < limit <= len(holders):
        raise GrindError(f"{text}; raise TG_MAX_INSTANCES to have more")
    return text


def _queue(run: Run) -> str:
    refresh(run.workspace)
    board = run.store.board
    return f"{board.page((), {}, False, 1, 0)[1]:,} open, {board.ready_count():,} ready"
