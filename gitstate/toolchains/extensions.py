"""Native extensions of Python and Node packages. Setup compiles them, so an edit to their source needs it."""

import re

from gitstate.toolchains.manifests import read_text
from gitstate.toolchains.project import Project, matching

_BUILDS_ONE = re.compile(
    r"ext[_-]modules|cffi_modules|rust_extensions|setuptools[_-](rust|cythonize)|hatch[_-]cython"
    r"|maturin|scikit[_-]build|skbuild|mesonpy"
)
_SOURCE = re.compile(
    r".*\.(c|cc|cpp|cxx|cu|h|hh|hpp|pyx|pxd|pxi|rs|f|f90|gyp|gypi)|(.*/)?(CMakeLists\.txt|meson\.build)"
)
_EVERY_PATH = ("**/*", "*/*/*/*/**/*")
"""One `**` stands for at most three folders."""


def is_in_python_package(project: Project) -> bool:
    return any(_BUILDS_ONE.search(read_text(project, name)) for name in ("setup.py", "pyproject.toml"))


def sources(project: Project) -> list[str]:
    """The files that an extension may be compiled from."""
    return [path for path in matching(project, _EVERY_PATH) if _SOURCE.fullmatch(path)]
