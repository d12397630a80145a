"""Markdown from tasks and agents, as HTML that can run nothing and load nothing."""

from markdown_it import MarkdownIt
from markupsafe import Markup

from gitstate.model.text import safe


class _Renderer(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


# A link reference would be text that an agent reads and the person who approves it never sees.
_renderer = _Renderer("js-default", {"breaks": True}).disable(["image", "reference"])


def as_html(text: str) -> Markup:
    tokens = _renderer.parse(safe(text))
    for token in (x for block in tokens for x in (block, *(block.children or ()))):
        token.attrs.pop("style", None)  # A table's alignment, which the content policy would refuse.
        if token.type == "link_open":
            token.attrs |= {"rel": "noopener noreferrer", "target": "_blank"}
        elif token.type in ("heading_open", "heading_close"):
            token.tag = "h4"  # Below the page's own.
    return Markup(_renderer.renderer.render(tokens, _renderer.options, {}))
