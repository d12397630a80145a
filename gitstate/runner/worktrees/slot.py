"""A slot: one reused worktree outside the repository, with its own dependencies."""

import filecmp
import itertools
import json
import os
import shutil
import time
from pathlib import Path

import msgspec

from gitstate import toolchains
from gitstate.actions.staging import stageable
from gitstate.errors import GrindError
from gitstate.files import read_if_present, stamp
from gitstate.git.process import NO_HOOKS, Git, Running, split_paths
from gitstate.git.worktree import Status, Worktree
from gitstate.model.caches import is_cache
from gitstate.model.events import SessionEnded
from gitstate.model.task import Task
from gitstate.runner.context import Interrupted, Run
from gitstate.sandbox.process import run_process, shell, tail

INCLUDE_FILE = ".worktreeinclude"
OUTPUT_TAIL = 6000
_OVERTIME = 10
"""Seconds that a check gets once the run's time is up, so that finished work can still land."""
_log_numbers = itertools.count()


class Memory(msgspec.Struct):
    """What a slot must know about its worktree in the next run."""

    set_up_for: str = ""
    made_by_setup: list[str] = []
    included: list[str] = []
    task: str = ""
    base: str = ""
    moment: str = ""
    """These three are set while the worktree has work that no ref holds."""
    unlogged: SessionEnded | None = None
    """What the session under way has spent so far, in case the run is killed."""

    def changed(self, **changes: object) -> "Memory":
        return msgspec.structs.replace(self, **changes)


class SetupFailed(GrindError):
    def __init__(self, command: str, output: str) -> None:
        super().__init__(f"the setup command failed: {command}\n{output}")
        self.command, self.output = command, output


