"""The variables of taskgrind and tao that no setting reads. Each is refused or warned of, never ignored."""

from collections.abc import Collection, Mapping

from gitstate.errors import UsageError

_PREFIXES = "TG_", "DVB_", "TAO_"
_SET_BY_US = "TG_INSTANCE_ID", "TAO_BATCH_"
INSTEAD = {
    "TAO_DATA_HOME": "Tasks are kept in the repository, and XDG_STATE_HOME moves the worktrees and logs",
    "TAO_UPDATE": "git grind never updates itself; use the tool that installed it, such as pipx",
    "TG_GRIND_CMD": "Use TG_AGENT_COMMAND",
    "TG_DEFAULT_BRANCH": "Use TG_TARGET",
    "TG_STALL_EXIT": "Use TG_EARLY_EXIT_ON_STALL or TG_MAX_ZERO_SHIP",
    "TG_NO_PUSH": "Use TG_LAND=local, which is the default and pushes nothing",
    "TG_ROTATE_BACKENDS": "Use TG_FALLBACK",
    "TG_TRUSTED_REPO": "Use TG_LAND to say whether work is pushed",
}
"""What takes the place of each. taskgrind's are also refused with its older prefix, `DVB_`."""
_TRUE_HERE = {("TAO_UPDATE", "off")}


def refuse_dropped(environ: Mapping[str, str]) -> None:
    for name, value in environ.items():
        if value and (instead := _instead(name)) and (name, value) not in _TRUE_HERE:
            raise UsageError(f"{name} is not a setting here. {instead}. To go on: unset {name}")


def unknown(environ: Mapping[str, str], known: Collection[str]) -> list[str]:
    """Warnings only, since other programs use these prefixes too."""
    return [
        f"{name} is not a setting; see: git grind config"
        for name in sorted(environ)
        if name.startswith(_PREFIXES) and not (name in known or name.startswith(_SET_BY_US) or _instead(name))
    ]


def _instead(name: str) -> str:
    return INSTEAD.get(f"TG_{name.removeprefix('DVB_')}" if name.startswith("DVB_") else name, "")
