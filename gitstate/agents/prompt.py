"""Session prompts, built from the files in `prompts/`."""

import re
from functools import cache
from pathlib import Path
from string import Template

FOLDER = Path(__file__).with_name("prompts")


@cache
def built_in(name: str) -> str:
    return (FOLDER / f"{name}.md").read_text(encoding="utf-8")


def fill(template: str, **parts: str) -> str:
    """Parts are put in once, so nothing inside them is expanded. One that is empty leaves no gap."""
    paragraphs = (Template(paragraph).safe_substitute(parts) for paragraph in template.strip().split("\n\n"))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def section(heading: str, text: str) -> str:
    return f"## {heading}\n\n{text.strip()}" if text.strip() else ""


def quoted(text: str) -> str:
    """The text in a fence that nothing inside it can close."""
    fence = "~" * max([4, *(len(run) + 1 for run in re.findall("~{4,}", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}" if text.strip() else ""
