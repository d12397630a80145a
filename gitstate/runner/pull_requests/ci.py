"""What the forge's CI says about a request's head, and which of its failures are the task's."""

from typing import NamedTuple

from gitstate.forges.errors import ForgeError
from gitstate.forges.forge import Check, Forge
from gitstate.model import events as e
from gitstate.model.text import clip, safe, shortened
from gitstate.model.values import Verification
from gitstate.runner.job import Job

_ROOM_FOR_LOGS = 7000
_MOST_TOLD = 4


class Ci(NamedTuple):
    """The state of CI on one commit."""

    checks: list[Check]
    failures: list[Check]
    """Those for the task to fix: the target passes them, and no rerun is to come."""
    inherited: list[Check]
    """Those that fail on the target too."""
    is_running: bool

    @property
    def has_passed(self) -> bool:
        """No result at all is no pass, since CI may be yet to start."""
        states = {check.state for check in self.checks}
        return "passed" in states and states <= {"passed", "skipped"}


def read_ci(job: Job, forge: Forge, head: str) -> Ci:
    """Starts the one rerun that a failed check gets."""
    checks = forge.checks(head)
    failed = [check for check in checks if check.state == "failed"]
    tip = job.run.target.tip()
    commits = {tip, job.run.repository.merge_base(head, tip) or tip} if failed else set()
    on_target = {(check.name, check.state) for commit in commits for check in forge.checks(commit)}
    inherited = [check for check in failed if (check.name, "failed") in on_target]
    own = [check for check in failed if check not in inherited]
    failures = [x for x in own if (x.name, "pending") not in on_target and not forge.rerun(x)]
    is_running = own != failures or any(check.state == "pending" for check in checks)
    return Ci(checks, failures, inherited, is_running)


def send_to_be_fixed(job: Job, forge: Forge, head: str, failures: list[Check]) -> None:
    """It counts as a failed verification, and so towards that cap."""
    told = failures[:_MOST_TOLD]
    output = "\n\n".join(_describe(job, forge, head, check, _ROOM_FOR_LOGS // len(told)) for check in told)
    command = f"the pull request's CI ({shortened(', '.join(check.name for check in failures), 300)})"
    job.run.tell("failed", f"{command} failed", None, job.task.id)
    job.record(e.WorkRefused(Verification(False, job.change.content, command, output)))


def _describe(job: Job, forge: Forge, head: str, check: Check, room: int) -> str:
    try:
        log = forge.log_of(check, head)
    except ForgeError:  # Logs expire, and not every token may read them.
        log = ""
    text = safe(f"{check.name} {check.url}".strip() + f"\n{log or check.description}")
    return clip(job.run.store.redact(text), room)
