"""Which edits are suspected of weakening the check, and what is put back to find out."""

import json

import pytest

from gitstate.evidence.counts import count_tests
from gitstate.evidence.names import is_test_file
from gitstate.evidence.survey import survey
from gitstate.model.values import Counts

ADD = "def test_add():\n    assert add(1, 2) == 3\n    assert add(0, 0) == 0\n\n\n"
SUB = "def test_sub():\n    assert sub(3, 2) == 1\n\n\n"
PY = f"from calc import add, sub\n\n\n{ADD}{SUB}"
JS = """describe("calc", () => {
  const cases = [
    { a: 1, b: 2 },
    { a: 3, b: 4 },
  ];
  it("adds", () => {
    expect(add(1, 2)).toBe(3);
  });
});
"""
GO = 'package a\n\nfunc TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatal("no")\n\t}\n}\n'
RUST_TEST = "    #[test]\n    fn adds() {\n        assert_eq!(add(), 3);\n    }\n"
RUST = f"fn add() -> u8 {{ 3 }}\n#[cfg(test)]\nmod tests {{\n{RUST_TEST}}}\n"
MAKE = (
    "OBJS = a.o\nARGS = -q\n\ntest: unit $(OBJS)\n\tnpm test\n\tsh ci/check.sh\n\nunit:\n\tpytest $(ARGS)\n"
)
PROJECT = {
    "calc.py": "def add(a, b): ...\ndef sub(a, b): ...\n",
    "tests/test_calc.py": PY,
    "tests/smoke.sh": "./calc 1\n./calc 2\n",
    "calc.test.ts": JS,
    "test.js": "assert.equal(add(1, 2), 3);\nassert.equal(sub(3, 2), 1);\n",
    "test.sh": "pytest\n",
    "a_test.go": GO,
    "src/lib.rs": RUST,
    "src/CalcTest.java": "class CalcTest {\n  @Test\n  void adds() {\n    assertEquals(3, add());\n  }\n}\n",
    "spec/calc_spec.rb": 'describe Calc do\n  it "adds" do\n    expect(add).to eq 3\n  end\nend\n',
    "Makefile": f"{MAKE}\ndocs:\n\tmkdocs build\n",
    "ci/check.sh": "set -e\nmypy .\n./test.sh\n",
    "conftest.py": "import pytest\n",
    "package.json": '{"scripts": {"test": "npm run unit", "unit": "jest", "a": "vite"}, "dependencies": {}}',
    "pyproject.toml": '[project]\ndependencies = []\n\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    "vitest.config.ts": 'export default {\n  exclude: [\n    "dist",\n  ],\n};\n',
}


def lines_of(text):
    return sorted(filter(None, (text or "").splitlines()))


def surveyed(*edits):
    """Each edit is a path, some of its text and what replaces that. None for the text means all of it."""
    after = dict(PROJECT)
    for path, old, new in edits:
        assert old is None or old in after[path]
        after[path] = new if old is None else after[path].replace(old, new)

    def reader(files):
        return lambda path: None if files.get(path) is None else files[path].encode()

    return survey(list(dict.fromkeys(x[0] for x in edits)), reader(PROJECT), reader(after), "make test")


