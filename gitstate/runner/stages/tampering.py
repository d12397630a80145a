"""The tamper check for a lent checkout. Only there can a session reach the user's branch and settings."""

from gitstate.git.history import commits_made_on
from gitstate.git.repository import parse_config
from gitstate.runner.job import Job
from gitstate.runner.worktrees.in_place import InPlaceSlot
from gitstate.runner.worktrees.slot import Slot


def check_tampering(slot: Slot, job: Job, tip_before: str) -> None:
    """Halts the run if the session that has just ended changed our settings or moved the target."""
    if not isinstance(slot, InPlaceSlot):
        return
    run, session = job.run, f"a session on {job.task.id}"
    if changed := _changed_settings(slot):
        text = f"{', '.join(changed)} changed in git config during {session}. Check it with: git grind config"
        raise run.control.halt("settings_changed", text)
    tip = run.target.local_tip()
    if _has_moved_target(slot, tip_before, tip):
        text = (
            f"{run.config.target} was moved by {session}. That work is not verified; see: "
            f"git log -p {tip_before[:12]}..{tip[:12]}"
        )
        raise run.control.halt("target_moved", text)


def _changed_settings(slot: InPlaceSlot) -> list[str]:
    if not slot.config_files.have_changed():
        return []
    repository = slot.run.repository
    now, then = parse_config(repository.git.run("config", "--list", "-z")), repository.config
    return sorted(key for key in now | then if key.startswith("grind.") and now.get(key) != then.get(key))


def _has_moved_target(slot: InPlaceSlot, before: str, now: str) -> bool:
    """The user may commit meanwhile. A commit that was made in the lent checkout is not theirs."""
    published = slot.run.target.published
    if now == before or now in published:
        return False
    arrived = set(slot.run.repository.git.text("rev-list", f"{before}..{now}", "--").split())
    return bool(arrived.intersection(commits_made_on(slot.worktree.git, "HEAD")) - published)
