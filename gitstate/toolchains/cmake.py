"""C and C++, with CMake and CTest."""

import re

from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.project import Project, matching

_TEST_FOLDERS = ("test", "tests", "unittest", "unittests")
_ENABLES_TESTS = re.compile(r"(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\s*\))")
_OPTION = re.compile(r"(?im)^\s*(?:cmake_dependent_)?option\s*\(\s*(\w+)")
# BUILD_TESTS or FOO_ENABLE_TESTING, and not FOO_BUILD_FUZZ_TESTS.
_BUILDS_TESTS = re.compile(r"(?i)([a-z0-9]+_?|(\w+_)?(build|enable|with)_?)(unit_?)?test(s|ing)?")


def test(project: Project) -> str:
    text = _settings(project)
    below = (name for name in _TEST_FOLDERS if _ENABLES_TESTS.search(_lists(project, f"{name}/")))
    # CTest finds the tests only from the folder that enables them.
    start = "" if _ENABLES_TESTS.search(text) else next((f"/{name}" for name in below), None)
    if start is None or not _is_project(project):
        return ""
    options = [
        f"-D{name}=ON" for name in dict.fromkeys(_OPTION.findall(text)) if _BUILDS_TESTS.fullmatch(name)
    ]
    ctest = f"ctest --test-dir {_folder(project)}{start} --output-on-failure --no-tests=error"
    return f"{_compile(project, *options)} && {ctest}"


def build(project: Project) -> str:
    """Nothing where there are tests that CTest does not know, since a build would seem to cover them."""
    has_tests = any(name.lower() in _TEST_FOLDERS for name in project.names())
    return _compile(project) if _is_project(project) and not has_tests else ""


def _compile(project: Project, *options: str) -> str:
    folder = _folder(project)
    return f"{' '.join(('cmake -S . -B', folder, *options))} && cmake --build {folder} --parallel 4"


def _folder(project: Project) -> str:
    """`build`, unless the project keeps something of its own there, or Bazel's `BUILD` is in the way."""
    is_taken = "build" in map(str.lower, project.names()) and "CMakeCache.txt" not in project.names("build")
    return "_build" if is_taken else "build"


def _is_project(project: Project) -> bool:
    """Each folder of a project has a CMakeLists.txt too, which cannot be built alone.

    A Swift package may have one for bootstrapping, and leaves its tests to Swift's own tool.
    """
    return bool(re.search(r"(?im)^\s*project\s*\((?![^)]*\sSwift\b)", _lists(project)))


def _settings(project: Project) -> str:
    included = (read_text(project, path) for path in matching(project, ["cmake/*.cmake"]))
    return "\n".join((_lists(project), *included))


def _lists(project: Project, folder: str = "") -> str:
    return read_text(project, f"{folder}CMakeLists.txt")
