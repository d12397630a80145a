"""Finished leases and snapshots must not pile up as loose objects, which stops git's own upkeep."""

import os

from tests.support.repo import queue


def test_a_run_packs_what_it_is_finished_with_and_lets_git_drop_it_later(repo):
    repo.commit({"TASKS.md": queue(*(f"t{n}" for n in range(16)))})
    packs = repo.path / ".git/objects/pack"
    old, users = packs / "pack-old.keep", packs / "pack-users.keep"
    old.write_text("git grind: spent leases and snapshots\n")
    users.touch()
    for mark in old, users:
        os.utime(mark, (0, 0))

    repo.run("-j4", "--sandbox=off")

    assert len(repo.git("prune", "--dry-run").splitlines()) < 4
    assert (old.exists(), users.exists(), len(list(packs.glob("*.keep")))) == (False, True, 2)
    repo.git("fsck", "--no-dangling")
