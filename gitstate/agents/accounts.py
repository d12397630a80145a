"""Finding out who pays for a CLI's sessions. What cannot be told counts as billed by the token."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import msgspec

from gitstate.agents.backend import Account
from gitstate.agents.events import text

_PROVIDER_KEYS = "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"
# Anthropic is absent because it bills by the token when another program uses its login.
_SUBSCRIPTIONS = "openai", "openai-codex", "github-copilot"
# Comments and trailing commas. Strings match first, and are put back.
_NOT_JSON = re.compile(rb'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)


def first_set(env: Mapping[str, object], *names: str) -> str:
    return next((name for name in names if env.get(name)), "")


def key_overriding_login(name: str) -> Account:
    return Account(f"{name}, billed by the token; it overrides any subscription")


def unknown_login(cli: str) -> Account:
    return Account(f"{cli}'s own login, taken to be billed by the token")


def account_by_provider(env: Mapping[str, str], cli: str, provider: str, logins: object) -> Account:
    """Who pays, for a CLI that serves many providers and keeps a login under each one's name."""
    if provider in _SUBSCRIPTIONS and text(logins, provider, "type") == "oauth":
        return Account(f"{cli}'s subscription login for {provider}", is_subscription=True)
    if keys := " or ".join(name for name in _PROVIDER_KEYS if env.get(name)):
        return Account(f"{cli}'s login for the model's provider, or {keys}, billed by the token")
    return unknown_login(cli)


def user_folder(env: Mapping[str, str], variable: str, under_home: str) -> Path:
    """The folder that a variable names, or else the usual one."""
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), under_home))


def read_settings(path: Path, decode: Callable[[bytes], object] = msgspec.json.decode) -> object:
    """What a CLI's file holds, or None if it is absent or cannot be read."""
    try:
        return decode(path.read_bytes())
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def without_comments(settings: bytes) -> bytes:
    """Settings as plain JSON."""
    return _NOT_JSON.sub(rb"\1", settings)


def first_setting(files: Iterable[Path], *keys: str) -> str:
    """A setting's value, from the first of these JSON files that has it."""
    return next(filter(None, (text(read_settings(file), *keys) for file in files)), "")
