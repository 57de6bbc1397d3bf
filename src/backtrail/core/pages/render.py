"""The Jinja environment. Everything is escaped unless a filter here made it safe."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from backtrail.base import clock
from backtrail.base.paths import recorded_path, shorten_home
from backtrail.base.regexes import regex
from backtrail.base.text import amounts
from backtrail.base.text.prose import clip, count
from backtrail.core.pages.diffs import by_file, render_diff
from backtrail.core.pages.links import session_url, url
from backtrail.core.sessions.changes import NOT_KEPT, NOT_RECORDED, relative_path

STATIC = Path(__file__).with_name("static")

_CODE_SPAN = regex(r"`([^`\n]+)`")


def render_file(template: str, *, home: Path | None = None, **values: Any) -> str:
    """A page that extends `file.html`: it carries its own style and script, and can fetch nothing."""
    return environment().get_template(template).render(home=home, **values)


@cache
def environment() -> Environment:
    made = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters |= {
        "age": clock.age,
        "elapsed": clock.elapsed,
        "clip": clip,
        "counted": count,
        "code_spans": _code_spans,
        "markdown": _markdown,
        "diff": render_diff,
        "by_file": by_file,
        "inside": relative_path,
        "compact": amounts.compact,
        "dollars": amounts.dollars,
        "tokens": amounts.tokens,
        "usage_words": amounts.usage_words,
        "short_path": _short_path,
        "in_session": _in_session,
        "basename": lambda path: recorded_path(path).name,
        "csp_hash": lambda text: Markup(f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"),
    }
    # The web app sets `in_app`, which turns names into links and adds the buttons that need a server.
    made.globals |= {"asset": _asset, "in_app": False, "url": url, "session_url": session_url}
    made.globals |= {"NOT_KEPT": NOT_KEPT, "NOT_RECORDED": NOT_RECORDED, "ESTIMATE": amounts.ESTIMATE}
    return made


@cache
def _asset(name: str) -> Markup:
    return Markup((STATIC / name).read_text(encoding="utf-8"))


def _code_spans(text: str) -> Markup:
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(text))))


def _markdown(text: str, colours: bool = False) -> Markup:
    from backtrail.core.pages.markdown import render_markdown

    return render_markdown(text, colours=colours)


@pass_context
def _short_path(context: Context, path: str) -> str:
    home = context.get("home")
    return shorten_home(path, home) if home else path


@pass_context
def _in_session(context: Context, path: str) -> str:
    """A path as the page's session would name it."""
    return _short_path(context, relative_path(path, context["session"].cwd))
