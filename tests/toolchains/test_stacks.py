"""Detection of the stacks in the table, of task runners, of projects in subfolders, and of linters."""

import os
import re
import shlex

import pytest

from gitstate.toolchains import detect_setup, detect_verification, setup_fingerprint
from gitstate.toolchains.linters import with_linters
from gitstate.toolchains.required_programs import missing_programs
from tests.support.repo import WRITE_A_FILE, queue
from tests.toolchains.projects import PYTEST_TEST, write

NODE = {"package.json": {"scripts": {"test": "node --test"}}}
GO = {"go.mod": ""}
CTEST = {"CMakeLists.txt": "project(a)\ninclude(CTest)\n"}
BUILD = "cmake -S . -B build && cmake --build build --parallel 4"
BUILD_AND_TEST = f"{BUILD} && ctest --test-dir build --output-on-failure --no-tests=error"
XUNIT = '<PackageReference Include="xunit" />'


def short(command):
    return re.sub(r'PATH="[^"]*" && ', "", command)


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (
            {"pom.xml": "maven-gpg-plugin", "mvnw": "", "build.gradle": ""},
            "./mvnw -B -Dgpg.skip clean verify",
        ),
        (
            {"settings.gradle.kts": "", "gradlew": "", "app/build.gradle.kts": ""},
            "./gradlew --no-daemon check",
        ),
        ({"Gemfile": "", "Rakefile": "RSpec::Core::RakeTask.new(:test)"}, "bundle exec rake test"),
        ({"Rakefile": "task 'spec' do\nend\nRake::TestTask.new do |t|\nend"}, "rake spec test"),
        ({"Rakefile": "# task :test\nnamespace :db do\n  task :test\nend\ntask :test_all\n"}, ""),
        ({"Gemfile": "", "spec/a/a_spec.rb": ""}, "bundle exec rspec"),
        ({"Gemfile": "", "bin/rails": "", "test/models/a_test.rb": ""}, "bin/rails test"),
        ({"Gemfile": "gem 'jekyll'", **NODE}, "npm test"),
        ({"composer.json": {"scripts": {"test": "pest"}}, "phpunit.xml": ""}, "composer run-script test"),
        ({"composer.json": {"require-dev": {"pestphp/pest": "*"}}}, "composer exec pest"),
        ({"composer.json": {}}, ""),
        ({"A.sln": '"t\\B\\B.csproj"', "t/B/B.csproj": XUNIT}, "dotnet test"),
        ({"A.slnx": '"A.Tests/A.Tests.csproj"', "A.Samples.sln": ""}, "dotnet test ./A.slnx"),
        ({"src/A/A.csproj": "", "tests/A.T/A.T.csproj": XUNIT}, "dotnet test ./tests/A.T/A.T.csproj"),
        ({"A.csproj": ""}, "dotnet build"),
        (CTEST, BUILD_AND_TEST),
        ({**CTEST, "build/release.sh": ""}, BUILD_AND_TEST.replace(" build", " _build")),
        (
            {"CMakeLists.txt": "project(a)", "test/CMakeLists.txt": "enable_testing()"},
            BUILD_AND_TEST.replace("dir build", "dir build/test"),
        ),
        ({"CMakeLists.txt": "project(a)"}, BUILD),
        ({"CMakeLists.txt": "project(a)", "Tests/main.c": ""}, ""),
        ({"CMakeLists.txt": "project(a)", **GO}, "go test ./..."),
        ({"deno.jsonc": '{ // Tasks.\n"tasks": {"test": "deno test"}}'}, "deno task test"),
        ({"deno.json": {"tasks": {"test": "deno test --watch"}}, "a.test.ts": ""}, "deno test --allow-all"),
        ({"deno.json": {"tasks": {}, "test": {"include": ["a"]}}}, ""),
        ({"deno.json": {}, "a.test.ts": "", **NODE}, "npm test"),
        (
            {"Cargo.toml": "", ".github/workflows/ci.yml": "features: serde, nightly"}
            | {f"tests/{x}.rs": f'#![cfg(feature = "{x}")]' for x in ("serde", "nightly", "gpu")},
            "cargo test --features serde",
        ),
        (
            {"Package.swift": ".testTarget(", "CMakeLists.txt": "project(a Swift)\ninclude(CTest)"},
            "swift test --disable-sandbox",
        ),
        ({"Package.swift": ".testTarget(", **NODE}, "npm test"),
        # The project's own command comes first, if it can run unattended.
        ({"Justfile": "@test filter='a:b' *rest: build\n  go test\n", **GO}, "just test"),
        ({"justfile": "test := 'a'\ntest name:\n  go test\n", **GO}, "go test ./..."),
        ({"justfile": "test: again\nagain:\n  watchexec go test\n", **GO}, "go test ./..."),
        ({"Taskfile.yml": "tasks:\n  a:\n    vars:\n      test: 1\n  test:unit: x\n", **GO}, "go test ./..."),
        ({"Taskfile.yaml": "tasks:\n\n    # All.\n    test: go test\n", **GO}, "task test"),
        ({".mise/tasks/test": "#!/bin/sh", **GO}, "mise run test"),
        ({"mise.toml": "[tools]\ngo = '1'", **GO}, "go test ./..."),
        ({"Makefile": "test:\n\tdocker run --rm -it a\n", **GO}, "go test ./..."),
        ({"Makefile": "test:\n\tdocker run --rm -it a\n"}, "make test"),
        ({"Makefile": "A = demo\n$(A):\ntest: $(A)\n\t./$(A)\n", **CTEST}, f"make test && {BUILD_AND_TEST}"),
        ({"Makefile": "test:\n\tgo run ./examples/a\n", **GO}, "make test && go test ./..."),
        ({"Makefile": "verify:\n\tgo run lint@latest\ntest:\n"}, "make verify && make test"),
        ({"Makefile": "test:\n\t./run-tests.sh\n", **CTEST}, "make test"),
        # Without tests at the top, projects count at any depth.
        (
            {"services/a/api/go.mod": "", "services/examples/go.mod": ""},
            "(cd ./services/a/api && go test ./...)",
        ),
        (
            {"package.json": {}, "apps/a/mix.exs": "", "apps/a/apps/b/mix.exs": ""},
            "(cd ./apps/a && mix test)",
        ),
        ({"a/go.mod": "", "a/b/mix.exs": ""}, "(cd ./a && go test ./...) && (cd ./a/b && mix test)"),
        ({**NODE, "apps/a/mix.exs": ""}, "npm test"),
        ({"justfile": "test:\n  true\n", "apps/a/mix.exs": ""}, "just test"),
        ({"Package.swift": "", "tools/a/go.mod": ""}, ""),
        ({"package.json": {"workspaces": ["a"]}, "a/package.json": {"scripts": {"build": "x"}}}, ""),
        ({"src/A.Tests/A.Tests.csproj": "", "src/A/A.csproj": ""}, "(cd ./src/A.Tests && dotnet test)"),
    ],
)
def test_verification(tmp_path, files, command):
    assert short(detect_verification(write(tmp_path, files))) == command


