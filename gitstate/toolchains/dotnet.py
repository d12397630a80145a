"""C#, F# and Visual Basic, with the .NET SDK. Its commands restore packages themselves."""

import re
import shlex
from posixpath import basename, normpath

from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.project import Project, matching

PROJECTS = ("*.csproj", "*.fsproj", "*.vbproj")
_SOLUTIONS = ("*.sln", "*.slnx")
_IN_TEST_FOLDERS = tuple(
    f"{top}/{glob}" for top in ("test", "tests", "test/*", "tests/*") for glob in PROJECTS
)
MANIFESTS = (*_SOLUTIONS, *PROJECTS, *_IN_TEST_FOLDERS)

_MEMBER = re.compile(r'"([^"\n]+\.(?:cs|fs|vb)proj)"')
_TEST_FRAMEWORK = re.compile(
    r'(?i)<IsTestProject>\s*true|="(Microsoft\.NET\.Test\.Sdk|xunit|[nt]unit|MSTest)\b'
)
# The framework may be named in a file that many projects share.
_TEST_NAME = re.compile(r"(Tests?|Specs?)\.\w+proj$")


def test(project: Project) -> str:
    tested = [path for path in _entry_points(project) if _has_tests(project, path)]
    return " && ".join(_command(project, "test", path) for path in tested)


def build(project: Project) -> str:
    return " && ".join(_command(project, "build", path) for path in _entry_points(project))


def restore(project: Project) -> str:
    return " && ".join(_command(project, "restore", path) for path in _entry_points(project))


def _entry_points(project: Project) -> list[str]:
    """Of several solutions, the one with the shortest name is commonly the main one."""
    solutions = sorted(matching(project, _SOLUTIONS), key=len)
    return solutions[:1] or matching(project, (*PROJECTS, *_IN_TEST_FOLDERS))


def _has_tests(project: Project, path: str) -> bool:
    members = _MEMBER.findall(read_text(project, path)) if ".sln" in path else [path]
    paths = (normpath(member.replace("\\", "/")) for member in members)
    return any(_TEST_NAME.search(basename(x)) or _TEST_FRAMEWORK.search(read_text(project, x)) for x in paths)


def _command(project: Project, verb: str, path: str) -> str:
    if matching(project, (*_SOLUTIONS, "*.*proj")) == [path]:
        return f"dotnet {verb}"
    is_by_flag = verb == "test" and "Microsoft.Testing.Platform" in read_text(project, "global.json")
    flag = ["--solution" if ".sln" in path else "--project"] if is_by_flag else []
    return shlex.join(["dotnet", verb, *flag, f"./{path}"])
