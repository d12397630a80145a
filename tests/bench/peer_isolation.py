"""Runs a program with no network but loopback, and leaves none of its processes behind."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

# What the peers and their scripted agents need, beyond the sandbox's own programs.
PROGRAMS = "bc cksum comm diff flock hostname id ip md5sum paste pgrep sha256sum shasum timeout uniq"
# Every process in a PID namespace ends with its first one, and so do a peer's daemons.
UNSHARE = ("unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child")
TARGET = 0.5


@cache
def _programs():
    folder = Path.home() / "peer-bin"
    folder.mkdir()
    for name in PROGRAMS.split():
        if found := shutil.which(name, path=f"{os.defpath}:/usr/sbin:/sbin"):
            (folder / name).symlink_to(found)
    return folder


def isolated(argv, repo=None, environ=None, timeout=600):
    """With a `repo`, it runs there, and its scratch folder leads PATH and holds temporary files."""
    path = f"{os.environ['PATH']}:{_programs()}"
    own = {"PATH": f"{repo.scratch}:{path}", "TMPDIR": str(repo.scratch)} if repo else {"PATH": path}
    return subprocess.run(
        [*UNSHARE, "sh", "-c", 'ip link set lo up || exit; "$@"; exit $?', "sh", *argv],
        cwd=repo and repo.path,
        env=os.environ | own | (environ or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=timeout,
    )


def output(argv, repo=None):
    result = isolated(argv, repo)
    assert result.returncode == 0, f"{argv}: {result.stdout[-2000:]}"
    return result.stdout.strip()


def obstacle():
    """Why nothing can be isolated on this machine, if that is so."""
    if not shutil.which("unshare"):
        return "needs unshare"
    result = isolated(["true"])
    return (" ".join(result.stdout.split()) or "unshare failed") if result.returncode else None


def rows(table, job, peer, theirs, ours, target=TARGET):
    table.row(f"{peer}: {job}", theirs)
    table.row("  git grind", ours, ours / theirs, target, peer)