@pytest.mark.parametrize(
    ("files", "part", "changed"),
    [
        ({"Gemfile": "", "spec/a_spec.rb": ""}, "bundle install", "a.gemspec"),
        ({"composer.json": {}, "phpunit.xml": ""}, "rm -f composer.lock", "composer.lock"),
        ({"mix.exs": '[{:a, "~> 1.0"}]'}, "mix deps.get", "mix.lock"),
        ({"Makefile": "test:\n\tcd apps/a && go test\n", "apps/a/go.mod": ""}, "go mod", "apps/a/go.sum"),
    ],
)
def test_setup_and_what_calls_for_it_again(tmp_path, files, part, changed):
    project = write(tmp_path, files)
    assert part in detect_setup(project, os.environ["PATH"])
    assert setup_fingerprint(project) != setup_fingerprint(write(tmp_path, {changed: "changed"}))


@pytest.mark.parametrize("files", [{"Gemfile": ""}, {"Makefile": "test:\n", "bindings/go/go.mod": ""}])
def test_what_the_check_does_not_use_is_not_set_up(tmp_path, files):
    assert detect_setup(write(tmp_path, files), os.environ["PATH"]) == ""


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (
            {"pyproject.toml": "[tool.ruff.lint]\n[tool.mypy]\nfiles = ['a']", "test_a.py": PYTEST_TEST},
            "ruff check . && mypy && python -m pytest",
        ),
        ({"Makefile": "test:\nlint:\n\truff check\n", "ruff.toml": ""}, "make lint && make test"),
        ({"Makefile": "test: lint\nlint:\n\truff check\n", "ruff.toml": ""}, ""),
        ({"package.json": {"scripts": {"test": "run-s t:*", "t:a": "tsc"}}, "tsconfig.json": ""}, ""),
        ({"package.json": {"scripts": {"test": "eslint . && ava"}}, "eslint.config.js": ""}, ""),
        (
            {"package.json": {"scripts": {"test": "ava", "lint": "eslint --fix", "typecheck": "tsc"}}},
            "npm run typecheck && npm test",
        ),
        (
            {"a/go.mod": "", "a/.golangci.yml": ""},
            "(cd ./a && golangci-lint run) && (cd ./a && go test ./...)",
        ),
    ],
)
def test_linters_that_the_check_leaves_out(tmp_path, files, command):
    project = write(tmp_path, files)
    fuller = with_linters(project, detect_verification(project))
    assert short(fuller) == command
    assert not fuller or not with_linters(project, fuller)


