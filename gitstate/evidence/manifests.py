"""Cutting makefiles and settings into named parts, which can be put together again byte for byte."""

import json
import re
from collections.abc import Sequence
from typing import Any

_MAKE_PART = re.compile(r"(?:export +|override +)?@?([^\s:=#][^:=#\n]*?)\s*(?:[:?+!]*=|:)")
_SECTION = re.compile(r"\[+([^\]\n]+)\]+\s*(#.*)?$")


def make_parts(text: str) -> list[tuple[str, str]]:
    """Each rule by its targets, and each assignment by its variable."""
    parts: list[tuple[str, str]] = []
    for line in re.findall(r"(?:\\\r?\n|[^\n])*\n", f"{text}\n"):
        if parts and parts[-1][0] and (line[0] in "\t \n#"):
            parts[-1] = parts[-1][0], parts[-1][1] + line
        else:
            parts.append((found[1] if (found := _MAKE_PART.match(line)) else "", line))
    return parts


def config_sections(text: str) -> list[tuple[str, str]]:
    parts = [("", "")]
    for line in text.splitlines(keepends=True):
        if header := _SECTION.match(line):
            parts.append((header[1], ""))
        parts[-1] = parts[-1][0], parts[-1][1] + line
    return parts


def joined(parts: Sequence[tuple[str, str]]) -> dict[str, str]:
    """All the text under each name."""
    texts: dict[str, str] = {}
    for name, text in parts:
        texts[name] = texts.get(name, "") + text
    return texts


def json_object(text: str | None) -> dict[str, Any]:
    try:
        value = json.loads(text or "")
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def package_scripts(package: dict[str, Any]) -> dict[str, str]:
    scripts = package.get("scripts")
    return {name: str(body) for name, body in scripts.items()} if isinstance(scripts, dict) else {}
