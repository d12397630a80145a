import os

import pytest

from gitstate.toolchains import (
    detect_setup,
    detect_verification,
    enforces_conventional_commits,
    is_index_for_pip_alone,
    setup_fingerprint,
)
from tests.toolchains.projects import PYTEST_TEST, UNITTEST_TEST, write

TESTED = {"scripts": {"test": "node --test"}}
NODE = {"package.json": TESTED}
PLACEHOLDER = {"scripts": {"test": 'echo "Error: no test specified" && exit 1'}}
PACKAGE = "[build-system]\n[project]\nname = 'a'\n"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, ""),
        ({"Makefile": "build:\ntest:\nverify: test\n", **NODE}, "make verify"),
        ({"makefile": "build test: deps # both\n"}, "make build && make test"),
        ({"GNUmakefile": "check::\n", "Makefile": "test:\n"}, "make check"),
        ({"Makefile": "check:\r\ntest: \\\r\n  a\r\n", **NODE}, "make test"),
        ({"Makefile": "include mk/*.mk\n", "mk/a.mk": "test: ; A=1 true\n"}, "make test"),
        ({"Makefile": "test := 1\nverify: A = 1\n# build:\nall:\n\tcheck: x\n.PHONY: test\n"}, ""),
        ({"Makefile": "define HELP\ntest: runs the tests\nendef\n"}, ""),
        ({"Makefile": "test:\n", "test/a": ""}, "make -B test"),
        ({"Makefile": ".PHONY: test\ntest:\n", "test/a": ""}, "make test"),
        ({"Makefile": "build:\n", "go.mod": ""}, "make build && go test ./..."),
        ({"pyproject.toml": PACKAGE}, ""),
        ({"test_a.py": PYTEST_TEST}, "python -m pytest"),
        ({"test_a.py": UNITTEST_TEST}, "python -m unittest"),
        ({"tests/test_a.py": UNITTEST_TEST, "tests/__init__.py": ""}, "python -m unittest"),
        ({"tests/test_a.py": UNITTEST_TEST}, "python -m unittest discover -s tests"),
        ({"tests/test_a.py": UNITTEST_TEST, "tests/unit/test_b.py": UNITTEST_TEST}, "python -m pytest"),
        ({"tests/test_a.py": UNITTEST_TEST, "tests/test_b.py": PYTEST_TEST}, "python -m pytest"),
        ({"a_test.py": UNITTEST_TEST}, "python -m pytest"),
        ({"test_a.py": UNITTEST_TEST, "requirements-dev.txt": "pytest"}, "python -m pytest"),
        ({"setup.py": "", "src/a/tests/test_a.py": PYTEST_TEST}, "python -m pytest"),
        ({"manage.py": "import django", "app/tests.py": ""}, "python manage.py test"),
        ({**NODE, "test/fixtures/test_a.py": PYTEST_TEST}, "npm test"),
        ({"package.json": PLACEHOLDER}, ""),
        ({"package.json": {"scripts": {"build": "tsc"}}}, "npm run build"),
        ({**NODE, "pnpm-lock.yaml": "", "package-lock.json": ""}, "pnpm test"),
        ({**NODE, "yarn.lock": ""}, "yarn test"),
        ({**NODE, "bun.lockb": ""}, "bun run test"),
        ({"package.json": {**TESTED, "packageManager": "pnpm@9.1.0"}, "yarn.lock": ""}, "pnpm test"),
        (
            {"package.json": {"workspaces": ["./libs/**"]}, "libs/a/b/package.json": TESTED},
            "npm test --workspaces --if-present",
        ),
        (
            {"package.json": {}, "pnpm-workspace.yaml": "packages:\n- 'l/*'", "l/a/package.json": TESTED},
            "pnpm --recursive test",
        ),
        ({"Cargo.toml": "[package]"}, "cargo test"),
        ({"Cargo.toml": "[workspace]"}, "cargo test --workspace"),
        ({"go.work": "go 1.22\nuse (\n\t.\n\t./a // b\n)\nuse ./c\n"}, "go test ./... ./a/... ./c/..."),
        ({**NODE, "test_a.py": PYTEST_TEST, "Cargo.toml": ""}, "python -m pytest && npm test && cargo test"),
    ],
)
def test_verification(tmp_path, files, command):
    assert detect_verification(write(tmp_path, files)) == command


