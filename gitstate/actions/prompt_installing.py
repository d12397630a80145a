"""Puts the chat prompts where each installed coding agent finds them. As skills, which all of them read."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from gitstate.agents.prompt import FOLDER, built_in
from gitstate.errors import GrindError
from gitstate.files import read_if_present, write_atomically

CHAT_PREFIX = "grind-"
INSTALL_HINT = "run: git grind install-prompts"
_SKILL_NAME = "git-grind"
_MARK = re.compile(rb"\n<!-- Written by git grind install-prompts: (\w+) -->\n\Z")


class Installation(NamedTuple):
    """One prompt's file in a folder that agents read, and whether it is up to date."""

    name: str
    agents: list[str]
    path: Path
    text: str
    status: Literal["missing", "current", "stale", "own", "installed"]
    """`own` is a file that the user wrote or edited."""
    backup: Path | None = None


def chat_names() -> list[str]:
    return sorted(path.stem for path in (FOLDER / "chat").glob("*.md"))


def installations(environ: Mapping[str, str], skill: str) -> list[Installation]:
    texts = {name: _as_skill(name) for name in chat_names()} | ({_SKILL_NAME: skill} if skill else {})
    return [
        Installation(name, agents, path, text, _status(path, text))
        for folder, agents in _skill_folders(environ).items()
        for name, text in texts.items()
        for path in [folder / name / "SKILL.md"]
    ]


def install_prompts(
    environ: Mapping[str, str], skill: str, *, check: bool, force: bool
) -> list[Installation]:
    found = installations(environ, skill)
    if not found:
        raise GrindError("no coding agent is on PATH; for any other chat, paste from: git grind prompt NAME")
    due = () if check else ("missing", "stale", "own") if force else ("missing", "stale")
    return [_install(item) if item.status in due else item for item in found]


def _install(item: Installation) -> Installation:
    path, data, backup = item.path, item.text.encode(), None
    if item.status == "own":
        backup = path.with_name(f"{path.name}.{_digest(read_if_present(path) or b'')}.bak")
        path.rename(backup)
    mark = f"\n<!-- Written by git grind install-prompts: {_digest(data)} -->\n"
    write_atomically(path.resolve(), data + mark.encode(), mode=0o644)
    return item._replace(status="installed", backup=backup)


def _status(path: Path, text: str) -> Literal["missing", "current", "stale", "own"]:
    if not os.path.lexists(path):
        return "missing"
    data = read_if_present(path) or b""
    mark = _MARK.search(data)
    written = data[: mark.start()] if mark else data
    if written == text.encode():
        return "current"
    return "stale" if mark and mark[1].decode() == _digest(written) else "own"


def _as_skill(name: str) -> str:
    """One copy serves every repository, so it has to send the agent to an override itself."""
    text = built_in(f"chat/{name}")
    purpose = text.partition("\n")[0]
    return (
        f'---\nname: {name}\ndescription: "{purpose}"\n---\n\n'
        f"If this repository has a file `.grind/prompts/{name}.md`, run `git grind prompt {name}` "
        f"and follow what that prints instead of the rest.\n\n{text}"
    )


def _skill_folders(environ: Mapping[str, str]) -> dict[Path, list[str]]:
    from gitstate.agents.session import CLIS  # Every backend comes with it.

    home = Path(environ.get("HOME") or Path.home())
    own_folders = {
        "claude": Path(environ.get("CLAUDE_CONFIG_DIR") or home / ".claude") / "skills",
        "devin": home / ".config/devin/skills",
    }
    folders: dict[Path, list[str]] = {}
    for name, cli in CLIS.items():
        if shutil.which(cli.program, path=environ.get("PATH", "")):
            folders.setdefault(own_folders.get(cli.program, home / ".agents/skills"), []).append(name)
    return folders


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
