"""Python: finding the tests, and the runner they are written for."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from posixpath import basename, dirname, join

from gitstate.toolchains import make
from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.project import Project, has_any
from gitstate.toolchains.python_requirements import MANIFESTS, requirements_files

PYTEST = "python -m pytest"

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|tests?\.py")
_NEEDS_PYTEST = re.compile(r"^(async )?def test|^(import|from) pytest|^class Test\w*(\(\))?:", re.MULTILINE)
_TEST_FOLDERS = ("tests", "test")
_SKIPPED_FOLDER = re.compile(
    r".*\..*|node_modules|v?env|vendor|target|build|dist|_*(pycache|fixtures)_*|testdata"
)
_MOST_FOLDERS = 200
_MOST_FILES = 30


def command(project: Project) -> str:
    """The command that runs the tests, or "" if there are none."""
    files = _test_files(project)
    first = next(files, None)
    if first is None:
        return ""
    if mentions_pytest(project):
        return PYTEST
    if has_any(project, "manage.py") and "django" in read_text(project, "manage.py"):
        return "python manage.py test"
    sample = [first, *islice(files, _MOST_FILES)]
    if any(_NEEDS_PYTEST.search(read_text(project, path)) for path in sample):
        return PYTEST
    return _unittest_command(project, sample) or PYTEST


def mentions_pytest(project: Project) -> bool:
    files = [*MANIFESTS, "tox.ini", *requirements_files(project)]
    return (
        has_any(project, "pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py")
        or any(b"pytest" in (project.read(path) or b"") for path in files)
        or any(project.read(f"{folder}/conftest.py") is not None for folder in _TEST_FOLDERS)
        or "pytest" in make.makefile(project)
    )


def _unittest_command(project: Project, files: list[str]) -> str:
    """Discovery silently skips folders that are not packages, so it must be seen to reach every file."""
    for start in ("", *_TEST_FOLDERS):
        if all(_is_discovered(project, start, path) for path in files):
            return f"python -m unittest discover -s {start}" if start else "python -m unittest"
    return ""


def _is_discovered(project: Project, start: str, path: str) -> bool:
    folder = dirname(path)
    while folder not in (start, "") and "__init__.py" in project.names(folder):
        folder = dirname(folder)
    return folder == start and basename(path).startswith("test")


def _test_files(project: Project) -> Iterator[str]:
    # Without a sign of Python at the top, only the usual places are worth the time.
    search_everywhere = has_any(project, *MANIFESTS, "manage.py", "pytest.ini") or requirements_files(project)
    folders = deque([""])
    for _ in range(_MOST_FOLDERS):
        if not folders:
            return
        folder = folders.popleft()
        names = project.names(folder)
        for name in names if folder or search_everywhere else (x for x in names if "test" in x):
            if _TEST_FILE.fullmatch(name):
                yield join(folder, name)
            elif name in _TEST_FOLDERS:
                folders.appendleft(join(folder, name))
            elif (folder or search_everywhere) and not _SKIPPED_FOLDER.fullmatch(name):
                folders.append(join(folder, name))