@pytest.mark.parametrize("files", [{}, {"Makefile": "test:\n"}, NODE, {"go.mod": "", "vendor/a": ""}])
def test_nothing_to_set_up(tmp_path, files):
    assert detect_setup(write(tmp_path, files), os.environ["PATH"]) == ""


@pytest.mark.parametrize(
    ("files", "part"),
    [
        ({"pyproject.toml": PACKAGE + "optional-dependencies = {test = [], gpu = []}"}, "'.[test]'"),
        ({"setup.py": "setup(extras_require={'tests': [], 'docs': []})"}, "'.[tests]'"),
        ({"setup.py": "setup()", "setup.cfg": "[options.extras_require]\ndev =\n a"}, "'.[dev]'"),
        ({"pyproject.toml": "[project]\ndependencies = ['a>1']"}, "--quiet 'a>1'"),
        (
            {"pyproject.toml": "[dependency-groups]\ndev=['a', {include-group='x'}]\nx=['b']\ny=['c']"},
            "--quiet a b",
        ),
        ({"requirements/test.txt": ""}, "--requirement requirements/test.txt"),
        ({"pyproject.toml": "[dependency-groups]\ntest = []", "uv.lock": ""}, "uv sync --group=test"),
        ({"pyproject.toml": "[tool.uv.workspace]\nmembers = ['a']"}, "uv sync --all-packages"),
        ({"pyproject.toml": "[tool.poetry.group.test]"}, "poetry install --no-interaction --with=test"),
        ({"pyproject.toml": "[tool.poetry]"}, "rm -f poetry.lock"),
        ({"pyproject.toml": "", "pdm.lock": ""}, "pdm --non-interactive install"),
        ({"Pipfile": ""}, "pipenv install --dev"),
        ({**NODE, "pnpm-lock.yaml": "lockfileVersion: '6.0'"}, " pnpm@8 "),
        ({"package.json": {"packageManager": "pnpm@9.1.0+sha512.ab"}}, " pnpm@9.1.0 "),
        ({**NODE, "yarn.lock": "# yarn lockfile v1"}, " yarn@1 "),
        ({**NODE, "yarn.lock": "__metadata:\n"}, " @yarnpkg/cli-dist@4 "),
        ({**NODE, "bun.lock": ""}, "bun install --frozen-lockfile"),
        ({**NODE, "node_modules/removed/index.js": ""}, "rm -rf node_modules"),
    ],
)
def test_setup(tmp_path, files, part):
    assert part in detect_setup(write(tmp_path, files), os.environ["PATH"])


@pytest.mark.parametrize(("folder", "used"), [("bin", True), (".venv/bin", False)])
def test_uv_is_used_unless_setup_is_about_to_delete_it(tmp_path, folder, used):
    project = write(tmp_path, {"requirements.txt": "", f"{folder}/uv": ""})
    (tmp_path / folder / "uv").chmod(0o755)
    assert ("uv pip install" in detect_setup(project, str(tmp_path / folder))) == used


