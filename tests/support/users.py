"""Running the tool as an ordinary user when the tests run as root.

The user is a number that no account has. It gets links to, or copies of, whatever it could not reach.
"""

import itertools
import os
import pwd
import shutil
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path

from tests.support.repo import Repo
from tests.support.tools import from_conda

SOURCE = Path(__file__).parents[2]


class Guest:
    """The ordinary user, with a `folder` of ours that everyone may read."""

    def __init__(self, folder, programs):
        self.folder = folder
        taken = {account.pw_uid for account in pwd.getpwall()}
        self.uid = next(uid for uid in itertools.count(54321) if uid not in taken)
        self._copies = {}
        self.programs = folder / "bin"
        self.programs.mkdir()
        for link in programs.iterdir():
            if link.name not in ("python3", "git-grind"):
                (self.programs / link.name).symlink_to(self._reachable_program(link.resolve()))
        self._install_tool()

    def reachable(self, path):
        """The file or folder itself if the user can get to it, else a copy."""
        path = path.resolve()
        if _is_public(path):
            return path
        if path not in self._copies:
            self._copies[path] = copy = self.folder / f"copy-{len(self._copies)}" / path.name
            copy.parent.mkdir()
            if path.is_dir():
                shutil.copytree(path, copy, symlinks=True, copy_function=_link)
            else:
                _link(path, copy)
        return self._copies[path]

    def take_over(self, folder):
        """Gives the user a folder that a test has made."""
        for path in folder, *folder.rglob("*"):
            os.lchown(path, self.uid, self.uid)

    def _reachable_program(self, path):
        """npm's commands are scripts inside its package."""
        package = next((parent for parent in path.parents if parent.name == "npm"), path)
        return self.reachable(package) / path.relative_to(package)

    def _install_tool(self):
        version = sysconfig.get_python_version()
        python = Path(f"/usr/bin/python{version}")
        if not python.exists():
            python = self.reachable(from_conda(f"python={version}").parent) / "bin/python"
        venv = self.folder / "venv"
        subprocess.run([python, "-m", "venv", "--without-pip", venv], check=True)
        packages = venv / f"lib/python{version}/site-packages"
        (packages / "gitstate").symlink_to(self.reachable(SOURCE / "gitstate"))
        others = SOURCE / "cli", Path(sysconfig.get_path("purelib"))
        (packages / "tool.pth").write_text("".join(f"{self.reachable(path)}\n" for path in others))
        script = self.programs / "git-grind"
        script.write_text(f'#!/bin/sh\nexec "{venv}/bin/python" -P -m git_grind "$@"\n')
        script.chmod(0o755)
        (self.programs / "python3").symlink_to(python)


class GuestRepo(Repo):
    """A repository whose commands run as the ordinary user."""

    def __init__(self, path, guest):
        super().__init__(path)
        env = os.environ | {"PATH": str(guest.programs)}
        self._as_guest = {"user": guest.uid, "group": guest.uid, "extra_groups": [], "env": env}

    def call(self, *argv, **options):
        return super().call(*argv, **self._as_guest | options)


def _is_public(path):
    return all(place.stat().st_mode & 0o001 for place in path.parents) and path.stat().st_mode & 0o004


def _link(source, copy):
    with suppress(OSError):
        return os.link(source, copy)
    return shutil.copy2(source, copy)
