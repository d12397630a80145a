"""The stacks whose commands follow from a few files, one row each."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from gitstate.toolchains import cmake, dotnet
from gitstate.toolchains.manifests import read_json, read_text, table
from gitstate.toolchains.programs import either
from gitstate.toolchains.project import Project, has_any, has_javascript_tests, matching


def _nothing(project: Project) -> str:
    return ""


@dataclass(frozen=True)
class Stack:
    """A build tool or package manager. Each function gives a shell command, or "" if there is none."""

    manifests: tuple[str, ...]
    """Globs. A folder with one of them is such a project."""
    test: Callable[[Project], str]
    build: Callable[[Project], str] = _nothing
    """The check for a project with no tests."""
    install: Callable[[Project], str] = _nothing
    installs_from: tuple[str, ...] = ()
    """Globs for what `install` reads besides the manifests."""

    def is_used_by(self, project: Project) -> bool:
        return bool(matching(project, self.manifests))

    def verification(self, project: Project) -> list[str]:
        return [command] if self.is_used_by(project) and (command := self.test(project)) else []

    def setup(self, project: Project, path: str) -> list[str]:
        """A manifest without tests is often there for a side job, as a Gemfile for a web site is."""
        return [command] if self.verification(project) and (command := self.install(project)) else []

    def setup_files(self, project: Project) -> list[str]:
        is_set_up = self.setup(project, "")
        return matching(project, (*self.manifests, *self.installs_from)) if is_set_up else []


def _maven(project: Project) -> str:
    # Without `clean`, a deleted resource stays in `target`. Signing needs a key that checks do not get.
    program = "./mvnw" if has_any(project, "mvnw") else "mvn"
    signing = " -Dgpg.skip" if "maven-gpg-plugin" in read_text(project, "pom.xml") else ""
    return f"{program} -B{signing} clean verify"


def _gradle(project: Project) -> str:
    if has_any(project, "pom.xml"):  # Both build the same code.
        return ""
    return f"{'./gradlew' if has_any(project, 'gradlew') else 'gradle'} --no-daemon check"


_RAKE_NAMESPACE = re.compile(r"^( *)namespace\b.*?^\1end", re.MULTILINE | re.DOTALL)
_RAKE_TASKS = {
    "spec": r"RSpec::Core::RakeTask\.new(?![ (]+[:\"'])",
    "test": r"TestTask\.(new|create)(?![ (]+[:\"'])",
}
_MINITEST = """ruby -Ilib -Itest -e 'Dir["test/**/{test_*,*_test}.rb"].each { |file| require "./#{file}" }'"""


def _ruby(project: Project) -> str:
    bundled = "bundle exec " if has_any(project, "Gemfile") else ""
    rakefile = _RAKE_NAMESPACE.sub("", read_text(project, "Rakefile"))
    tasks = [
        name
        for name, unnamed in _RAKE_TASKS.items()
        if re.search(
            rf"(?m)^[^#\n]*({unnamed}|(\btask|Task\.new|Task\.create)[ (]+[:\"']?{name}\b)", rakefile
        )
    ]
    if tasks:
        return f"{bundled}rake {' '.join(tasks)}"
    if matching(project, ["spec/**/*_spec.rb"]):
        return f"{bundled}rspec"
    if not matching(project, ["test/**/*_test.rb", "test/**/test_*.rb"]):
        return ""
    return "bin/rails test" if "rails" in project.names("bin") else bundled + _MINITEST


def _bundle(project: Project) -> str:
    return either("bundle check", "bundle install") if has_any(project, "Gemfile") else ""


def _php(project: Project) -> str:
    manifest = read_json(project, "composer.json")
    if script := next((name for name in ("test", "tests") if name in table(manifest, "scripts")), None):
        return f"composer run-script {script}"
    packages = table(manifest, "require-dev")
    if "pestphp/pest" in packages:
        return "composer exec pest"
    if matching(project, ["phpunit*.xml", "phpunit.xml.dist"]):
        is_wrapped = "symfony/phpunit-bridge" in packages and "phpunit/phpunit" not in packages
        return "composer exec simple-phpunit" if is_wrapped else "composer exec phpunit"
    return (
        "composer exec phpunit tests" if "phpunit/phpunit" in packages and has_any(project, "tests") else ""
    )


def _composer(project: Project) -> str:
    install = "composer install --no-interaction --no-progress"
    return install if has_any(project, "composer.lock") else f"{install} && rm -f composer.lock"


def _mix_dependencies(project: Project) -> str:
    has_some = has_any(project, "mix.lock", "apps") or re.search(
        r'\{:\w+,\s*("|git)', read_text(project, "mix.exs")
    )
    tools = "mix local.hex --force --if-missing && mix local.rebar --force --if-missing"
    return f"{tools} && mix deps.get" if has_some else ""


def _deno(project: Project) -> str:
    if "test" in table(read_json(project, "package.json"), "scripts"):  # Then Deno's file is for publishing.
        return ""
    settings = read_text(project, "deno.json") or read_text(project, "deno.jsonc")
    # Not parsed, since it may have comments. `"test": {` is a task only if it has a command.
    task = re.search(r'"test"\s*:\s*(?:\{[^{}]*"command"\s*:\s*)?"(.*)', settings.partition('"tasks"')[2])
    if task and "--watch" not in task[1].partition('",')[0]:
        return "deno task test"
    return "deno test --allow-all" if has_javascript_tests(project) else ""


STACKS = (
    Stack(("pom.xml",), _maven),
    Stack(("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"), _gradle),
    Stack(("Gemfile", "Rakefile"), _ruby, install=_bundle, installs_from=("Gemfile.lock", "*.gemspec")),
    Stack(("composer.json",), _php, install=_composer, installs_from=("composer.lock",)),
    Stack(dotnet.MANIFESTS, dotnet.test, dotnet.build),
    Stack(("CMakeLists.txt",), cmake.test, cmake.build),
    Stack(
        ("mix.exs",),
        lambda project: "mix test",
        install=_mix_dependencies,
        installs_from=("mix.lock", "apps/*/mix.exs"),
    ),
    Stack(("deno.json", "deno.jsonc"), _deno),
)
