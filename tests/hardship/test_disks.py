"""A disk that is full, a repository that cannot be written, and files of git's that are damaged."""

import os
import shutil
import subprocess

import pytest

from tests.actions.calls import create
from tests.support.repo import WRITE_A_FILE, Repo, queue
from tests.support.tools import MACHINE_ENVIRON


def program(name):
    return shutil.which(name, path=MACHINE_ENVIRON["PATH"]) or pytest.skip(f"needs {name}")


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mounting = [program("mount"), "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
    if subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield folder
    subprocess.run([program("umount"), "--lazy", folder], check=True)


def fill(disk):
    return f"cat /dev/zero > '{disk}/filler' 2>/dev/null; true"


@pytest.mark.parametrize("place", ["repository", "worktrees"])
@pytest.mark.parametrize("moment", ["session", "check"])
def test_a_run_on_a_disk_that_fills_up_fails_in_order_and_the_next_carries_on(
    small_disk, tmp_path, monkeypatch, place, moment
):
    repo = Repo.create((small_disk if place == "repository" else tmp_path) / "repo")
    repo.scratch = tmp_path
    if place == "worktrees":
        monkeypatch.setenv("XDG_STATE_HOME", str(small_disk))
    repo.commit({"TASKS.md": queue("a")})
    repo.write({"TASKS.md": queue("a") + "- [ ] Mine (@me)\n"})
    work = f"{WRITE_A_FILE}; {fill(small_disk) if moment == 'session' else ''}"
    flags = "--min-free-disk=0", "--no-review", f"--verify-command={fill(small_disk)}"

    result = repo.grind("run", *flags, *repo.agent(work), code=1)

    assert "space left" in result.stdout + result.stderr or "disk is full" in result.stdout + result.stderr
    (small_disk / "filler").unlink()
    repo.run("--min-free-disk=0", "--verify-command=true", work="test -e a.txt")
    assert (repo.landed(), repo.read("a.txt")) == (["a"], "done\n")
    assert repo.read("TASKS.md") == "# Tasks\n\n- [ ] Mine (@me)\n"
    assert repo.json("get", "a")["task"]["failures"] == {}
    repo.grind("fsck")
    repo.git("fsck", "--strict")


def test_a_full_disk_can_be_read_and_a_write_stores_nothing(small_disk):
    repo = Repo.create(small_disk / "repo")
    create(repo)
    repo.write({"TASKS.md": queue("a")})
    repo.call("sh", "-c", fill(small_disk))

    assert repo.json("list")["total"] == 2
    assert "space" in repo.grind("create", "--title=Lost", code=1).stderr

    (small_disk / "filler").unlink()
    create(repo)
    assert repo.json("list")["total"] == 3


@pytest.mark.parametrize("has_index", [True, False])
def test_a_read_only_repository_can_be_read_and_refuses_writes(repo, has_index):
    id = create(repo, "--ready")
    repo.write({"TASKS.md": queue("a")})
    if not has_index:
        shutil.rmtree(repo.path / ".git/grind")
    # Without this capability, root is bound by permissions as any user is.
    as_a_user = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    repo.call("chmod", "-R", "a-w", ".")
    try:
        for command in (("list",), ("get", id), ("next",), ("status",), ("monitor", "--once"), ("insights",)):
            assert repo.call(*as_a_user, "git", "grind", *command).stdout
        assert "Do a" in repo.call(*as_a_user, "git", "grind", "list").stdout
        for command in (("create", "--title=New"), ("claim", "a"), ("run", *repo.agent())):
            assert "Permission denied" in repo.call(*as_a_user, "git", "grind", *command, code=1).stderr
    finally:
        repo.call("chmod", "-R", "u+w", ".")
    assert (repo.sessions(), repo.json("list")["total"]) == ([], 2)


def test_a_corrupt_index_of_the_users_is_named_and_left_alone(repo):
    repo.commit({"TASKS.md": queue("a")})
    damage = 'head -c 100 /dev/zero > "$CHECKOUT/.git/index"'

    result = repo.grind("run", "--no-review", *repo.agent(f"{WRITE_A_FILE}; {damage}"), code=None)

    assert "index file corrupt" in result.stdout + result.stderr
    assert "index file corrupt" in repo.grind("list", code=1).stderr
    assert repo.read(".git/index") == "\0" * 100
    (repo.path / ".git/index").unlink()
    repo.git("reset", "-q")
    repo.run()
    assert (repo.landed(), repo.sessions()) == (["a"], ["a implement"])


@pytest.mark.parametrize("moment", ["between runs", "in a session"])
def test_a_slot_mends_its_own_corrupt_index(repo, moment):
    repo.commit({"TASKS.md": queue("a", "b"), ".gitignore": "*.log\n"})
    damage = 'head -c 100 /dev/zero > "$(git rev-parse --git-path index)"'
    if moment == "between runs":
        repo.run("a")
        repo.write({".git/worktrees/work/index": b""})

    repo.run(work=f"{WRITE_A_FILE}; {damage if moment == 'in a session' else ''}")

    assert repo.git("ls-files").split() == [".gitignore", "README.md", "TASKS.md", "a.txt", "b.txt"]


def test_our_index_damaged_in_the_middle_changes_no_answer(repo):
    repo.write({"TASKS.md": queue(*(f"t{number}" for number in range(200)))})
    before = repo.json("list", "--limit=0")
    for file in (repo.path / ".git/grind").glob("index*"):
        data = file.read_bytes()
        file.write_bytes(data[:4096] + b"\xa5" * (len(data) - 4096))

    assert repo.json("list", "--limit=0") == before