def test_pip_installs_if_uv_would_not_know_the_users_index(tmp_path):
    index = "https://packages.example.com/simple"
    files = {"requirements.txt": "", "bin/uv": "", ".config/pip/pip.conf": f"[global]\nindex-url = {index}"}
    project, user = write(tmp_path, files), {"HOME": str(tmp_path)}
    (tmp_path / "bin/uv").chmod(0o755)

    assert is_index_for_pip_alone(user)
    assert "uv " not in detect_setup(project, str(tmp_path / "bin"), prefers_pip=True)
    assert not is_index_for_pip_alone(user | {"UV_DEFAULT_INDEX": index})
    write(tmp_path, {".config/uv/uv.toml": f"[[index]]\nurl = '{index}'"})
    assert not is_index_for_pip_alone(user)


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({}, "requirements.txt"),
        ({"requirements.txt": "-r pins/a.txt", "pins/a.txt": "-c b.txt\n-r a.txt"}, "pins/b.txt"),
        ({"requirements.txt": "-e ./lib"}, "lib/setup.py"),
        ({"pyproject.toml": "[tool.uv.workspace]\nmembers = ['l/*']"}, "l/a/pyproject.toml"),
        ({"pyproject.toml": ""}, "uv.lock"),
        ({}, "tests/test_first.py"),
        ({"setup.py": "setup(ext_modules=[])"}, "src/a/b/c/d/fast.h"),
        ({"pyproject.toml": "[build-system]\nbuild-backend = 'maturin'"}, "src/lib.rs"),
        ({**NODE, "binding.gyp": ""}, "addon.cc"),
        (NODE, "package-lock.json"),
        ({"package.json": {"workspaces": {"packages": ["l/*"]}}}, "l/a/package.json"),
        ({"Cargo.toml": "[workspace]\nmembers = ['a']"}, "a/Cargo.toml"),
        ({"go.mod": ""}, "go.sum"),
        ({"go.work": "use ./a"}, "a/go.mod"),
    ],
)
def test_the_fingerprint_follows_what_setup_reads(tmp_path, files, changed):
    before = setup_fingerprint(write(tmp_path, files))
    assert setup_fingerprint(write(tmp_path, {"README.md": "", "code.py": ""})) == before
    assert setup_fingerprint(write(tmp_path, {changed: "changed"})) != before


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": "{", "pyproject.toml": "[", "Cargo.toml": "=", "go.work": "use ("},
        {"package.json": "[" * 100_000},
        {"package.json": [], "pyproject.toml": "project = 1\ntool = []\ndependency-groups = {dev = [1]}"},
        {"package.json": {"scripts": [], "workspaces": [1, "/", "", "../*", "["], "packageManager": 1}},
        {"package.json/a": "", "Makefile/a": "", "requirements.txt": "-r \0\n-r /\n-r ."},
    ],
)
def test_malformed_manifests_read_as_empty(tmp_path, files):
    project = write(tmp_path, files)
    assert detect_verification(project) in ("", "cargo test")
    assert "test" not in detect_setup(project, os.environ["PATH"])
    assert setup_fingerprint(project)
    assert not enforces_conventional_commits(project)


@pytest.mark.parametrize(
    ("files", "enforced"),
    [
        (NODE, False),
        ({"commitlint.config.mjs": ""}, True),
        ({".commitlintrc": ""}, True),
        ({".config/commitlintrc.yml": ""}, True),
        ({"package.json": {"commitlint": {}}}, True),
        ({"pyproject.toml": "[tool.commitizen]"}, True),
        ({"cog.toml": ""}, True),
        ({".husky/commit-msg": "npx commitlint --edit $1"}, True),
        ({".pre-commit-config.yaml": "- id: conventional-pre-commit"}, True),
        ({".pre-commit-config.yaml": "- id: ruff\n# - id: commitizen"}, False),
    ],
)
def test_conventional_commits(tmp_path, files, enforced):
    assert enforces_conventional_commits(write(tmp_path, files)) == enforced


def test_a_manifest_at_the_top_speaks_for_the_subfolders(tmp_path):
    site = {"site/package.json": {"scripts": {"build": "true"}}}
    assert "npm run build" in detect_verification(write(tmp_path, site))
    assert detect_verification(write(tmp_path, {"pom.xml": ""})) == "mvn -B clean verify"


def test_a_change_to_a_subfolders_manifest_calls_for_setup(tmp_path):
    before = setup_fingerprint(write(tmp_path, {"api/go.mod": "module api\n"}))
    assert setup_fingerprint(write(tmp_path, {"api/go.mod": "module api\nrequire x v1.0.0\n"})) != before


@pytest.mark.parametrize(
    "files",
    [
        {"api/requirements-dev.txt": "", "api/tests/test_a.py": "def test_a(): pass"},
        {"api/Pipfile": "", "api/tests/test_a.py": "def test_a(): pass"},
        {"api/Makefile": "test:\n"},
    ],
)
def test_what_is_detected_at_the_top_is_detected_in_a_subfolder(tmp_path, files):
    assert detect_verification(write(tmp_path, files)).startswith("(cd ./api ")


def test_a_folder_of_tests_is_no_project_of_its_own(tmp_path):
    files = {"tests/requirements.txt": "", "tests/test_a.py": "def test_a(): pass"}
    assert detect_verification(write(tmp_path, files)) == "python -m pytest"
