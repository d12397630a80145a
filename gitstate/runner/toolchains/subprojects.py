"""Projects that stand side by side in subfolders, such as `backend/` and `frontend/`."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import join

from gitstate.model.caches import TOOLS
from gitstate.runner.toolchains.generated import MANIFESTS
from gitstate.runner.toolchains.project import Project, has_any

_OURS = ("pyproject.toml", "setup.py", "requirements.txt", "package.json", "Cargo.toml", "go.mod")
# Their checks say nothing about the repository's own code.
_INCIDENTAL = {"doc", "docs", "example", "examples", "samples", "vendor", "third_party", "node_modules"}
_MOST_SEARCHED = 200


@dataclass(frozen=True)
class Subproject:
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
    """None where the top has a manifest, which then speaks for the whole."""
    if has_any(project, *MANIFESTS):
        return []
    folders = [name for name in project.names() if "." not in name and name not in _INCIDENTAL]
    parts = (Subproject(project, name) for name in folders[:_MOST_SEARCHED] if name.isprintable())
    return [part for part in parts if any(part.read(name) is not None for name in _OURS)]
