"""Node, with npm, pnpm, Yarn (classic and berry) or Bun."""

import os
import re
import shlex
from dataclasses import dataclass
from posixpath import dirname

from gitstate.model.caches import TOOLS
from gitstate.toolchains import extensions
from gitstate.toolchains.manifests import Table, read_json, read_text, strings, table
from gitstate.toolchains.programs import CREATE_TOOLS, either, find_program
from gitstate.toolchains.project import Project, has_any, has_javascript_tests, matching


@dataclass(frozen=True)
class Manager:
    """A Node package manager: how to recognise it, and its commands to install and to test."""

    program: str
    package: str
    lock_files: tuple[str, ...]
    install_locked: str
    install_unlocked: str
    test: str
    test_workspaces: str


_NPM_OPTIONS = "--include=dev --no-audit --no-fund"
_PNPM_INSTALL = "pnpm install --config.confirmModulesPurge=false"
_YARN_INSTALL = "yarn install --non-interactive"

# With a lock file, each first tries the install that cannot rewrite it.
NPM = Manager(
    program="npm",
    package="npm",
    lock_files=("package-lock.json", "npm-shrinkwrap.json"),
    install_locked=either(f"npm ci {_NPM_OPTIONS}", f"npm install {_NPM_OPTIONS}"),
    # Without a lock file, npm leaves a removed dependency in place.
    install_unlocked=f"rm -rf node_modules && npm install --no-package-lock {_NPM_OPTIONS}",
    test="npm test",
    test_workspaces="npm test --workspaces --if-present",
)
PNPM = Manager(
    program="pnpm",
    package="pnpm",
    lock_files=("pnpm-lock.yaml",),
    install_locked=either(f"{_PNPM_INSTALL} --frozen-lockfile", f"{_PNPM_INSTALL} --no-frozen-lockfile"),
    install_unlocked=f"{_PNPM_INSTALL} --no-lockfile",
    test="pnpm test",
    test_workspaces="pnpm --recursive test",
)
YARN_CLASSIC = Manager(
    program="yarn",
    package="yarn",
    lock_files=("yarn.lock",),
    install_locked=either(f"{_YARN_INSTALL} --frozen-lockfile", _YARN_INSTALL),
    install_unlocked=f"{_YARN_INSTALL} --no-lockfile",
    test="yarn test",
    test_workspaces=NPM.test_workspaces,  # Yarn's own fails on a member that has no tests.
)
YARN_BERRY = Manager(
    program="yarn",
    package="@yarnpkg/cli-dist",
    lock_files=("yarn.lock",),
    install_locked="yarn install --no-immutable",
    install_unlocked="yarn install --no-immutable",  # It runs no script without a lock file.
    test="yarn test",
    test_workspaces="yarn workspaces foreach --all run test",
)
BUN = Manager(
    program="bun",
    package="bun",
    lock_files=("bun.lock", "bun.lockb"),
    install_locked="rm -rf node_modules && " + either("bun install --frozen-lockfile", "bun install"),
    install_unlocked="rm -rf node_modules && bun install --no-save",
    test="bun run test",
    test_workspaces="bun run --filter '*' test",
)
_MANAGERS = (PNPM, BUN, YARN_CLASSIC, NPM)  # A stray package-lock.json beside another lock file is common.

