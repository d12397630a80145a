"""Each stack's real tools, in the sandbox and with no registry: a task lands, and a broken one is refused."""

import json
import os
from pathlib import Path

import psutil
import pytest

from tests.support.repo import WRITE_A_FILE, queue
from tests.support.tools import from_conda, program
from tests.toolchains.projects import USERS_TOKENS, contents, write

pytestmark = pytest.mark.slow

QUIET = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_NOLOGO": "1",
    "DENO_NO_UPDATE_CHECK": "1",
    "COMPOSER_DISABLE_NETWORK": "1",
    "MISE_OFFLINE": "1",
    "MISE_DISABLE_UPDATE_WARNING": "1",
}
JAVA = {
    "src/main/java/Answer.java": "class Answer { static int value() { return 42; } }",
    "src/test/java/AnswerTest.java": "public class AnswerTest { @org.junit.Test public void value() {"
    " org.junit.Assert.assertEquals(42, Answer.value()); } }",
}


@pytest.fixture
def use(tmp_path_factory, monkeypatch):
    """Puts folders, and programs of this machine's by their names, on PATH."""

    def put(*tools):
        links = tmp_path_factory.mktemp("tools")
        for name in tools:
            if isinstance(name, str):
                (links / name).symlink_to(program(name))
        for folder in (links, *(tool for tool in tools if isinstance(tool, Path))):
            monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    return put


@pytest.fixture
def grind(repo, home, monkeypatch):
    """Works two tasks where git ignores nothing. One runs the check itself; one turns 42 into 4100."""
    monkeypatch.delenv("TG_ALLOW_WRITE")
    for name, value in QUIET.items():
        monkeypatch.setenv(name, value)

    def users_files():
        return {path: data for path, data in contents(home).items() if "git-grind" not in path.parts}

    def run(files, command, mechanism="bubblewrap", tokens=()):
        """The first of the files is the one to break. `tokens` names the user's settings that have some."""
        write(home, {name: USERS_TOKENS[name] for name in tokens})
        repo.commit({"TASKS.md": queue("good", "bad"), **files})
        before = users_files()
        breaking = f"sed -i s/42/4100/ {next(iter(files))}"
        work = f'if [ "$GRIND_TASK" = good ]; then ({command}) >&2 && {WRITE_A_FILE}; else {breaking}; fi'
        flags = f"--sandbox={mechanism}", "--no-review", "--max-fix-attempts=0", "--max-attempts=1"

        repo.grind("run", *flags, f"--agent-command={work}", code=3)

        assert repo.landed() == ["good"]
        assert repo.git("show", "--name-only", "--format=").split() == ["TASKS.md", "good.txt"]
        refused = repo.json("get", "bad")["task"]["verification"]
        assert refused["command"] == command
        assert "4100" in refused["output"]
        assert users_files() == before
        running = (process.info for process in psutil.process_iter(["environ", "cmdline"]))
        assert not [x["cmdline"] for x in running if (x["environ"] or {}).get("HOME") == str(home)]

    return run


@pytest.fixture
def java(use, home, monkeypatch):
    use("java", "expr", "ls")
    # Java does not go by HOME. The rest makes it start with less work.
    options = f"-Duser.home={home} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xverify:none"
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", options)


def test_maven(grind, use, java, home):
    use("mvn")
    mirror = "<id>debian</id><mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url>"
    (home / ".m2").mkdir()
    (home / ".m2/settings.xml").write_text(
        f"<settings><mirrors><mirror>{mirror}</mirror></mirrors></settings>"
    )
    pom = """<project><modelVersion>4.0.0</modelVersion>
        <groupId>a</groupId><artifactId>a</artifactId><version>1</version>
        <properties><forkCount>0</forkCount><maven.compiler.source>11</maven.compiler.source>
        <maven.compiler.target>11</maven.compiler.target></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
        </dependency></dependencies>
        <build><plugins><plugin><artifactId>maven-clean-plugin</artifactId><dependencies>
        <!-- Maven would add a version that Debian lacks. -->
        <dependency><groupId>org.codehaus.plexus</groupId><artifactId>plexus-utils</artifactId>
        <version>2.x</version></dependency></dependencies></plugin></plugins></build></project>"""

    grind(JAVA | {"pom.xml": pom}, "mvn -B clean verify")


def test_gradle(grind, use, java):
    use(from_conda("--no-deps", "gradle=9.3.1"))
    build = """plugins { id 'java' }
        dependencies {
            testImplementation files(['junit4', 'hamcrest'].collect { "/usr/share/java/${it}.jar" })
        }
        test { testLogging.exceptionFormat = 'full' }"""

    grind(JAVA | {"build.gradle": build}, "gradle --no-daemon check")


