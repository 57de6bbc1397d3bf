"""Transcript Markdown as HTML. Raw HTML, images and links that are not plain web links stay text."""

from functools import cache

from markdown_it import MarkdownIt
from markupsafe import Markup

# The parser is slow on very long input, which is a paste rather than prose anyway.
MAX_MARKDOWN_CHARACTERS = 100_000


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://", "mailto:"))


def _highlight(code: str, language: str, _attributes: str) -> str:
    from backtrail.core.pages.highlight import highlight

    return highlight(code, language)


@cache
def _parser(colours: bool) -> MarkdownIt:
    return (
        _Parser("commonmark", {"html": False, "breaks": True, "highlight": _highlight if colours else None})
        .enable(["table", "strikethrough"])
        .disable("image")
    )


def render_markdown(text: str, *, colours: bool = False) -> Markup:
    """With `colours`, the page needs code.css."""
    if len(text) > MAX_MARKDOWN_CHARACTERS:
        return Markup("<pre>{}</pre>").format(text)
    parser = _parser(colours)
    tokens = parser.parse(text)
    for block in tokens:
        if style := block.attrs.pop("style", None):  # the content security policy forbids inline styles
            block.attrs["class"] = str(style).replace("text-align:", "align-")
        for inline in block.children or ():
            if inline.type == "link_open":
                inline.attrs |= {"rel": "noopener noreferrer nofollow", "target": "_blank"}
    return Markup(parser.renderer.render(tokens, parser.options, {}))