_BY_SETTINGS = {"pnpm-workspace.yaml": PNPM, "bunfig.toml": BUN}
_SETTINGS_FILES = (".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "pnpm-workspace.yaml", "bunfig.toml")
_DEPENDENCY_FIELDS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
_PNPM_FOR_LOCK_VERSION = {"5": "7", "6": "8"}


def verification(project: Project) -> list[str]:
    if not has_any(project, "package.json"):
        return []
    package, manager = read_json(project, "package.json"), _manager(project)
    if _has_tests(package):
        return [manager.test]
    members = [path for path in _member_manifests(project) if _has_tests(read_json(project, path))]
    if members and manager is YARN_BERRY and not _has_foreach(project):
        return [f"(cd {shlex.quote(f'./{dirname(path)}')} && yarn test)" for path in members]
    if members:
        return [manager.test_workspaces]
    return ["bun test"] if manager is BUN and has_javascript_tests(project) else []


def build(project: Project) -> list[str]:
    """The check for a project with no tests."""
    return [] if verification(project) else run_script(project, "build")


def run_script(project: Project, name: str) -> list[str]:
    is_defined = table(read_json(project, "package.json"), "scripts").get(name)
    return [f"{_manager(project).program} run {name}"] if is_defined else []


def setup(project: Project, path: str) -> list[str]:
    if not has_any(project, "package.json"):
        return []
    manager = _manager(project)
    if manager is NPM and not _has_anything_to_install(project):
        return ["rm -rf node_modules"] if has_any(project, "node_modules") else []
    # Hook installers skip their work when they see CI.
    commands = ["unset CI"]
    if _must_fetch(project, manager, path):
        release = f"{manager.package}@{_version(project, manager)}"
        commands += [CREATE_TOOLS, f"npm install --global --prefix {TOOLS} --no-audit --no-fund {release}"]
    locked = has_any(project, *manager.lock_files)
    return [*commands, manager.install_locked if locked else manager.install_unlocked]


def setup_files(project: Project) -> list[str]:
    if not has_any(project, "package.json"):
        return []
    return [
        "package.json",
        *_SETTINGS_FILES,
        *(name for manager in _MANAGERS for name in manager.lock_files),
        *_member_manifests(project),
        *matching(project, ["patches/*.patch", ".yarn/patches/*.patch"]),
        *(extensions.sources(project) if has_any(project, "binding.gyp") else ()),
    ]


def _manager(project: Project) -> Manager:
    name, version = _declared_manager(project)
    declared = [manager for manager in _MANAGERS if manager.program == name]
    locked = [manager for manager in _MANAGERS if has_any(project, *manager.lock_files)]
    configured = [manager for name, manager in _BY_SETTINGS.items() if has_any(project, name)]
    manager = [*declared, *locked, *configured, NPM][0]
    if manager is not YARN_CLASSIC:
        return manager
    is_berry = not version.startswith("1.") if version else "__metadata:" in read_text(project, "yarn.lock")
    return YARN_BERRY if is_berry else YARN_CLASSIC


def _declared_manager(project: Project) -> tuple[str, str]:
    field = str(read_json(project, "package.json").get("packageManager"))
    found = re.match(r"(npm|pnpm|yarn|bun)@(\d[\w.-]*)", field)
    return (found[1], found[2]) if found else ("", "")


def _version(project: Project, manager: Manager) -> str:
    if declared := _declared_manager(project)[1]:
        return declared
    if manager is PNPM:
        found = re.search(r"lockfileVersion: ['\"]?(\d+)", read_text(project, "pnpm-lock.yaml"))
        return _PNPM_FOR_LOCK_VERSION.get(found[1] if found else "", "10")
    return "4" if manager is YARN_BERRY else "1"


def _must_fetch(project: Project, manager: Manager, path: str) -> bool:
    found = find_program(manager.program, path)
    if found and manager is YARN_BERRY:
        # The `yarn` on most machines is classic, which hands over only to a release kept in the project.
        return "corepack" not in os.path.realpath(found) and "yarnPath:" not in read_text(
            project, ".yarnrc.yml"
        )
    return not found and manager is not NPM


def _has_foreach(project: Project) -> bool:
    """Before Yarn 4, `workspaces foreach` comes from a plugin."""
    settings = read_text(project, ".yarnrc.yml")
    is_older = _declared_manager(project)[1].startswith(("2.", "3.")) or re.search(r"yarn-[23]\.", settings)
    return not is_older or "plugin-workspace-tools" in settings


def _has_tests(package: Table) -> bool:
    script = table(package, "scripts").get("test")
    return isinstance(script, str) and bool(script.strip()) and "no test specified" not in script


def _has_anything_to_install(project: Project) -> bool:
    package = read_json(project, "package.json")
    return any(package.get(field) for field in (*_DEPENDENCY_FIELDS, "workspaces")) or any(
        script in table(package, "scripts") for script in _INSTALL_SCRIPTS
    )


def _member_manifests(project: Project) -> list[str]:
    package = read_json(project, "package.json")
    globs = strings(package, "workspaces") + strings(package, "workspaces", "packages")
    # Every word of the YAML is tried as a glob: those that are not one match no manifest.
    globs += re.findall(r"[^\s'\",\[\]]+", read_text(project, "pnpm-workspace.yaml"))
    return matching(project, [f"{glob}/package.json" for glob in globs])
