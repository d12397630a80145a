"""Who pays, as the real CLIs and their files tell it. Every key and login here is made up."""

import json
import os

import pytest

from gitstate.agents.probe import Probe
from gitstate.agents.session import CLIS, find_backend
from tests.support.clients import CLIENTS, KEY
from tests.support.model_server import ModelServer

CLAUDE_LOGIN = {
    ".claude/.credentials.json": {
        "claudeAiOauth": {
            "accessToken": KEY,
            "refreshToken": KEY,
            "expiresAt": 4102444800000,
            "scopes": ["user:inference", "user:profile"],
            "subscriptionType": "max",
        }
    }
}
TOKENS = {"id_token": "e30.e30.x", "access_token": "e30.e30.x", "refresh_token": KEY, "account_id": "x"}
CODEX_CONFIG = "check_for_update_on_startup = false\nanalytics.enabled = false\n"
CODEX_LOGIN = {".codex/auth.json": {"auth_mode": "chatgpt", "tokens": TOKENS}}
OAUTH = {"type": "oauth", "access": KEY, "refresh": KEY, "expires": 4102444800000}
GOOGLE_LOGIN = {"security": {"auth": {"selectedType": "oauth-personal"}}}
IN_SETTINGS = {"env": {"ANTHROPIC_API_KEY": KEY}}

# In order, each on top of the files before it: files, variables, whether it is a subscription, its words.
CASES = {
    "claude-code": [
        ({}, {}, False, "taken to be billed"),
        ({}, {"CLAUDE_CODE_OAUTH_TOKEN": KEY}, True, "CLAUDE_CODE_OAUTH_TOKEN"),
        (CLAUDE_LOGIN, {}, True, "subscription"),
        ({}, {"ANTHROPIC_API_KEY": KEY}, False, "ANTHROPIC_API_KEY"),
        ({}, {"ANTHROPIC_AUTH_TOKEN": KEY}, False, "ANTHROPIC_AUTH_TOKEN"),
        ({}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, False, "BEDROCK"),
        ({".claude/settings.json": {"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}}, {}, False, "VERTEX"),
        ({".claude/settings.json": IN_SETTINGS}, {}, False, "ANTHROPIC_API_KEY"),
        ({".claude/settings.json": {"apiKeyHelper": f"echo {KEY}"}}, {}, False, "apiKeyHelper"),
        ({".claude/settings.json": {}, "project/.claude/settings.json": IN_SETTINGS}, {}, False, "API_KEY"),
    ],
    "codex": [
        ({".codex/config.toml": CODEX_CONFIG}, {}, False, "taken to be billed"),
        ({".codex/auth.json": {"OPENAI_API_KEY": KEY}}, {}, False, "has stored"),
        (CODEX_LOGIN, {}, True, "ChatGPT"),
        ({}, {"CODEX_API_KEY": KEY}, False, "CODEX_API_KEY"),
        ({".codex/config.toml": 'model_provider = "other"'}, {}, False, "provider other"),
    ],
    "gemini": [
        ({}, {"GEMINI_API_KEY": KEY}, False, "GEMINI_API_KEY"),
        ({".gemini/settings.json": GOOGLE_LOGIN}, {"GEMINI_API_KEY": KEY}, True, "Google login"),
        ({".gemini/settings.json": "{ not JSON"}, {}, False, "taken to be billed"),
        ({"project/.gemini/settings.json": GOOGLE_LOGIN}, {"GEMINI_API_KEY": KEY}, False, "GEMINI_API_KEY"),
    ],
    "opencode": [
        (
            {".local/share/opencode/auth.json": {"openai": OAUTH}},
            {"OPENAI_API_KEY": KEY},
            False,
            "OPENAI_API",
        ),
        ({".config/opencode/opencode.json": {"model": "openai/any"}}, {}, True, "openai"),
        ({".local/share/opencode/auth.json": {"openai": {"type": "api", "key": KEY}}}, {}, False, "billed"),
    ],
    "pi": [
        ({".pi/agent/auth.json": {"openai-codex": OAUTH, "anthropic": OAUTH}}, {}, False, "billed"),
        ({".pi/agent/settings.json": {"defaultProvider": "openai-codex"}}, {}, True, "openai-codex"),
        ({".pi/agent/settings.json": {"defaultProvider": "anthropic"}}, {}, False, "billed"),
        ({"project/.pi/settings.json": {"defaultProvider": "openai-codex"}}, {}, False, "billed"),
    ],
}


@pytest.mark.parametrize("name", CASES)
def test_only_a_known_subscription_is_not_billed_by_the_token(name, home, tmp_path):
    with ModelServer([]) as server:
        base, backend = dict(os.environ), CLIS[name](name)
        if name in ("claude-code", "codex"):  # The others have no command to ask.
            base |= CLIENTS[name].environment(server, home)
            base.pop("ANTHROPIC_API_KEY", None)
            backend = find_backend(name, "", base["PATH"])
        for files, variables, is_subscription, words in CASES[name]:
            for path, content in files.items():
                (home / path).parent.mkdir(parents=True, exist_ok=True)
                (home / path).write_text(content if isinstance(content, str) else json.dumps(content))

            account = backend.account(Probe(base | variables, tmp_path), home / "project", "")

            assert account.is_subscription == is_subscription, (files, variables, account)
            assert words in account.description
            assert KEY not in account.description
        assert not server.requests
