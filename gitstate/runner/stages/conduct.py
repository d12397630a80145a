"""Checking that a session kept to its worktree."""

from gitstate.git.history import commits_made_on
from gitstate.git.repository import parse_config
from gitstate.runner.job import Job
from gitstate.runner.worktrees.slot import Slot


def check_conduct(slot: Slot, job: Job, tip_before: str) -> None:
    if slot.is_disposable:
        return
    run, repository, session = job.run, job.run.repository, f"a session on {job.task.id}"
    if run.config_files.have_changed():
        now, then = parse_config(repository.git.run("config", "--list", "-z")), repository.config
        if changed := sorted(
            key for key in now | then if key.startswith("grind.") and now.get(key) != then.get(key)
        ):
            text = (
                f"{', '.join(changed)} changed in git config during {session}. Check it with: "
                "git grind config"
            )
            raise run.halt("settings_changed", text)
    tip = run.target.local_tip()
    if tip != tip_before and tip not in run.target.published:
        # The user may commit meanwhile. A commit that was made in this worktree is not theirs.
        arrived = set(repository.git.text("rev-list", f"{tip_before}..{tip}", "--").split())
        if arrived.intersection(commits_made_on(slot.worktree.git, "HEAD")) - run.target.published:
            span = f"{tip_before[:12]}..{tip[:12]}"
            text = (
                f"{run.config.target} was moved by {session}. That work is not verified; see: "
                f"git log -p {span}"
            )
            raise run.halt("target_moved", text)
