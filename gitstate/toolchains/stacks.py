"""The stacks whose commands follow from a few files, one row each."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from gitstate.model.caches import TOOLS
from gitstate.toolchains import cmake, dotnet
from gitstate.toolchains.manifests import read_json, read_text, table
from gitstate.toolchains.programs import CREATE_TOOLS, either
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
    """Globs for what `install` or `download` reads besides the manifests."""
    tool: str = ""
    download: Callable[[Project], str] = _nothing
    """Fetches ahead what `tool` would fetch in a check. It is run only if the check cannot log in."""

    def is_used_by(self, project: Project) -> bool:
        return bool(matching(project, self.manifests))

    def verification(self, project: Project) -> list[str]:
        return [command] if self.is_used_by(project) and (command := self.test(project)) else []

    def setup(self, project: Project, path: str) -> list[str]:
        """A manifest without tests is often there for a side job, as a Gemfile for a web site is."""
        return [command] if self.verification(project) and (command := self.install(project)) else []

    def setup_files(self, project: Project) -> list[str]:
        is_set_up = self.setup(project, "") or (self.tool and self.is_used_by(project))
        return matching(project, (*self.manifests, *self.installs_from)) if is_set_up else []


def _maven(project: Project) -> str:
    # Without `clean`, a deleted resource stays in `target`. Signing needs a key that checks do not get.
    signing = " -Dgpg.skip" if "maven-gpg-plugin" in read_text(project, "pom.xml") else ""
    return f"{_wrapper_or(project, 'mvn')} -B{signing} clean verify"


def _maven_download(project: Project) -> str:
    """Nothing is compiled, so that a broken change does not keep its dependencies from being fetched."""
    return f"{_wrapper_or(project, 'mvn')} -B --fail-never -Dmaven.main.skip -Dmaven.test.skip test"


def _gradle(project: Project) -> str:
    if has_any(project, "pom.xml"):  # Both build the same code.
        return ""
    return f"{_wrapper_or(project, 'gradle')} --no-daemon check"


# No task of its own downloads the files without compiling.
_GRADLE_DOWNLOAD = (
    "gradle.projectsEvaluated { gradle.rootProject.allprojects { p -> p.tasks.register(/grindDownload/) {"
    " def wanted = p.configurations.findAll { it.canBeResolved && it.name =~ /(?i)path$/ };"
    " doLast { wanted.each { it.incoming.artifactView { lenient = true }.files.files } } } } }"
)


def _gradle_download(project: Project) -> str:
    script = f"{TOOLS}/download.gradle"
    run = f"{_wrapper_or(project, 'gradle')} --no-daemon -Dorg.gradle.configuration-cache=false -I {script}"
    write = f"{CREATE_TOOLS} && echo {shlex.quote(_GRADLE_DOWNLOAD)} > {script}"
    return f"{write} && {either(f'{run} grindDownload', 'true')}" if _gradle(project) else ""


def _wrapper_or(project: Project, program: str) -> str:
    return f"./{program}w" if has_any(project, f"{program}w") else program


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


def _swift(project: Project) -> str:
    """Libraries in other languages often have this manifest too, only so that Swift can import them."""
    is_tested = ".testTarget" in read_text(project, "Package.swift")
    others = "package.json", "pyproject.toml", "Cargo.toml", "go.mod", "build.gradle", "build.gradle.kts"
    # On macOS its own sandbox cannot start inside ours.
    return "swift test --disable-sandbox" if is_tested and not has_any(project, *others) else ""


STACKS = (
    Stack(("pom.xml",), _maven, installs_from=("**/pom.xml",), tool="maven", download=_maven_download),
    Stack(
        ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
        _gradle,
        installs_from=("**/*.gradle", "**/*.gradle.kts", "gradle.properties", "gradle/*.toml"),
        tool="gradle",
        download=_gradle_download,
    ),
    Stack(("Gemfile", "Rakefile"), _ruby, install=_bundle, installs_from=("Gemfile.lock", "*.gemspec")),
    Stack(("composer.json",), _php, install=_composer, installs_from=("composer.lock",)),
    Stack(
        dotnet.MANIFESTS,
        dotnet.test,
        dotnet.build,
        installs_from=("**/*.[cfv][sb]proj", "Directory.*.props"),
        tool="dotnet",
        download=dotnet.restore,
    ),
    Stack(("CMakeLists.txt",), cmake.test, cmake.build),
    Stack(
        ("mix.exs",),
        lambda project: "mix test",
        install=_mix_dependencies,
        installs_from=("mix.lock", "apps/*/mix.exs"),
    ),
    Stack(("deno.json", "deno.jsonc"), _deno),
    Stack(("Package.swift",), _swift),
)
