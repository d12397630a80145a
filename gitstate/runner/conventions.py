"""How the project likes things done, read from the target branch once in a run."""

from functools import cached_property

from gitstate.git.repository import Repository
from gitstate.model import messages
from gitstate.runner.config import RunConfig

_FILES = (
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    *(
        f"{folder}CONTRIBUTING{ending}"
        for folder in ("", ".github/", "docs/")
        for ending in (".md", ".rst", ".txt", ".adoc", "")
    ),
    "docs/contributing.md",
    "docs/contributing.rst",
    "contributing.md",
)
_SUBJECTS_READ = 30


class Conventions:
    """A project's convention files, and the style of its commit messages."""

    def __init__(self, repository: Repository, config: RunConfig) -> None:
        self._repository, self._config = repository, config

    @cached_property
    def files(self) -> list[str]:
        return [path for path in _FILES if self._repository.read_file(self._config.start, path)]

    @cached_property
    def style(self) -> messages.Style:
        """The style of the target's latest commit messages.

        Our own commits are left out, or we would learn the style from ourselves.
        """
        subjects = self._repository.git.run(
            *("rev-list", f"--max-count={_SUBJECTS_READ}", "--no-merges", "--no-commit-header"),
            *("--invert-grep", "--grep=^Grind-[A-Za-z]*: ", "--format=%s", self._config.start, "--"),
        )
        asked = "conventional" if self._config.conventional else self._config.settings.commit_style
        return messages.style_of(subjects.decode(errors="replace").split("\n"), asked)
