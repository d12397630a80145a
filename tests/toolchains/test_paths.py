import pytest

from gitstate.model.caches import is_cache
from gitstate.toolchains import defines_verification, is_generated
from tests.toolchains.projects import write


@pytest.mark.parametrize(
    ("path", "generated", "cache"),
    [
        ("node_modules/", True, True),
        ("web/node_modules/a/index.js", True, True),
        (".venv/", True, True),
        (".grind-tools/", True, True),
        (".husky/_/commit-msg", True, True),
        ("src/pkg/__pycache__/a.pyc", True, True),
        ("src/pkg.egg-info/", True, True),
        (".coverage", True, True),
        ("target/debug/deps/app", True, True),
        ("target/debug/probe.c", False, False),
        ("build/", True, False),
        ("web/dist/index.js", True, False),
        ("crate/target/", True, False),
        ("build", False, False),
        ("web/target/", False, False),
        ("src/pkg/build/x.py", False, False),
        ("src/target/debug/x.rs", False, False),
        ("node_modules.md", False, False),
        (".husky/commit-msg", False, False),
        (".coveragerc", False, False),
        (".env", False, False),
    ],
)
def test_generated_paths(tmp_path, path, generated, cache):
    project = write(tmp_path, {"pyproject.toml": "", "web/package.json": "", "crate/Cargo.toml": ""})
    assert (is_generated(path, project), is_cache(path)) == (generated, cache)


@pytest.mark.parametrize(
    "path",
    ["Makefile", "web/package.json", "tests/conftest.py", ".github/workflows/ci.yml", ".husky/pre-commit"],
)
def test_files_that_define_verification(path):
    assert defines_verification(path)


@pytest.mark.parametrize("path", ["README.md", "src/my_setup.py", "tests/test_a.py", ".github/CODEOWNERS"])
def test_other_files(path):
    assert not defines_verification(path)
