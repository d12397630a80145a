"""Where state lies: macOS's folder with a space in its name, and disks that other hosts use too."""

import os
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import platformdirs
import psutil

from gitstate.files import state_folder
from gitstate.sandbox.ignored_folders import likely_files
from gitstate.store.database import Database
from tests.support.repo import WRITE_A_FILE, queue


def test_state_leaves_application_support_once_no_run_is_there(repo, home, monkeypatch):
    earlier = home / "Library/Application Support/git-grind"
    monkeypatch.setattr(platformdirs, "user_state_path", lambda name: earlier.with_name(name))
    repo.commit({"TASKS.md": queue("a", "b"), ".gitignore": "installed\n"})
    setup = f"--setup=touch installed; echo ran >> '{repo.scratch}/setup'"
    repo.run(setup, "a", env=os.environ | {"XDG_STATE_HOME": str(earlier.parent)})
    (slot,) = earlier.glob("repos/*/slots/0")

    (slot / "busy").touch()
    assert state_folder() == earlier
    (slot / "busy").unlink()
    assert state_folder() == earlier.resolve() == home / ".local/state/git-grind"
    repo.run(setup, work=f'pwd -P > "$SCRATCH/place"; {WRITE_A_FILE}')

    assert (repo.landed(), (repo.scratch / "setup").read_text()) == (["a", "b"], "ran\n")
    assert " " not in (repo.scratch / "place").read_text()
    assert repo.json("log", "a")["transcripts"] and len(repo.json("trust", "list")["keys"]) == 1


def test_each_host_has_its_own_index_on_a_network_disk_with_no_write_ahead_log(tmp_path, monkeypatch):
    disks = [
        SimpleNamespace(mountpoint=str(tmp_path / "nfs"), fstype="nfs4"),
        *psutil.disk_partitions(all=True),
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: disks)

    def opened(folder, host):
        monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename=host))
        with (
            closing(Database(tmp_path / folder)) as database,
            closing(sqlite3.connect(database.path)) as file,
        ):
            return database.path, file.execute("PRAGMA journal_mode").fetchone()[0]

    one, other = opened("nfs", "one"), opened("nfs", "other")
    assert one[0] != other[0] and one[1] == other[1] == "delete"
    disks[0].mountpoint, disks[0].fstype = str(tmp_path / "local"), "ext4"
    assert opened("local", "one") == opened("local", "other") and opened("local", "one")[1] == "wal"


def test_a_credential_deep_in_an_ignored_folder_is_hidden(repo):
    repo.commit({"TASKS.md": queue("a"), ".gitignore": "out/\n"})
    repo.write({"out/a/b/c/.env": "hidden\n", "out/a/b/c/data": "shown\n"})
    repo.write({"out/env/pyvenv.cfg": "", "out/env/lib/sample.pem": ""})

    repo.run(
        work='cat "$CHECKOUT"/out/a/b/c/.env "$CHECKOUT"/out/a/b/c/data > a.txt; true', env=_read_only(repo)
    )

    assert repo.read("a.txt") == "shown\n"
    assert "out/env/lib/sample.pem" not in likely_files(repo.path, "out/").names


def _read_only(repo):
    """Tests may usually write to the checkout, and then nothing in it is hidden."""
    return os.environ | {"TG_ALLOW_WRITE": str(repo.scratch)}
