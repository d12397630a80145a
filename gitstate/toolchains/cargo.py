"""Rust, with Cargo."""

import re
from itertools import chain

from gitstate.toolchains.manifests import read_text, read_toml, strings
from gitstate.toolchains.programs import either
from gitstate.toolchains.project import Project, has_any, matching

_NEEDS_NIGHTLY = re.compile(r"nightly|unstable|simd")


def verification(project: Project) -> list[str]:
    if not has_any(project, "Cargo.toml"):
        return []
    workspace = " --workspace" if "workspace" in read_toml(project, "Cargo.toml") else ""
    features = ",".join(_features_of_suites(project))
    return [f"cargo test{workspace} --features {features}" if features else f"cargo test{workspace}"]


def _features_of_suites(project: Project) -> list[str]:
    """Without these, a whole file of tests is skipped in silence. Only those that CI names are trusted."""
    suites = "\n".join(read_text(project, path) for path in matching(project, ["tests/*.rs"]))
    gates = set(re.findall(r'(?m)^#!\[cfg\(feature *= *"(\w[\w-]*)"\)\]', suites))
    workflows = matching(project, [".github/workflows/*"]) if gates else ()
    lines = (re.findall(r"features\b.*", read_text(project, path)) for path in workflows)
    named = set(re.findall(r"[\w-]+", " ".join(chain(*lines))))
    defaults = strings(read_toml(project, "Cargo.toml"), "features", "default")
    return sorted(name for name in gates & named if name not in defaults and not _NEEDS_NIGHTLY.search(name))


def setup(project: Project, path: str) -> list[str]:
    if not has_any(project, "Cargo.toml"):
        return []
    if has_any(project, "Cargo.lock"):
        return ["cargo fetch"]
    # One that git ignores stays: without it the checks would ask the registry again, and they have no token.
    return ["cargo fetch", either("git check-ignore -q Cargo.lock 2>/dev/null", "rm -f Cargo.lock")]


def setup_files(project: Project) -> list[str]:
    if not has_any(project, "Cargo.toml"):
        return []
    members = strings(read_toml(project, "Cargo.toml"), "workspace", "members")
    return [
        *("Cargo.toml", "Cargo.lock", ".cargo/config.toml", "rust-toolchain", "rust-toolchain.toml"),
        *matching(project, [f"{member}/Cargo.toml" for member in members]),
    ]
