"""Rust, with Cargo."""

from gitstate.toolchains.manifests import read_toml, strings
from gitstate.toolchains.programs import either
from gitstate.toolchains.project import Project, has_any, matching


def verification(project: Project) -> list[str]:
    if not has_any(project, "Cargo.toml"):
        return []
    return ["cargo test --workspace" if "workspace" in read_toml(project, "Cargo.toml") else "cargo test"]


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
