"""The templates, and how values are written in them. Every value is escaped."""

import math
import time
from pathlib import Path
from typing import get_args

import jinja2
from markupsafe import Markup

from git_grind import rendering
from git_grind.terminal import line
from git_grind.web.markdown import as_html, spelled_out
from gitstate.actions.envelope import timestamp
from gitstate.model.text import safe
from gitstate.model.values import Priority
from gitstate.model.workflow import STATES


def load_templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(states=(*STATES, "reverted", "gone"), priorities=get_args(Priority))
    templates.filters.update(
        count="{:,}".format,
        money=_money,
        span=_span,
        words=lambda name: str(name).replace("_", " "),
        line=line,
        markdown=as_html,
        timestamp=timestamp,
        local_time=_local_time,
    )
    for name in templates.list_templates():  # Compiled now, so that the first page does not wait for it.
        templates.get_template(name)
    return templates


def _as_text(value: object) -> object:
    """Colour codes in a check's output, and characters that reorder text, are dropped as in a terminal."""
    return value if isinstance(value, Markup) else "" if value is None else spelled_out(safe(value))


def _money(dollars: float | None) -> str:
    return "" if dollars is None else f"${dollars:,.{0 if dollars >= 1000 else 2}f}"


def _span(seconds: float) -> str:
    return rendering.span(seconds) if math.isfinite(seconds) else ""


def _local_time(seconds: float, form: str = "%b %e, %H:%M") -> str:
    return time.strftime(form, time.localtime(seconds)) if timestamp(int(seconds)) else ""