class Slot:
    is_disposable = True
    """Whether every file in the worktree is ours to move or remove."""

    def __init__(self, run: Run, number: int, folder: Path | None = None) -> None:
        self.run = run
        self.number = number
        self.folder = folder or run.workspace.folder / "slots" / str(number)
        self.owner = str(self.folder)
        self.path = self.folder / "work"
        checkouts = [path for path in (run.repository.checkout, run.workspace.queue.checkout) if path]
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.environ = toolchains.slot_environment(run.repository.environ, self.path, checkouts)
        self.own_variables = {
            "GRIND_SLOT": str(number),
            "TG_INSTANCE_ID": str(number),
            "TG_TARGET": run.config.target,
        }
        self.environ |= self.own_variables
        # The ceiling keeps git from finding some other repository if a session breaks this worktree.
        git = Git(self.path, self.environ | {"GIT_CEILING_DIRECTORIES": str(self.folder)})
        self.worktree = Worktree(git, is_ours=True, lender=next(iter(checkouts), None))
        self.project = toolchains.Folder(self.path)
        try:
            self.memory = msgspec.convert(
                json.loads(read_if_present(self.folder / "memory.json") or b"{}"), Memory
            )
        except (ValueError, msgspec.ValidationError):
            self.memory = Memory()
        self._is_open = False
        self._clean_at = ""
        self._next_status: Running | None = None
        self._hooks: tuple[tuple[int, ...] | None, bool] = None, True

    def remember(self, **changes: object) -> None:
        self.memory = self.memory.changed(**changes)
        # One write over the old text, padded to cover it: a kill cannot tear it, and a rename takes longer.
        with open(
            os.open(self.folder / "memory.json", os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0
        ) as file:
            text = json.dumps(msgspec.structs.asdict(self.memory), default=msgspec.to_builtins).encode()
            file.write(text.ljust(os.fstat(file.fileno()).st_size))

    @property
    def private(self) -> set[str]:
        """Files that are in the worktree and belong in no commit."""
        return {*self.memory.made_by_setup, *self.memory.included}

    def is_intact(self) -> bool:
        found = (self.path / ".git").is_file() and self.worktree.git.attempt(
            "rev-parse", "--path-format=absolute", "--git-common-dir"
        )
        return bool(found) and Path(str(found)) == self.run.repository.common_dir

    def reset(self, commit: str) -> Status:
        """Makes the worktree that commit exactly, apart from ignored files and dependencies."""
        self._clean_at = ""
        if not self._is_open:
            self._open(commit)
        started, self._next_status = self._next_status, None
        status = self.worktree.status(started)
        if status.head != commit or status.changed or status.branch:
            self.worktree.quit_operations()
            self.worktree.check_out(commit)
            status = self.worktree.status()
        else:
            self.worktree.update_submodules()
        self.remove_strays(status)
        return status

    def remove_strays(self, status: Status) -> None:
        private = self.private
        self.worktree.remove(path for path in status.untracked if path not in private and not is_cache(path))

    def committed(self, commit: str) -> None:
        """Everything in the worktree went into this commit. Unless hooks ran, git need not be asked again."""
        hooks = stamp(self.run.repository.common_dir / "hooks")
        if self._hooks[0] != hooks or self.run.config_files.have_changed():
            self._hooks = hooks, "core.hookspath" in self.run.repository.config or self.worktree.has_hooks()
        self._clean_at = "" if self._hooks[1] or self.worktree.has_submodules() else commit

    def rest(self) -> None:
        """Nothing will touch the worktree before the next reset, so git can look at it meanwhile."""
        if self.is_disposable:
            self._next_status = self.worktree.start_status()

    def go_to(self, commit: str) -> None:
        if self._clean_at != commit:
            self.reset(commit)

    def set_up(self, task: Task) -> bool:
        """Brings the included files and the dependencies up to date. True if that took a command."""
        self._copy_included()
        command = self.run.settings.setup
        if self.memory.set_up_for == command + toolchains.setup_fingerprint(self.project) and all(
            os.path.lexists(self.path / name) for name in self.memory.made_by_setup[:50]
        ):
            return False
        to_run = command or toolchains.detect_setup(self.project, self.environ["PATH"])
        made = self.memory.made_by_setup
        if to_run:
            self.run.tell("phase", "installing dependencies", self.number, task.id)
            self.remember(set_up_for="")
            before = self.worktree.status()
            _, output = self.execute(shell(to_run), task, "setup")
            after = self.worktree.status()
            new = {*after.untracked, *after.ignored} - {*before.untracked, *before.ignored}
            made = sorted(
                name
                for name in {*made, *new}
                if os.path.lexists(self.path / name) and (name in after.ignored or not is_cache(name))
            )
            if output:
                self.remember(made_by_setup=made)
                raise SetupFailed(to_run, output)
        self.remember(
            set_up_for=command + toolchains.setup_fingerprint(self.project),
            made_by_setup=made if to_run else [],
        )
        return bool(to_run)

    def execute(self, argv: list[str], task: Task, purpose: str, stdin: bytes = b"") -> tuple[float, str]:
        """Runs the project's own code, with a time limit. Returns its seconds and, only if it failed, why."""
        self._clean_at = ""
        log, own_limit = self.log_path(task, purpose), self.run.settings.verify_timeout
        limit = min(own_limit, max(self.run.time_left(), _OVERTIME))
        env = self.environ | self.variables(task)
        exit = run_process(
            argv,
            stdin=stdin,
            cwd=self.path,
            env=env,
            output=log,
            timeout=limit,
            stop=self.run.stop,
            owner=self.owner,
        )
        if exit.ended == "stopped" or (exit.ended == "timeout" and limit < own_limit):
            raise Interrupted
        if exit.ended == "exited" and not exit.code:
            return exit.seconds, ""
        # Redacted before it is cut, so that no credential is left in halves.
        output = self.run.store.redact(tail(log, 10 * OUTPUT_TAIL))[-OUTPUT_TAIL:]
        how = (
            f"Ended at its time limit of {limit:g} s."
            if exit.ended == "timeout"
            else f"Exit code {exit.code}."
        )
        return exit.seconds, f"{output.rstrip()}\n{how}".strip()

    def variables(self, task: Task) -> dict[str, str]:
        title = task.definition.title.replace("\0", "")[:4000]
        texts = {"GRIND_TASK": task.id, "GRIND_TITLE": title, "GRIND_SLICE": task.next_slice}
        # As UTF-8, since the locale's encoding may lack their letters.
        return {name: os.fsdecode(value.encode()) for name, value in texts.items()} | {
            "GRIND_MODEL": self.run.settings.model
        }

    def log_path(self, task: Task, purpose: str) -> Path:
        name = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{next(_log_numbers):06}-{purpose}.log"
        return self.run.workspace.folder / "logs" / task.key / name

    def close(self) -> None:
        """The worktree stays for the next run."""
        if self._next_status:
            self._next_status.process.communicate()

    def head(self) -> str:
        return self.run.repository.resolve(f"worktrees/{self.worktree.git_dir.name}/HEAD")

    def snapshot(self) -> str:
        """The tree of the work as it is now. The agent's own index is not touched."""
        status, base = self.worktree.status(), self.memory.base
        if base and status.head != base:  # What the agent has committed is screened like the rest.
            listing = (
                "diff-tree",
                "-r",
                "-z",
                "--name-only",
                "--no-renames",
                "--diff-filter=A",
                base,
                status.head,
            )
            status.added.extend(split_paths(self.worktree.git.run(*listing)))
        return self.worktree.tree_with(*stageable(self.worktree, status, self.private))

    def _open(self, commit: str) -> None:
        if not self.is_intact():
            shutil.rmtree(self.path, ignore_errors=True)
            self.remember(**msgspec.structs.asdict(Memory()))
            git = Git(self.run.repository.common_dir, self.run.repository.environ | {"GIT_DIR": "."})
            with self.run.store.locked():  # Git can trip over another worktree that is half made.
                git.run(
                    *NO_HOOKS,
                    "worktree",
                    "add",
                    "--quiet",
                    "--force",
                    "--detach",
                    "--no-checkout",
                    str(self.path),
                    commit,
                )
            self.worktree.check_out(commit)
        self.worktree.quit_operations()
        self._find_included()
        self._is_open = True

    def _find_included(self) -> None:
        checkout = self.run.workspace.queue.checkout or self.run.repository.checkout
        names: list[str] = []
        if checkout and (checkout / INCLUDE_FILE).is_file():
            listing = self.run.repository.git_in(checkout).run(
                "ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}"
            )
            names = [
                name for name in split_paths(listing) if not is_cache(name) and (checkout / name).is_file()
            ]
        self.worktree.remove(set(self.memory.included) - set(names))
        self.remember(included=names)

    def _copy_included(self) -> None:
        checkout = self.run.workspace.queue.checkout or self.run.repository.checkout
        for name in self.memory.included if checkout else ():
            source, copy = Path(str(checkout), name), self.path / name
            if source.is_file() and not (copy.is_file() and filecmp.cmp(source, copy)):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.unlink(missing_ok=True)
                shutil.copy2(source, copy)
