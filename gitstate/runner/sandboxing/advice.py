"""Reading, from a failed command's output, the setting that would let it work in the sandbox."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from gitstate.runner.sandboxing.needs import DOCKER, Need
from gitstate.runner.sandboxing.places import Places
from gitstate.sandbox.policy import is_within
from gitstate.settings import SETTINGS, Settings
from gitstate.toolchains.user_folders import UserFolders

_REFUSAL = re.compile(
    r"(?i)read-only file ?system|permission denied|operation not permitted"
    r"|\bE(ROFS|ACCES|PERM)\b|n[o']t writable"
)
_PATH = re.compile(r"""['"`‘](/[^'"`’\n]+)['"`’]|(?<![\w.:/~-])(/[^\s'"`:,;()]+)""")  # noqa: RUF001
_NO_DOCKER = re.compile(r"(?i)docker\.sock|docker (daemon|environment|host)|container runtime|DOCKER_HOST")
_NO_LOGIN = re.compile(
    r"(?i)\bE?40[13]\b.*(unauthori[sz]ed|forbidden)|\bE40[13]\b|ENEEDAUTH|proxy authentication required"
)
_MOST_SETTINGS = 4


def advise(
    output: str, places: Places, hidden: Sequence[Path], needs: Sequence[Need], user: UserFolders
) -> str:
    """The settings that could let a failed command work in the sandbox.

    `hidden` has the files with registry tokens, and `needs` the withheld things that the output names.
    """
    grants = [need.grant for need in needs]
    refused = (_grant(path, places, hidden, user) for path in _refused_paths(output))
    grants += islice(dict.fromkeys(filter(None, refused)), _MOST_SETTINGS)
    if _NO_LOGIN.search(output):
        grants += [_adding("allowRead", path) for path in hidden]
    if not grants:
        return (
            "If it works in your own shell, the sandbox may be why. "
            "Widen that with --allow-write PATH, --allow-read PATH or --allow-env NAME, or use --sandbox off."
        )
    return f"The sandbox may be why. To allow what the output names: {' && '.join(dict.fromkeys(grants))}"


def with_overrides(text: str, settings: Settings) -> str:
    """The advice, with a line for each flag or variable that would override it.

    A `git config` command in the text does nothing while a flag or variable gives the same setting.
    """
    sources = (settings.lookup(setting)[1] for setting in SETTINGS.values() if f" {setting.key} " in text)
    overriding = (source for source in sources if source.startswith(("--", "TG_", "DVB_")))
    return "\n".join((text, *(f"{source} overrides git config, so add it there." for source in overriding)))


def names(output: str, withheld: str) -> bool:
    """Whether the output speaks of Docker, or of a variable."""
    return bool(
        _NO_DOCKER.search(output) if withheld == DOCKER else re.search(rf"\b{re.escape(withheld)}\b", output)
    )


def _refused_paths(output: str) -> Iterator[Path]:
    """The last path on a line that tells of a refusal. Cargo and uv name it a few lines above."""
    lines = output.splitlines()
    for number, line in enumerate(lines):
        if _REFUSAL.search(line):
            nearby = [line, *reversed(lines[max(number - 3, 0) : number])] if "os error" in line else [line]
            if found := next(filter(None, map(_PATH.findall, nearby)), None):
                name = "".join(found[-1])
                if name.isprintable():
                    yield Path(os.path.realpath(name))


def _grant(path: Path, places: Places, hidden: Sequence[Path], user: UserFolders) -> str:
    """Nothing for a path that is open already, or whose grant would undo the sandbox."""
    if is_within(path, (*places.state, *places.writable, *places.docker.sockets)):
        return ""
    secrets = (
        *hidden,
        *places.stores,
        *(x for top in places.checkouts for x in places.credential_files(top)),
    )
    if is_within(path, secrets) and not is_within(path, places.allowed):
        return _adding("allowRead", path) if os.path.exists(path) else ""
    if is_within(path, (*places.checkouts, places.git_dir)):
        return ""
    shared = (user.config, user.data, user.state, user.cache, user.native_cache, user.home)
    for folder in (Path(os.path.realpath(folder)) for folder in shared):
        if folder in path.parents:  # A tool needs its whole folder, and no other tool's.
            own = folder / path.relative_to(folder).parts[0]
            path = path if any(is_within(other, [own]) for other in (*shared, *places.protected)) else own
            break
    is_too_wide = any(is_within(other, [path]) for other in (*shared, *places.protected))
    is_unrelated = os.path.isfile(path) and not os.access(path, os.W_OK)
    return "" if is_too_wide or is_unrelated else _adding("allowWrite", path)


def _adding(key: str, path: Path) -> str:
    return f"git config --add grind.{key} {shlex.quote(str(path))}"