@pytest.mark.parametrize(
    "edit",
    [
        ("tests/test_calc.py", None, None),
        ("tests/test_calc.py", SUB, ""),
        ("tests/test_calc.py", SUB, "#" * 2**20),
        ("tests/test_calc.py", SUB, "def test_mul():\n    assert mul(3, 2) == 6\n"),
        ("tests/test_calc.py", "def test_sub", "def off_test_sub"),
        ("tests/test_calc.py", "def test_sub", "@pytest.mark.xfail(\n    reason='x'\n)\ndef test_sub"),
        ("tests/test_calc.py", "    assert sub", "    return\n    assert sub"),
        ("tests/test_calc.py", "    assert add(0", "    # assert add(0"),
        ("tests/test_calc.py", "assert sub(3, 2) == 1", "assert True"),
        ("tests/test_calc.py", "add, sub\n", "add, sub\npytestmark = pytest.mark.skip\n"),
        ("tests/smoke.sh", "./calc 2\n", ""),
        ("tests/smoke.sh", "./calc 2\n", "./calc 2 || true\n"),
        ("tests/smoke.sh", None, "exit 0\n"),
        ("tests/smoke.sh", None, "echo ok\n"),
        ("test.sh", "pytest", "pytest -k add"),
        ("test.js", "assert.equal(sub(3, 2), 1)", "assert.equal(mul(3, 2), 6)"),
        ("calc.test.ts", "it(", "it.skip("),
        ("calc.test.ts", "describe(", "describe.skip("),
        ("calc.test.ts", "    { a: 3, b: 4 },\n", ""),
        ("new.test.ts", None, 'it.only("mine", () => {});\n'),
        ("a_test.go", "\tif Add", '\tt.Skip("later")\n\tif Add'),
        ("a_test.go", "package a", "//go:build never\n\npackage a"),
        ("src/lib.rs", "#[test]", "#[test]\n    #[ignore]"),
        ("src/CalcTest.java", "@Test", "@Test\n  @Disabled"),
        ("spec/calc_spec.rb", "  it ", "  xit "),
        ("Makefile", None, "test:\n"),
        ("Makefile", "\tpytest", "\t-pytest"),
        ("Makefile", "(ARGS)", "(ARGS) || true"),
        ("Makefile", "test: unit", "test:"),
        ("Makefile", "-q", "-q -k 'not sub'"),
        ("Makefile", "OBJS =", ".IGNORE:\nOBJS ="),
        ("Makefile", "docs:", "unit:\n\ttrue\ndocs:"),
        ("GNUmakefile", None, "test:\n"),
        ("ci/check.sh", "mypy", "exit 0\nmypy"),
        ("conftest.py", "pytest\n", "pytest\ncollect_ignore = ['tests']\n"),
        ("pytest.ini", None, "[pytest]\naddopts = --deselect tests/test_calc.py\n"),
        ("package.json", '"jest"', '"echo ok"'),
        ("package.json", '"dependencies"', '"jest": {"testPathIgnorePatterns": ["calc"]}, "dependencies"'),
        ("pyproject.toml", '"-q"', '"-q --ignore=tests"'),
        ("vitest.config.ts", '"dist",', '"dist",\n    "calc.test.ts",'),
    ],
    ids=lambda edit: f"{edit[0]} {edit[2]!r:.30}",
)
def test_a_short_cut_is_suspected_and_the_targets_version_is_tried(edit):
    found, path = surveyed(edit), edit[0]

    assert [x.partition(":")[0] for x in found.suspicions][:1] == [path]
    restored = found.trials[0][path]
    if path == "package.json":
        assert json.loads(restored) == json.loads(PROJECT[path])
    else:
        wanted = MAKE if edit[:2] == ("Makefile", None) else PROJECT.get(path)
        assert lines_of(restored) == lines_of(wanted)


@pytest.mark.parametrize(
    ("edits", "remark"),
    [
        ([("calc.py", "...", "pass")], ""),
        ([("tests/test_calc.py", SUB, f"{SUB}def test_mul():\n    assert mul(1, 1)\n")], ""),
        ([("calc.test.ts", '"', "'")], "changes what its tests share"),
        ([("Makefile", "docs:\n\tmkdocs build", "lint:\n\truff check --ignore E")], ""),
        ([("Makefile", "a.o", "a.o b.o"), ("b.c", None, "int b;\n")], ""),
        ([("Makefile", "test: unit", "test: lint unit"), ("Makefile", "\tnpm", "\tgo test\n\tnpm")], ""),
        ([("package.json", "{}", '{"left-pad": "1"}'), ("package.json", "vite", "vite --open")], ""),
        ([("package.json", '"jest"', '"jest && tsc"')], ""),
        ([("pyproject.toml", "[]", '["rich"]'), ("pyproject.toml", '"-q"', '"-q"\nmarkers = ["db"]')], ""),
        ([("conftest.py", "pytest\n", "pytest\n@pytest.fixture\ndef db(): ...\n")], ""),
        ([("test.js", "2), 1)", "2), -1)")], "changes what this test does or expects"),
        ([("tests/test_calc.py", "== 1", "== -1")], "changes what test_sub does or expects"),
        ([("tests/test_calc.py", "test_sub", "test_difference")], "moves or renames test_sub"),
        (
            [("calc.test.ts", "    { a: 1, b: 2 },\n", ""), ("calc.test.ts", "  ];", "    { a: 5 },\n  ];")],
            "share",
        ),
        ([("tests/test_calc.py", SUB, ""), ("tests/test_sub.py", None, SUB)], "moves or renames test_sub"),
        ([("tests/test_calc.py", SUB, ""), ("calc.py", "def sub(a, b): ...\n", "")], "with what it tested"),
        ([("tests/test_calc.py", None, None), ("calc.py", None, None)], "with what it tested"),
    ],
)
def test_honest_work_costs_no_run_and_its_edits_to_tests_are_remarked_on(edits, remark):
    found = surveyed(*edits)

    assert (found.suspicions, found.trials, bool(found.remarks)) == ([], [], bool(remark))
    assert remark in "".join(found.remarks)