def test_bundler_with_rake_and_rspec(grind, use):
    use("ruby", "bundle", "rake", "rspec")
    files = {
        "lib/answer.rb": "ANSWER = 42",
        "Gemfile": "gem 'rake'\ngem 'rspec'\n",
        "Rakefile": "require 'rspec/core/rake_task'\nRSpec::Core::RakeTask.new\n",
        "spec/answer_spec.rb": "require 'answer'\ndescribe('it') { it { expect(ANSWER).to eq 42 } }",
    }

    grind(files, "bundle exec rake spec", "landlock", [".bundle/config"])


def test_composer(grind, use):
    use("php", "composer", "phpunit")
    manifest = {"autoload": {"files": ["answer.php"]}, "repositories": [{"packagist.org": False}]}
    files = {
        "answer.php": "<?php const ANSWER = 42;",
        "composer.json": json.dumps(manifest),
        "phpunit.xml": '<phpunit bootstrap="vendor/autoload.php"><testsuites><testsuite name="all">'
        "<directory>tests</directory></testsuite></testsuites></phpunit>",
        "tests/AnswerTest.php": "<?php class AnswerTest extends PHPUnit\\Framework\\TestCase {"
        " function testValue() { $this->assertSame(42, ANSWER); } }",
    }

    grind(files, "composer exec phpunit", "landlock", [".composer/auth.json"])


def test_dotnet(grind, use, monkeypatch):
    """The test frameworks are on NuGet alone, so `dotnet test` is given a program to run in their place."""
    prefix = from_conda("dotnet-sdk=10.0.401").parent
    use(prefix / "lib/dotnet")
    monkeypatch.setenv("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
    files = {
        "Answer.cs": "static class Answer { public static int Value = 42; }",
        "Program.cs": "System.Console.WriteLine(Answer.Value); return Answer.Value == 42 ? 0 : 1;",
        "Answer.csproj": '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType>'
        "<TargetFramework>net10.0</TargetFramework><IsTestProject>true</IsTestProject>"
        "<EnableNETAnalyzers>false</EnableNETAnalyzers></PropertyGroup></Project>",
        "Directory.Build.targets": '<Project><Target Name="RunIt" BeforeTargets="VSTest"'
        ' DependsOnTargets="Build"><Exec Command="dotnet &quot;$(TargetPath)&quot;" />'
        "<PropertyGroup><IsTestProject>false</IsTestProject></PropertyGroup></Target></Project>",
        "nuget.config": "<configuration><packageSources><clear /></packageSources></configuration>",
    }

    grind(files, "dotnet test")


def test_cmake(grind, use):
    use("cmake", "ctest")
    files = {
        "answer.h": "#define ANSWER 42\n",
        "check.c": '#include <stdio.h>\n#include "answer.h"\n'
        'int main(void) { printf("%d", ANSWER); return ANSWER != 42; }',
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(a C)\n"
        'option(A_BUILD_TESTS "" OFF)\nif(A_BUILD_TESTS)\nenable_testing()\n'
        "add_executable(check check.c)\nadd_test(NAME check COMMAND check)\nendif()\n",
    }
    command = "cmake -S . -B build -DA_BUILD_TESTS=ON && cmake --build build --parallel 4"

    grind(files, f"{command} && ctest --test-dir build --output-on-failure --no-tests=error", "landlock")


def test_mix(grind, use):
    use("mix", "elixir", "erl")
    files = {
        "lib/answer.ex": "defmodule Answer do\n def value, do: 42\nend",
        "mix.exs": "defmodule A.MixProject do\n use Mix.Project\n"
        ' def project, do: [app: :a, version: "1.0.0"]\nend',
        "test/test_helper.exs": "ExUnit.start()",
        "test/a_test.exs": "defmodule ATest do\n use ExUnit.Case\n"
        ' test "it", do: assert(Answer.value() == 42)\nend',
    }

    grind(files, "mix test")


def test_deno(grind, use):
    use(from_conda("deno=2.8.0"))
    files = {
        "answer.js": "export default 42",
        "deno.json": "{}",
        "answer_test.js": "import n from './answer.js'\n"
        "Deno.test('it', () => { if (n != 42) throw Error(n) })",
    }

    grind(files, "deno test --allow-all", "landlock")


CHECK = "cat answer && grep -qx 42 answer"


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("justfile", f"test *flags:\n    {CHECK}\n", "just test"),
        (
            "Taskfile.yml",
            f"version: 3\ntasks:\n  test:\n    sources: [answer]\n    cmd: {CHECK}\n",
            "task test",
        ),
        ("mise.toml", f"[tasks.test]\nrun = '{CHECK}'\n", "mise run test"),
    ],
    ids=["just", "Task", "mise"],
)
def test_task_runners(grind, use, name, text, command):
    use(from_conda("just=1.48.1", "go-task=3.51.1", "mise=2026.4.3"))

    grind({"answer": "42\n", name: text}, command)
