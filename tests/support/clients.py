"""The real agent CLIs, pinned, set up to talk only to a scripted model.

    client = CLIENTS["claude-code"]
    with ModelServer([client.shell_step("echo hi > a.txt"), {"text": "done"}]) as server:
        env = {**os.environ, **client.environment(server, home)}

Each is configured with a default model, so a session need not name one.
"""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.tools import from_conda, from_npm

KEY = "made-up-key"


@dataclass(frozen=True)
class Client:
    package: str
    configure: Callable
    shell_tool: str
    file_tools: tuple[str, str, str] | None
    """The tools that read and write a file, and their name for its path."""
    login: str
    """Under HOME, like `settings` and `skills`."""
    settings: str
    skills: str
    add_server: Callable
    """Given HOME, a command and a variable for it to get, adds an MCP server to the user's settings."""
    command_argument: str = "command"
    node: str = ""
    """The Node.js that it needs, if the machine's may be too old."""

    def folders(self):
        """Installs the CLI, and returns what to put on PATH."""
        return [from_npm(self.package), *([from_conda(self.node)] if self.node else [])]

    def environment(self, server, home):
        """Installs the CLI, writes its configuration under `home`, and returns the variables to add."""
        path = os.pathsep.join([*map(str, self.folders()), os.environ["PATH"]])
        return {"HOME": str(home), "PATH": path, **self.configure(server.url, home)}

    def shell_step(self, command):
        return {"tool": self.shell_tool, "args": {self.command_argument: command}}

    def read_step(self, path):
        if not self.file_tools:
            return self.shell_step(f"head -n 30 '{path}'")
        tool, _, argument = self.file_tools
        return {"tool": tool, "args": {argument: str(path)}}

    def write_step(self, path):
        if not self.file_tools:
            return self.shell_step(f"echo written > '{path}'")
        _, tool, argument = self.file_tools
        return {"tool": tool, "args": {argument: str(path), "content": "written\n"}}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def _claude_code(url, home):
    write(home / ".claude/settings.json", {})
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_MODEL": "sonnet",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def _codex(url, home):
    # Test repositories are in the temporary folder, which the sandbox would leave writable.
    config = f"""
        model = "scripted"
        model_provider = "scripted"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features.plugins = false
        features.apps = false
        sandbox_workspace_write.exclude_slash_tmp = true
        [model_providers.scripted]
        name = "scripted"
        base_url = "{url}/v1"
        wire_api = "responses"
        env_key = "SCRIPTED_API_KEY"
    """
    write(home / ".codex/config.toml", config)
    return {"SCRIPTED_API_KEY": KEY}


def _opencode(url, home):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {
            "model": {"cost": {"input": 3, "output": 15}, "limit": {"context": 200000, "output": 8000}}
        },
    }
    config = {"share": "disabled", "model": "scripted/model", "provider": {"scripted": provider}}
    write(home / ".config/opencode/opencode.json", config | {"enabled_providers": ["scripted"]})
    features = "AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"
    return {"npm_config_offline": "true", **{f"OPENCODE_DISABLE_{feature}": "1" for feature in features}}


def _pi(url, home):
    model = {"id": "model", "cost": {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 0}}
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": [model]}
    write(home / ".pi/agent/models.json", {"providers": {"scripted": provider}})
    write(home / ".pi/agent/settings.json", {"defaultProvider": "scripted", "defaultModel": "model"})
    return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}


def _gemini(url, home):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    write(home / ".gemini/settings.json", settings)
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, "GEMINI_MODEL": "gemini-2.5-pro"}


def _add(path, settings):
    write(path, (json.loads(path.read_text()) if path.exists() else {}) | settings)


def _server_in(settings):
    def add(home, argv, variable):
        server = {"command": argv[0], "args": argv[1:], "env": {variable: f"${{{variable}}}"}}
        _add(home / settings, {"mcpServers": {"sign": server}})

    return add


def _codex_server(home, argv, variable):
    with open(home / ".codex/config.toml", "a") as config:
        config.write(
            f"[mcp_servers.sign]\ncommand = {argv[0]!r}\nargs = {argv[1:]}\nenv_vars = {[variable]}\n"
        )


def _opencode_server(home, argv, variable):
    server = {"type": "local", "command": argv, "environment": {variable: f"{{env:{variable}}}"}}
    _add(home / ".config/opencode/opencode.json", {"mcp": {"sign": server}})


CLIENTS = {
    "claude-code": Client(
        "@anthropic-ai/claude-code@2.1.358",
        _claude_code,
        "Bash",
        ("Read", "Write", "file_path"),
        login=".claude/.credentials.json",
        settings=".claude/settings.json",
        skills=".claude/skills",
        add_server=_server_in(".claude.json"),
    ),
    "codex": Client(
        "@openai/codex@0.177.4",
        _codex,
        "exec_command",
        None,
        login=".codex/auth.json",
        settings=".codex/config.toml",
        skills=".codex/skills",
        add_server=_codex_server,
        command_argument="cmd",
    ),
    "opencode": Client(
        "opencode-ai@1.19.5",
        _opencode,
        "bash",
        ("read", "write", "filePath"),
        login=".local/share/opencode/auth.json",
        settings=".config/opencode/opencode.json",
        skills=".claude/skills",
        add_server=_opencode_server,
    ),
    "pi": Client(
        "@earendil-works/pi-coding-agent@1.12.0",
        _pi,
        "bash",
        ("read", "write", "path"),
        login=".pi/agent/auth.json",
        settings=".pi/agent/models.json",
        skills=".pi/agent/skills",
        add_server=_server_in(".pi/agent/mcp.json"),
        node="nodejs=22.22.3",
    ),
    "gemini": Client(
        "@google/gemini-cli@0.72.0",
        _gemini,
        "run_shell_command",
        ("read_file", "write_file", "file_path"),
        login=".gemini/oauth_creds.json",
        settings=".gemini/settings.json",
        skills=".gemini/skills",
        add_server=_server_in(".gemini/settings.json"),
    ),
}
