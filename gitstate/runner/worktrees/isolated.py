"""The usual slot: a worktree outside the repository, with two git directories.

Ours is a linked worktree's, which only the runner uses. Every other process sees a private one.
"""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gitstate import toolchains
from gitstate.actions.staging import stageable
from gitstate.files import delete, read_if_present
from gitstate.git.private_dir import PrivateGitDir
from gitstate.git.process import NO_HOOKS, Git, GitError
from gitstate.git.session_work import SessionWork
from gitstate.git.submodules import Submodules
from gitstate.git.worktree import Status, Worktree
from gitstate.runner.context import Run
from gitstate.runner.worktrees.commands import confined
from gitstate.runner.worktrees.dependencies import find_included
from gitstate.runner.worktrees.memory import Memory
from gitstate.runner.worktrees.session_output import drop_session_output
from gitstate.runner.worktrees.slot import Slot
from gitstate.sandbox.policy import Access
from gitstate.store.work import saved_work


class IsolatedSlot(Slot):
    """A slot with a worktree of its own, outside the repository.

    Whatever a session does with git stays in the private directory. Only its files are taken back.
    """

    def __init__(self, run: Run, number: int) -> None:
        folder = run.workspace.folder / "slots" / str(number)
        super().__init__(run, number, folder, folder / "work")
        checkouts = [path for path in (run.repository.checkout, run.workspace.queue.checkout) if path]
        self._lender = next(iter(checkouts), None)
        self._private = PrivateGitDir(run.repository, run.config.slot_config, folder, self.path)
        environ = toolchains.slot_environment(run.repository.environ, self.path, checkouts)
        # The private configuration has what these variables set. The ceiling keeps git from finding
        # some other repository if a session removes the pointer to its own.
        self.environ = {name: value for name, value in environ.items() if not name.startswith("GIT_CONFIG")}
        self.environ |= self.own_variables | {"GIT_CEILING_DIRECTORIES": str(folder)}
        self._is_open = False

    @cached_property
    def worktree(self) -> Worktree:
        environ, git_dir = self.run.repository.environ, self._find_git_dir() or self.folder / "absent"
        location = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(self.path)}
        git = Git(self.path, environ | self.run.config.slot_config.overrides(environ) | location)
        worktree = Worktree(git, is_ours=True, submodule_updater=self._update_submodules)
        worktree.git_dir = git_dir
        return worktree

    def head(self) -> str:
        return self.run.repository.resolve(f"worktrees/{self.worktree.git_dir.name}/HEAD")

    def mend(self) -> bool:
        """Puts back the folder and our git directory, if something removed them while the files matter."""
        if self.path.is_symlink() or not self.path.is_dir():
            return False
        self.path.chmod(0o700)
        if not (self.worktree.git_dir / "HEAD").exists():
            base = self.run.repository.resolve(self.memory.base)
            if not base:
                return False
            files = self.path.rename(self.folder / "files")
            self._add_worktree(base)
            delete(self.path)
            files.rename(self.path)
            self.worktree.git.run("read-tree", base)
        return True

    def reset(self, commit: str) -> Status:
        if self.memory.is_lent:
            self.remember(is_lent=False)
        if (self._is_open and self.path.is_dir()) or self._open():
            with suppress(GitError, OSError):  # A process has wrecked it.
                status = super().reset(commit)
                drop_session_output(self, status)
                return status
        self._make_anew(commit)
        return super().reset(commit)

    def lend(self, *, is_setup: bool = False) -> None:
        super().lend()
        ours, target = self.worktree.git_dir, self.run.config.target
        self._private.rebuild(ours, self.head(), target, self.base, self.memory.hooks, is_setup=is_setup)

    def git_access(self, *, is_setup: bool) -> Access:
        return Access(writable=(self._private.path,), environ=self._private.variables(is_setup=is_setup))

    @property
    def lent_git_dir(self) -> Path:
        return self._private.path

    def snapshot(self) -> str:
        if not self.memory.is_lent:
            return super().snapshot()
        work = self._session_work()
        return work.tree(self._files(work, self.worktree.status()), self._last_saved, is_cut_short=True)

    def take_back(self, *, is_cut_short: bool) -> Status:
        if not self.mend():
            delete(self.path)
            self.path.mkdir()
            self.mend()
        work, submodules = self._session_work(), self._submodules()
        status = self.unnest(self._without_worktrees(self.worktree.status()), submodules.paths())
        is_plain, excluded = work.is_plain, work.excluded()
        if status.head != self.memory.base:  # After `git worktree repair`, it had our git directory.
            self.undo_commits()
            is_plain = False
        elif not is_plain:
            files = self._files(work, status)
            tree = work.tree(files, self._last_saved, is_cut_short=is_cut_short)
            self.worktree.move_files(files, tree)
            if not is_cut_short and (whole := work.with_shelved(tree)) != tree:
                self.shelved = tree, whole
            if work.put_back:
                note = f"a session wiped its repository; {work.put_back:,} missing file(s) were put back"
                self.run.tell("note", note, self.number)
        self.remember(is_lent=False)
        if self.worktree.has_submodules():
            self.lend()
            submodules.uncommit(self.worktree)
            is_plain = False
        return (status if is_plain else self.worktree.status()).ignoring(excluded)

    def take_commit(self, parent: str) -> str:
        return SessionWork(self.run.repository, self.worktree, self._private, parent).adopt_commit()

    def files_in_submodules(self) -> list[str]:
        return list(self._submodules().touched_files())

    def edits_in_submodules(self) -> dict[str, bool]:
        return dict(self._submodules().edits())

    def _without_worktrees(self, status: Status) -> Status:
        """A worktree that the session added is a copy of the project. Its branch may be the work."""
        nested = (name[:-1] for name in status.untracked if name.endswith("/"))
        copies = [name for name in nested if self._private.is_worktree(self.path / name)]
        if not copies:
            return status
        self.move_aside(copies)
        note = f"set aside a session's own worktrees, with any uncommitted edits: {', '.join(copies[:5])}"
        self.run.tell("note", note, self.number)
        return self.worktree.status()

    def _session_work(self) -> SessionWork:
        return SessionWork(self.run.repository, self.worktree, self._private, self.memory.base)

    def _files(self, work: SessionWork, status: Status) -> str:
        """The tree of the files as they lie."""
        status = status.ignoring(work.excluded())
        status = status._replace(untracked=[*status.untracked, *work.staging.forced])
        paths, left_out = stageable(self.worktree, status, self.private)
        return self.worktree.tree_with(paths, [*left_out, *work.staging.untracked])

    def _last_saved(self) -> str:
        saved, base = saved_work(self.run.store, self.memory.task), self.memory.base
        return saved.snapshot if saved and saved.base == base else base

    def _submodules(self) -> Submodules:
        if not self.worktree.has_submodules():
            return Submodules(self.worktree.git, None)
        environ, confinement = confined(self, Access())
        safe = self.run.config.slot_config.overrides(self.run.repository.environ)
        return Submodules(Git(self.path, environ | safe, confinement.spawn), self._lender)

    def _update_submodules(self) -> None:
        self.lend()
        self._submodules().update()

    def _open(self) -> bool:
        """Whether the worktree that an earlier run left can be used again."""
        self._is_open = True
        if not (self.path.is_dir() and not self.path.is_symlink() and self._find_git_dir()):
            return False
        # An earlier release kept submodules' git directories among the user's.
        if self.worktree.has_submodules() and not self._private.path.exists():
            return False
        if self.memory.crypt_keys != self._crypt_keys():  # Its files are in the clear, or are not.
            return False
        if (copy := self.worktree.git_dir / "git-crypt").is_dir() and not copy.is_symlink():
            return False  # An earlier release copied the keys.
        self.worktree.quit_operations()
        find_included(self)
        return True

    def _make_anew(self, commit: str) -> None:
        self.close()
        for path in (self.path, self._private.path, self.folder / "files", self.session_mark):
            delete(path)
        self.memory = Memory(crypt_keys=self._crypt_keys())
        self.remember()
        self._add_worktree(commit)
        self.worktree.check_out(commit)
        self.lend()
        find_included(self)

    def _add_worktree(self, commit: str) -> None:
        common = self.run.repository.common_dir
        git = Git(common, self.run.repository.environ | {"GIT_DIR": "."})
        flags = ("--quiet", "--force", "--detach", "--no-checkout")
        with self.run.store.locked():  # Git can trip over another worktree that is half made.
            git.run(*NO_HOOKS, "worktree", "add", *flags, str(self.path), commit)
        self.__dict__.pop("worktree", None)
        # Git-crypt looks for its keys in each worktree's git directory. A copy would outlive its `lock`.
        if (common / "git-crypt").is_dir():
            (self.worktree.git_dir / "git-crypt").symlink_to("../../git-crypt")

    def _crypt_keys(self) -> list[str]:
        return sorted(key.name for key in self.run.repository.common_dir.glob("git-crypt/keys/*"))

    def _find_git_dir(self) -> Path | None:
        """The worktree's own `.git` file cannot say, since it points at the private directory."""
        wanted = os.path.realpath(self.folder)
        for record in (self.run.repository.common_dir / "worktrees").glob("*/gitdir"):
            named = os.fsdecode(read_if_present(record) or b"").removesuffix("\n")
            # The state folder may have moved, and left a link. What a session can replace is not followed.
            path = Path(os.path.normpath(record.parent / named))
            if path.parts[-2:] == ("work", ".git") and os.path.realpath(path.parent.parent) == wanted:
                return record.parent
        return None
