"""Markdown from tasks and agents, as HTML that can run nothing and load nothing."""

import re
from collections import Counter
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

_WORD = re.compile(r"[^\W\d_]+")
# A model reads these, and a browser draws nothing for them or lets them reorder the text.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e01ef]"
)


class _Renderer(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


_renderer = _Renderer("js-default", {"breaks": True}).disable(["image", "reference"])


def spelled_out(text: str) -> str:
    """The text with an escape such as \\x1b for each character that a reader would not see."""
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)


def as_html(text: str) -> Markup:
    """Whoever approves a text must see all that an agent will read in it.

    So one with words that Markdown would hide, as in a link's title or a table's spare cell, is left plain.
    """
    text = spelled_out(text)
    tokens = _renderer.parse(text)
    leaves = [x for block in tokens for x in block.children or (block,)]
    shown = " ".join(part for token in leaves for part in _shown_of(token))
    if Counter(_WORD.findall(text)) - Counter(_WORD.findall(shown)):
        return Markup('<div class="text">{}</div>').format(text)
    for token in leaves:
        token.attrs.pop("style", None)  # A table's alignment, which the content policy would refuse.
        if token.type == "link_open":
            token.attrs |= {"rel": "noopener noreferrer", "target": "_blank"}
        elif token.type in ("heading_open", "heading_close"):
            token.tag = "h4"  # Below the page's own.
    return Markup(_renderer.renderer.render(tokens, _renderer.options, {}))


def _shown_of(token: Token) -> Iterator[str]:
    """The browser shows where a link leads, and a code block's language is a single word."""
    yield token.content
    yield str(token.attrs.get("href", ""))
    if token.type == "fence":
        yield from _WORD.findall(token.info)[:1]
