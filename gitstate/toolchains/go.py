"""Go modules and workspaces."""

import re
import shlex
from posixpath import join, normpath

from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.programs import either
from gitstate.toolchains.project import Project, has_any

_USED_MODULE = re.compile(r'^[ \t]*(?:use[ \t]+)?"?([\w./-]+)"?[ \t\r]*(?://.*)?$', re.MULTILINE)


def verification(project: Project) -> list[str]:
    # This also builds packages without tests, and unlike `go build` leaves no executable behind.
    packages = ["./..." if module == "." else f"./{module}/..." for module in _modules(project)]
    return [shlex.join(["go", "test", *packages])] if packages else []


def setup(project: Project, path: str) -> list[str]:
    if not _modules(project) or has_any(project, "vendor"):
        return []
    if has_any(project, "go.work"):
        return ["go mod download"]
    # Tidying could rewrite files that work, so it is kept for when go.mod and go.sum fall short.
    return ["go mod download", either("go list -deps -test ./... >/dev/null 2>&1", "go mod tidy -e")]


def setup_files(project: Project) -> list[str]:
    files = [normpath(join(module, name)) for module in _modules(project) for name in ("go.mod", "go.sum")]
    return [*files, "go.work", "go.work.sum"]


def _modules(project: Project) -> list[str]:
    if not has_any(project, "go.work"):
        return ["."] if has_any(project, "go.mod") else []
    used = map(normpath, _USED_MODULE.findall(read_text(project, "go.work")))
    return [module for module in used if not module.startswith(("..", "/"))]
