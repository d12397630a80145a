"""Words for who pays, by the variables that are set. They name a variable, never its value."""

from collections.abc import Mapping

_PROVIDER_KEYS = "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"


def first_set(env: Mapping[str, str], *names: str) -> str:
    return next((name for name in names if env.get(name)), "")


def key_overriding_login(env: Mapping[str, str], *names: str) -> str:
    key = first_set(env, *names)
    return key and f"{key}, billed by the token; it overrides any subscription"


def account_by_provider(env: Mapping[str, str], cli: str) -> str:
    """For a CLI that serves many providers, where the model decides."""
    keys = " or ".join(name for name in _PROVIDER_KEYS if env.get(name))
    return f"{cli}'s login for the model's provider" + (keys and f", or {keys}, billed by the token")
