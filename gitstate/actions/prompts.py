"""The prompts, as built in or as a repository overrides them."""

import re
from pathlib import Path

from gitstate.actions.given_files import text_of
from gitstate.actions.prompt_installing import CHAT_PREFIX, INSTALL_HINT, chat_names, installations
from gitstate.actions.workspace import Workspace
from gitstate.agents.prompt import FOLDER, built_in
from gitstate.errors import GrindError, UsageError
from gitstate.files import write_atomically
from gitstate.settings import SETTINGS_FOLDER

OVERRIDES = f"{SETTINGS_FOLDER}prompts"
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
# Without these a session would not know what it is there for.
_ESSENTIAL_PARTS = ("project", "task", "situation", "diff")
_SKELETON = "Say what the agent is to do, what it must leave alone, and what it should answer with.\n"


def prompt_text(workspace: Workspace | None, name: str) -> str:
    """The target branch's version, else ours. There is no workspace outside a repository."""
    name = full_name(name)
    ours, path = _built_in(name), f"{OVERRIDES}/{name}.md"
    data = workspace and workspace.repository.read_file(f"refs/heads/{workspace.start_branch}", path)
    if not data:
        if ours is None:
            raise GrindError(
                f"there is no prompt {name}, and no {path} is committed on the target branch. "
                f"Built in: {', '.join((*chat_names(), *session_names()))}"
            )
        return ours
    text = text_of(data, path)
    lacking = (
        x for x in _ESSENTIAL_PARTS if f"${x}" in (ours or "") and not re.search(rf"\$\{{?{x}\b", text)
    )
    return "\n\n".join((text.rstrip(), *(f"${part}" for part in lacking))) + "\n"


def stale_prompts(workspace: Workspace, skill: str = "") -> list[str]:
    """A line for each installed prompt that another version wrote; for the skill too, given its text."""
    return [
        f"{item.path} is out of date; {INSTALL_HINT}"
        for item in installations(workspace.repository.environ, skill)
        if item.status == "stale"
    ]


def draft_prompt(workspace: Workspace, name: str, source: bytes | None, *, force: bool) -> Path:
    """Starts an override in the working copy, from `source` or from the built-in prompt."""
    name, checkout = full_name(name), workspace.repository.checkout
    if checkout is None:
        raise GrindError("there is no working copy here to write the draft in")
    path = checkout / OVERRIDES / f"{name}.md"
    if path.exists() and not force:
        raise GrindError(f"{path} exists; replace it with --force")
    text = (_built_in(name) or _SKELETON) if source is None else text_of(source, "the prompt")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode(), mode=0o644)
    return path


def session_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.md"))


def full_name(name: str) -> str:
    """The prompt that a name means.

    A chat's prompt may go without its prefix, where no session's prompt has that name.
    """
    if not _NAME.fullmatch(name):
        raise UsageError(f"a prompt's name is lower-case letters, digits and hyphens, not {name!r}")
    return CHAT_PREFIX + name if CHAT_PREFIX + name in chat_names() and name not in session_names() else name


def _built_in(name: str) -> str | None:
    if name in chat_names():
        return built_in(f"chat/{name}")
    return built_in(name) if name in session_names() else None
