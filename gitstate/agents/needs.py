"""The parts from which an adapter says what its sessions need in the sandbox."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from gitstate.agents.accounts import user_folder
from gitstate.agents.backend import MODEL_KEYS, Request
from gitstate.sandbox.policy import Access

# People link these from one CLI's folder to another's, and OpenCode reads Claude Code's. They hold no login.
_INSTRUCTIONS = """
    .claude/CLAUDE.md .claude/skills .claude/commands .claude/agents .codex/AGENTS.md .codex/skills
    .gemini/GEMINI.md .gemini/skills .pi/agent/AGENTS.md .pi/agent/skills
"""
_CLI_FOLDERS = (".claude", ".codex", ".gemini", ".pi", ".local/share/opencode", ".local/share/devin")
_REFERENCE = re.compile(r"\$\{?([A-Za-z_]\w*)")


def together(*accesses: Access) -> Access:
    patterns = [f"(?:{access.variables.pattern})" for access in accesses if access.variables]
    return Access(
        writable=tuple(path for access in accesses for path in access.writable),
        readable=tuple(path for access in accesses for path in access.readable),
        read_only=tuple(path for access in accesses for path in access.read_only),
        variables=re.compile("|".join(patterns)) if patterns else None,
    )


def own_folder(folder: Path, settings: str = "") -> Access:
    """A folder that the CLI writes to, made if it is missing. `settings` names entries that must not change.

    A login is renewed by replacing its file, so the whole folder has to be writable. A copy would not do,
    since each renewal voids the token before it.
    """
    with suppress(OSError):  # The CLI will say what it lacks.
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return Access(writable=(folder,), read_only=tuple(folder / name for name in settings.split()))


def installation(env: Mapping[str, str], executable: str) -> Access:
    """The user's skills and instructions, and the program, which may be installed in a hidden folder."""
    home, program = user_folder(env, "HOME", ""), Path(os.path.realpath(executable))
    folders = (Path(os.path.realpath(home / name)) for name in _CLI_FOLDERS)
    packages = (
        folder / program.relative_to(folder).parts[0] for folder in folders if folder in program.parents
    )
    return Access(readable=(program, *packages, *(home / name for name in _INSTRUCTIONS.split())))


def variables(pattern: str, names: Iterable[str] = ()) -> Access:
    return Access(variables=re.compile("|".join((pattern, *map(re.escape, names)))))


def texts_in(settings: object, *keys: str) -> Iterator[str]:
    """Every text at any depth. With `keys`, only those that lie under one of them."""
    if isinstance(settings, str) and not keys:
        yield settings
    elif isinstance(settings, list):
        for item in settings:
            yield from texts_in(item, *keys)
    elif isinstance(settings, dict):
        for key, value in settings.items():
            yield from texts_in(value) if key in keys else texts_in(value, *keys)


def references(texts: Iterable[str]) -> list[str]:
    """The variables that these name, as $NAME or ${NAME}."""
    return [name for text in texts for name in _REFERENCE.findall(text)]


def text_of(file: Path) -> str:
    """A file's text, or nothing. It is for settings that may have comments, and so are not JSON."""
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""


def hand_over(request: Request, name: str, content: bytes) -> str:
    """Writes a file for the CLI beside the transcript, where the sandbox lets it read. Returns its path."""
    file = request.transcript.with_name(name)
    file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    file.touch(mode=0o600)
    file.write_bytes(content)
    return str(file)


def aws(env: Mapping[str, str]) -> Access:
    if env.get("AWS_BEARER_TOKEN_BEDROCK"):
        return variables("AWS_BEARER_TOKEN_BEDROCK")
    folder = user_folder(env, "HOME", "") / ".aws"
    files = _named(
        env,
        "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    )
    renewed = tuple(folder / name / "cache" for name in ("sso", "cli", "login"))
    return Access(writable=renewed, readable=(folder, *files), variables=re.compile("AWS_.*"))


def google_cloud(env: Mapping[str, str]) -> Access:
    """The default credentials of applications, and not gcloud's own logins."""
    folder = user_folder(env, "CLOUDSDK_CONFIG", ".config/gcloud")
    login = _named(env, "GOOGLE_APPLICATION_CREDENTIALS") or [folder / "application_default_credentials.json"]
    return Access(
        readable=(*login, folder / "active_config", folder / "configurations"),
        variables=re.compile("GOOGLE_(APPLICATION_CREDENTIALS|(CLOUD_)?API_KEY)|CLOUDSDK_AUTH_ACCESS_TOKEN"),
    )


def azure(env: Mapping[str, str]) -> Access:
    return Access(
        writable=(user_folder(env, "AZURE_CONFIG_DIR", ".azure"),),
        readable=tuple(_named(env, "AZURE_FEDERATED_TOKEN_FILE")),
        variables=re.compile("AZURE_(CLIENT_.*|FEDERATED_TOKEN_FILE|TOKEN_CREDENTIALS)"),
    )


def any_provider(env: Mapping[str, str], provider: str) -> Access:
    """What a CLI of many providers needs: the usual model keys, and whatever the chosen one takes besides."""
    keys = variables(MODEL_KEYS, [f"{provider.upper().replace('-', '_')}_API_KEY"])
    match provider.partition("-")[0]:
        case "amazon":
            return together(keys, aws(env))
        case "google" if "vertex" in provider:
            return together(keys, google_cloud(env))
        case "huggingface":
            return together(keys, variables("HF_TOKEN"))
        case "github":
            return together(keys, variables("COPILOT_GITHUB_TOKEN"))
    return keys


def _named(env: Mapping[str, str], *names: str) -> list[Path]:
    return [Path(env[name]) for name in names if env.get(name)]
