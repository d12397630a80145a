"""Reading manifests. What is malformed reads as empty: the project's own tools report it better."""

import json
import tomllib
from collections.abc import Callable
from typing import Any

from gitstate.agents.events import field
from gitstate.toolchains.project import Project

Table = dict[str, Any]


def read_text(project: Project, path: str) -> str:
    return (project.read(path) or b"").decode("utf-8-sig", "replace")


def read_json(project: Project, path: str) -> Table:
    return _parsed(json.loads, read_text(project, path))


def read_toml(project: Project, path: str) -> Table:
    return _parsed(tomllib.loads, read_text(project, path))


def table(value: object, *keys: str) -> Table:
    found = field(value, *keys)
    return found if isinstance(found, dict) else {}


def array(value: object, *keys: str) -> list[Any]:
    found = field(value, *keys)
    return found if isinstance(found, list) else []


def strings(value: object, *keys: str) -> list[str]:
    return [item for item in array(value, *keys) if isinstance(item, str)]


def _parsed(parse: Callable[[str], object], text: str) -> Table:
    try:
        return table(parse(text)) if text else {}
    except (ValueError, RecursionError):
        return {}
