"""Telling test files by their names, in any language."""

import re
from posixpath import basename, splitext

_CODE = re.compile(
    r"\.(py|[cm]?[jt]sx?|coffee|go|rs|rb|php|java|kts?|scala|groovy|clj[sc]?|cs|fs|vb|swift|mm?|c|cc|cpp|cxx"
    r"|dart|exs?|erl|hs|ml|elm|gleam|lua|pl|t|[rR]|jl|zig|nim|cr|d|el|sol|ps1|sh|bash|bats|feature)"
)
_TEST_NAME = re.compile(
    r"tests?|test[_-].+|.+[_.-]tests?|.+[_.]spec|.+\.(cy|t|test-d|Tests)|.+_(SUITE|unittest)"
    r"|Test[A-Z]\w*|[A-Z]\w*(Tests?|[a-z]IT)"
)
_TEST_FOLDER = re.compile(r"(^|/)([Tt]ests?|spec|__tests__|t|\w+\.Tests)/")
_DATA_FOLDER = re.compile(r"(^|/)(testdata|_*fixtures?_*|_*snapshots_*|__mocks__)/")
_FOREIGN_FOLDER = re.compile(r"(^|/)(node_modules|vendor|third[_-]party|\.?venv|site-packages)/")
_HELPER_NAME = re.compile(r"__init__|conftest|setup|(\w+[_-])?(helpers?|utils?)")


def is_named_as_test(path: str) -> bool:
    """Whether the file's own name says so, which is what most test runners go by."""
    stem, suffix = splitext(basename(path))
    return suffix in (".bats", ".feature") or bool(_CODE.fullmatch(suffix) and _TEST_NAME.fullmatch(stem))


def is_test_file(path: str) -> bool:
    """Whether it is code that holds some of the project's own tests."""
    stem, suffix = splitext(basename(path))
    if _DATA_FOLDER.search(path) or _FOREIGN_FOLDER.search(path):
        return False
    is_in_folder = _TEST_FOLDER.search(path) and _CODE.fullmatch(suffix) and not _HELPER_NAME.fullmatch(stem)
    return is_named_as_test(path) or bool(is_in_folder)


def belongs_to_tests(path: str) -> bool:
    """Whether it is a test file, or a helper or data for one."""
    is_helper = _TEST_FOLDER.search(path) or _DATA_FOLDER.search(path) or basename(path) == "conftest.py"
    return is_test_file(path) or bool(is_helper and not _FOREIGN_FOLDER.search(path))


def may_hold_tests(path: str) -> bool:
    """Whether a file could have tests in it. Rust keeps tests beside the code that they test."""
    return is_test_file(path) or path.endswith(".rs")


def is_code(path: str) -> bool:
    return bool(_CODE.fullmatch(splitext(path)[1]))