@pytest.mark.parametrize(
    ("files", "missing"),
    [
        ({"gradlew": "", "build.gradle": ""}, ["java"]),
        ({"a/mix.exs": "", "b/go.mod": "", "package.json": {}}, ["mix", "go"]),
        ({**CTEST, "requirements.txt": "cmake==3.30\n"}, []),
    ],
)
def test_missing_programs(tmp_path, files, missing):
    project = write(tmp_path, files)
    assert missing_programs(project, os.environ, [detect_verification(project)]) == missing


def test_a_missing_tool_is_named_before_any_session_and_doctor_offers_the_linters(repo):
    repo.commit({"TASKS.md": queue("a"), "apps/api/mix.exs": "", "apps/api/.credo.exs": ""})

    assert "needs mix, which PATH does not have" in repo.grind("run", *repo.agent(), code=1).stderr
    assert not (repo.scratch / "sessions").exists()

    checks = repo.json("doctor", *repo.agent(), code=1)["checks"]
    (advice,) = (x["detail"] for x in checks if (x["name"], x["result"]) == ("verify", "warn"))
    *setting, command = shlex.split(advice.splitlines()[-1])
    assert setting == ["git", "config", "grind.verifyCommand"]
    assert short(command) == "(cd ./apps/api && mix credo) && (cd ./apps/api && mix test)"


def test_build_output_does_not_land_and_source_in_a_folder_of_that_name_does(repo):
    manifests = "a/build.gradle b/build.gradle c/build.gradle d/D.csproj e/composer.json f/pom.xml g/mix.exs"
    repo.commit({"TASKS.md": queue("a"), "b/build/kept": "", **dict.fromkeys(manifests.split(), "")})
    output = ["a/build/classes/A.class", "a/build/among-it.sh", "d/bin/Debug/D.dll"]
    source = [
        "b/build/tmp/new",
        "c/build/release.sh",
        "d/bin/deploy.sh",
        "e/vendor/fork/a.php",
        "f/target/arm.ld",
        "g/deps/ours/a.ex",
        "h/CMakeCache.txt",
        "h/CMakeLists.txt",
        "target/debug/probe.c",
    ]
    making = f"for x in {' '.join(output + source)}; do mkdir -p ${{x%/*}}; touch $x; done"

    repo.run("--no-verify", work=f"{making}; git add -A; {WRITE_A_FILE}")

    assert repo.git("show", "--name-only", "--format=").split() == ["TASKS.md", "a.txt", *source]
    assert "Set aside: a/build/among-it.sh, a/build/classes," in repo.git("notes", "--ref=grind", "show")


def test_a_script_in_an_ignored_build_folder_cannot_make_the_check_pass(repo):
    repo.commit({"TASKS.md": queue("a"), "Makefile": "test:\n\ttrue\n", ".gitignore": "build/\n"})
    work = r"mkdir build; echo true > build/check.sh; printf 'test:\n\tsh build/check.sh\n' > Makefile"

    repo.run("--max-fix-attempts=0", "--max-attempts=1", work=work, code=3)

    assert not repo.landed() and repo.json("get", "a")["task"]["set_aside"] == ["build/check.sh"]


def test_a_tool_that_cannot_log_in_during_a_check_downloads_in_setup(tmp_path):
    project = write(tmp_path, {"pom.xml": "", "a/pom.xml": "", "A.csproj": ""})

    assert detect_setup(project, "") == ""
    assert re.fullmatch(r"mvn .*skip test && dotnet restore", detect_setup(project, "", {"maven", "dotnet"}))
    assert setup_fingerprint(project) != setup_fingerprint(write(tmp_path, {"a/pom.xml": "changed"}))