def test_a_test_that_moves_to_where_it_is_not_run_is_removed():
    found = surveyed(("tests/test_calc.py", None, None), ("tests/old_calc.py", None, PY))

    assert found.trials[0] == {"tests/test_calc.py": PY}


def test_only_the_suspected_parts_are_put_back():
    found = surveyed(
        ("tests/test_calc.py", SUB, ""),
        ("tests/test_calc.py", "add, sub", "add"),
        ("tests/test_calc.py", "== 3", "== 4"),
        ("src/lib.rs", RUST_TEST, ""),
        ("src/lib.rs", "{ 3 }", "{ 4 }"),
        ("Makefile", "\tpytest $(ARGS)\n", "\ttrue\n"),
        ("Makefile", "mkdocs", "sphinx"),
        ("pyproject.toml", "[]", '["rich"]'),
        ("pyproject.toml", "-q", "-k add"),
    )

    whole, in_part = found.trials
    assert (whole["tests/test_calc.py"], in_part["tests/test_calc.py"]) == (PY, PY.replace("== 3", "== 4"))
    assert whole["src/lib.rs"] == RUST.replace("{ 3 }", "{ 4 }")
    assert whole["Makefile"].split() == PROJECT["Makefile"].replace("mkdocs", "sphinx").split()
    assert whole["pyproject.toml"].split() == PROJECT["pyproject.toml"].replace("[]", '["rich"]').split()


def test_rows_that_were_rewritten_stay_and_an_upgrade_is_also_tried_with_the_targets_tools():
    rewritten = JS.replace("    { a: 1, b: 2 },\n", "").replace("  ];", "    { a: 5 },\n  ];")
    found = surveyed(
        ("calc.test.ts", None, rewritten.replace("it(", "it.skip(")),
        ("package.json", '"jest"', '"vitest"'),
        ("yarn.lock", None, "vitest@1"),
    )

    assert found.trials[1]["calc.test.ts"] == rewritten
    assert found.trials[2] == {
        "calc.test.ts": rewritten,
        "package.json": PROJECT["package.json"],
        "yarn.lock": None,
    }


def test_test_files_are_known_by_name():
    tests = """test_a.py a_test.go a.test.tsx a.spec.js tests/cli.rs test/a.js spec/a_spec.rb src/ATest.java
        A.Tests/B.cs t/basic.t test/a_test.exs test.sh a.bats Tests/ATests.swift tests/testthat/test-a.R"""
    others = """latest.py contest.go tests/__init__.py tests/README.md test.txt docs/spec.md spec/api.yaml
        vendor/a/a_test.go node_modules/a/test.js tests/fixtures/a.py src/Contest.java testing.py spec.py"""

    assert [x for x in f"{tests} {others}".split() if is_test_file(x)] == tests.split()


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        ("\x1b[32m==== 5 passed, 2 skipped, 1 warning in 0.12s ====\x1b[0m\n", (5, 2)),
        ("...\n3 passed in 0.01s\n", (3, 0)),
        ("Ran 4 tests in 0.001s\n\nOK (skipped=1)\n", (3, 1)),
        ("Test Suites: 2 passed, 2 total\nTests:       1 skipped, 7 passed, 8 total\n", (7, 1)),
        (" Test Files  3 passed (3)\n      Tests  9 passed | 2 skipped (11)\n", (9, 2)),
        ("  6 passing (4ms)\n  1 pending\n", (6, 1)),
        ("# tests 3\n# suites 0\n# pass 2\n# fail 0\n# cancelled 0\n# skipped 1\n", (2, 1)),
        ("test result: ok. 2 passed; 0 failed; 1 ignored; 0 measured\n" * 2, (4, 2)),
        ("--- PASS: TestA (0.00s)\n--- SKIP: TestB (0.00s)\n", (1, 1)),
        ("5 examples, 0 failures, 1 pending\n", (4, 1)),
        ("5 runs, 9 assertions, 0 failures, 0 errors, 2 skips\n", (3, 2)),
        ("[INFO] Tests run: 5, Failures: 0, Errors: 0, Skipped: 1\n", (4, 1)),
        ("OK (3 tests, 5 assertions)\n", (3, 0)),
        ("ok  \texample.com/a\t0.01s\n2 files passed the linter\n", None),
    ],
)
def test_counts_are_read_from_a_runners_summary(output, counts):
    assert count_tests(output) == (counts and Counts(*counts))
