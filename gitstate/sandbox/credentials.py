"""The well-known places and variables that hold credentials, which confined processes do not get."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from gitstate.model.redaction import SECRET_NAME

_IN_HOME = """
    .ssh .gnupg .password-store .netrc .git-credentials .git-credential-cache .pgpass .my.cnf .pypirc
    .aws .azure .kube .docker .oci .boto .s3cfg .vault-token .terraform.d/credentials.tfrc.json .pulumi
    .fly .wrangler .1password .gem/credentials
    .bash_history .zsh_history .mozilla .thunderbird .pki .var/app snap/firefox snap/chromium
    .claude .claude.json .codex .gemini .pi .qwen .copilot .cursor .continue .aider.conf.yml
    Library/Cookies Library/Safari Library/Containers/com.apple.Safari
"""
_IN_CONFIG = """
    gh hub glab-cli tea git/credentials gcloud doctl op rclone sops configstore netlify heroku
    google-chrome chromium BraveSoftware microsoft-edge vivaldi opera mozilla
    github-copilot devin goose containers/auth.json
"""
_IN_DATA = "keyrings kwalletd python_keyring opencode devin com.vercel.cli"
_IN_CACHE = "git/credential huggingface/token huggingface/stored_tokens"
_IN_APPLICATION_SUPPORT = ("Google/Chrome", "Chromium", "Firefox", "BraveSoftware", "Microsoft Edge")
# Whoever reaches a container engine's socket, or the system's message bus, can act outside the sandbox.
_ON_THE_SYSTEM = """
    /run/podman /run/containerd /run/dbus /run/secrets /var/run/secrets /run/credentials
"""
_NAMED_BY = """
    SSH_AUTH_SOCK GNUPGHOME XDG_RUNTIME_DIR GH_CONFIG_DIR CLOUDSDK_CONFIG DOCKER_CONFIG AZURE_CONFIG_DIR
    KUBECONFIG NETRC PGPASSFILE AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE
    GOOGLE_APPLICATION_CREDENTIALS CLAUDE_CONFIG_DIR CODEX_HOME PI_CODING_AGENT_DIR
"""
_GUARDED = re.compile(
    r"SSH_(AUTH_SOCK|AGENT_PID|ASKPASS)|GPG_AGENT_INFO|(VSCODE_)?GIT_(ASKPASS.*|IPC_HANDLE)|DBUS_.*|TMUX.*"
    r"|(DOCKER|CONTAINER)_HOST|(WAYLAND_)?DISPLAY|XAUTHORITY|XDG_RUNTIME_DIR|OP_SESSION_.*|BW_SESSION"
    r"|(TG|DVB)_(NOTIFY_(COMMAND|URL)|BOARD_URL)"
)
_AUTHORIZATION = re.compile(
    r".*_(AUTH|AUTHTOKEN|AUTH_IDENT|_auth|_authToken|_authtoken|JWT)|NuGetPackageSourceCredentials_.*"
    r"|BUNDLE_(?!(BUILD|LOCAL|MIRROR|GEM|PATH)__)\w+__\w+|ORG_GRADLE_PROJECT_.*(Token|Secret|Key|Passphrase)"
)
_ADDRESS = re.compile(r"""://(?:(?P<login>[^\s/"']*)@)?(?P<hosts>[^\s/?;"']*)(?P<rest>[^\s"']*)""")
_PASSWORD_PARAMETER = re.compile(r"(?i)[?&;](password|pwd)=[^&;]")
_LOOPBACK = re.compile(r"(?i)|([\w.-]+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]|%2F.*")
_PROXY = re.compile(r"(?i)(\w+_)?(https?|all|ftp|socks|grpc|npm_config)_proxy")
MODEL_ADDRESS = re.compile(
    r"(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|AZURE|AWS|OLLAMA|OPENROUTER|LITELLM|LLM)_"
    r"\w*(BASE_URL|API_BASE|API_URL|ENDPOINT|HOST)\w*"
)
"""The variables that say where a model is. Without one, a CLI would send its prompts somewhere else."""


def stores(environ: Mapping[str, str]) -> list[Path]:
    """The files, folders and sockets to hide, whether or not they exist."""
    home = Path(environ.get("HOME") or Path.home())

    def under(variable: str, default: str, names: str) -> list[Path]:
        folders = dict.fromkeys((home / default, Path(environ.get(variable) or home / default)))
        return [folder / name for folder in folders for name in names.split()]

    named = (name for variable in _NAMED_BY.split() for name in environ.get(variable, "").split(os.pathsep))
    return [
        *(home / name for name in _IN_HOME.split()),
        *under("XDG_CONFIG_HOME", ".config", _IN_CONFIG),
        *under("XDG_DATA_HOME", ".local/share", _IN_DATA),
        *under("XDG_CACHE_HOME", ".cache", _IN_CACHE),
        *(home / "Library/Application Support" / name for name in _IN_APPLICATION_SUPPORT),
        *map(Path, (*_ON_THE_SYSTEM.split(), f"/run/user/{os.getuid()}")),
        *(Path(name) for name in named if os.path.isabs(name) and not home.is_relative_to(name)),
    ]


def is_credential(variable: str) -> bool:
    """Whether it is named like one."""
    return bool(SECRET_NAME.search(variable) or _AUTHORIZATION.fullmatch(variable))


def has_remote_login(variable: str, value: str) -> bool:
    """Whether its value has a URL with the password for another machine.

    A proxy's does not count, since no process reaches the network without it.
    """
    return not _PROXY.fullmatch(variable) and any(
        (address["login"] or "").partition(":")[2] or _PASSWORD_PARAMETER.search(address["rest"])
        for address in _ADDRESS.finditer(value)
        if not all(map(_is_this_machine, address["hosts"].split(",")))
    )


def _is_this_machine(host_and_port: str) -> bool:
    host = re.sub(r":\d*$", "", host_and_port)
    return bool(_LOOPBACK.fullmatch(host)) or host.lower() == os.uname().nodename.lower()


def is_guarded(variable: str) -> bool:
    """Whether it is named like a credential, or leads to an agent or daemon that has the user's rights."""
    return is_credential(variable) or bool(_GUARDED.fullmatch(variable))
