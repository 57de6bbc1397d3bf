"""Template filters that only the web app needs."""

import re
from collections.abc import Callable
from typing import Any

from markupsafe import Markup, escape

from backtrail.base.regexes import regex
from backtrail.core.pages.links import session_url, url
from backtrail.core.pages.turns import is_markdown, speaker
from backtrail.features.search.ask.shapes import Answer
from backtrail.features.search.results import Hit

_CITATION = regex(r"\[(\d{1,9})\]")
_ISO_DATE = regex(r"\d{4}-\d\d-\d\d")
_MOST_MARKS = 8
_IN_MARKDOWN = ("reply", "plan", "summary")
# Noncharacters, which stand for the marks while a snippet passes through the Markdown parser.
_MARK, _END_MARK = "\ufdd0", "\ufdd1"


def hit_url(hit: Hit, team: int | None = None) -> str:
    """Opens at the match, with the matching words marked. `part` names a place that is not a turn."""
    words = list(dict.fromkeys(hit.snippet[start:end].lower() for start, end in hit.highlights))[:_MOST_MARKS]
    if hit.kind == "note":
        return url("/note", path=hit.id, mark=words, part="text" if words else None)
    session, turn = (hit.subagent_id, hit.subagent_turn) if hit.subagent_id else (hit.id, hit.turn)
    part = hit.matched_in if not turn and hit.matched_in in ("todo", "plan") else None
    return session_url(f"{hit.source}:{session}", turn=turn, mark=words, part=part, team=team)


def highlighted(hit: Hit) -> Markup:
    snippet = hit.snippet.replace(_MARK, " ").replace(_END_MARK, " ")
    text, done = "", 0
    for start, end in hit.highlights:
        if (start := max(start, done)) < end:
            text += f"{snippet[done:start]}{_MARK}{snippet[start:end]}{_END_MARK}"
            done = end
    text += snippet[done:]
    made = as_snippet(text) if hit.kind == "note" or hit.matched_in in _IN_MARKDOWN else escape(text)
    return made.replace(_MARK, Markup("<mark>")).replace(_END_MARK, Markup("</mark>"))


def as_snippet(text: str) -> Markup:
    from backtrail.core.pages.markdown import render_snippet

    return render_snippet(text)


def with_citations(answer: Answer) -> Markup:
    from backtrail.core.pages.markdown import render_markdown

    cited = {each.number: each for each in answer.citations}

    def link(found: re.Match[str]) -> str:
        if not (hit := cited.get(int(found[1]))):
            return found[0]
        return Markup('<a class="citation" href="{}" title="{}">{}</a>').format(
            hit_url(hit), hit.title, found[0]
        )

    return render_markdown(
        answer.answer, decorate=lambda words: Markup(_CITATION.sub(link, str(escape(words))))
    )


TESTS: dict[str, Callable[..., Any]] = {"iso_date": lambda text: bool(_ISO_DATE.fullmatch(text or ""))}
FILTERS: dict[str, Callable[..., Any]] = {
    "hit_url": hit_url,
    "highlighted": highlighted,
    "with_citations": with_citations,
    "snippet": as_snippet,
    "speaker": speaker,
    "is_markdown": is_markdown,
}
