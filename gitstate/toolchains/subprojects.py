"""Projects that stand side by side in subfolders, such as `backend/` and `frontend/`."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import join

from gitstate.model.caches import TOOLS
from gitstate.toolchains import python_requirements
from gitstate.toolchains.generated import MANIFESTS
from gitstate.toolchains.make import MAKEFILES
from gitstate.toolchains.project import Project, has_any

_OURS = (*python_requirements.MANIFESTS, *MAKEFILES, "package.json", "Cargo.toml", "go.mod", "go.work")
# Their checks say nothing about the repository's own code, or are the top's.
_INCIDENTAL = re.compile("docs?|examples?|samples?|tests?|vendor|third_party|node_modules|.*[.].*")
_MOST_SEARCHED = 200


@dataclass(frozen=True)
class Subproject:
    """One subfolder of a project, seen as a project of its own."""

    whole: Project
    folder: str

    def names(self, folder: str = "") -> list[str]:
        return self.whole.names(join(self.folder, folder).rstrip("/"))

    def read(self, path: str) -> bytes | None:
        return self.whole.read(join(self.folder, path))

    def within(self, commands: Sequence[str]) -> str:
        """Runs them in its folder, with its own programs first."""
        path = f'PATH="$PWD/.venv/bin:$PWD/{TOOLS}/bin:$PATH"'
        enter = shlex.join(["cd", f"./{self.folder}"])
        return f"({' && '.join((enter, path, *commands))})"


def subprojects(project: Project) -> list[Subproject]:
    """The projects in subfolders. There are none if the top has a manifest, which speaks for the whole."""
    if has_any(project, *MANIFESTS):
        return []
    folders = [name for name in project.names() if not _INCIDENTAL.fullmatch(name)]
    parts = (Subproject(project, name) for name in folders[:_MOST_SEARCHED] if name.isprintable())
    return [part for part in parts if has_any(part, *_OURS) or python_requirements.requirements_files(part)]
