"""Transcript Markdown as HTML. Raw HTML, images and links that are not plain web links stay text."""

from collections.abc import Callable, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from backtrail.base.regexes import regex

# The parser is slow on very long input, which is a paste rather than prose anyway.
MAX_MARKDOWN_CHARACTERS = 100_000

_TASK = regex(r"\[([ xX])\] +")
_TASK_IN_A_LINE = regex(r"(?<!\S)[-*] \[([ xX])\](?= )")
_HEADING_IN_A_LINE = regex(r"^#{1,6} |(?<= )#{2,6} ")
_BEGINS_IN_CODE = regex(r"[^`]*[^`\s(\[*\"/]`(?:[\s,.:;)*]|$)")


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


@cache
def _emphasis_parser() -> MarkdownIt:
    return MarkdownIt("zero").enable(["emphasis", "backticks", "strikethrough"])


def render_markdown(
    text: str, *, colours: bool = False, decorate: Callable[[str], Markup] | None = None
) -> Markup:
    """With `colours`, the page needs code.css. `decorate` makes the HTML for each run of plain words."""
    if len(text) > MAX_MARKDOWN_CHARACTERS:
        return Markup("<pre>{}</pre>").format(text)
    parser = _parser(colours)
    tokens = parser.parse(text)
    for block in tokens:
        if style := block.attrs.pop("style", None):  # the content security policy forbids inline styles
            block.attrs["class"] = str(style).replace("text-align:", "align-")
    _add_checkboxes(tokens)
    for inline in (inline for block in tokens for inline in block.children or ()):
        if inline.type == "link_open":
            inline.attrs |= {"rel": "noopener noreferrer nofollow", "target": "_blank"}
        elif inline.type == "text" and decorate:
            inline.type, inline.content = "html_inline", str(decorate(inline.content))
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def render_snippet(text: str) -> Markup:
    """A piece of Markdown whose lines were joined into one."""
    text = _TASK_IN_A_LINE.sub(lambda task: "☐" if task[1] == " " else "☑", _HEADING_IN_A_LINE.sub("", text))
    return Markup(_emphasis_parser().renderInline(_with_whole_code_spans(text)))


def _with_whole_code_spans(text: str) -> str:
    """A snippet may begin or end inside one, which would turn the prose between the others into code."""
    if "``" in text:
        return text
    if _BEGINS_IN_CODE.match(text):
        text = f"`{text}"
    return f"{text}`" if text.count("`") % 2 and not text.endswith("`") else text


def _add_checkboxes(tokens: Sequence[Token]) -> None:
    for item, paragraph in zip(tokens, tokens[2:], strict=False):
        if item.type == "list_item_open" and paragraph.children and _TASK.match(paragraph.content):
            first = paragraph.children[0]
            if task := _TASK.match(first.content):
                state = 'aria-label="open"' if task[1] == " " else 'aria-label="done" checked'
                box = Token("html_inline", "", 0, content=f'<input type="checkbox" {state} disabled>')
                item.attrs["class"], first.content = "task", first.content[task.end() :]
                paragraph.children.insert(0, box)
