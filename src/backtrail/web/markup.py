"""Template filters that only the web app needs."""

import re
from collections.abc import Callable
from typing import Any

from markupsafe import Markup

from backtrail.core.pages.export import speaker
from backtrail.core.pages.links import session_url, url
from backtrail.features.search.ask.shapes import Answer
from backtrail.features.search.results import Hit

_CODE_OR_CITATION = re.compile(r"```[^\n]*\n(.*?)\n?```|`([^`\n]+)`|\[(\d{1,9})\]", re.DOTALL)
_MOST_MARKS = 8


def hit_url(hit: Hit) -> str:
    """Opens at the match, with the matching words marked."""
    words = list(dict.fromkeys(hit.snippet[start:end].lower() for start, end in hit.highlights))[:_MOST_MARKS]
    if hit.kind == "note":
        return url("/note", path=hit.id, mark=words)
    if hit.subagent_id:
        return session_url(f"{hit.source}:{hit.subagent_id}", turn=hit.subagent_turn, mark=words)
    return session_url(hit.full_id, turn=hit.turn, mark=words)


def highlighted(hit: Hit) -> Markup:
    made, done = Markup(), 0
    for start, end in hit.highlights:
        if (start := max(start, done)) < end:
            made += hit.snippet[done:start] + Markup("<mark>{}</mark>").format(hit.snippet[start:end])
            done = end
    return made + hit.snippet[done:]


def with_citations(answer: Answer) -> Markup:
    cited = {each.number: each for each in answer.citations}
    made, done = Markup(), 0
    for found in _CODE_OR_CITATION.finditer(answer.answer):
        if found[3] is None:
            piece = Markup("<code>{}</code>").format(found[1] or found[2] or "")
        elif hit := cited.get(int(found[3])):
            link = Markup('<a class="citation" href="{}" title="{}">{}</a>')
            piece = link.format(hit_url(hit), hit.title, found[0])
        else:
            continue
        made += answer.answer[done : found.start()] + piece
        done = found.end()
    return made + answer.answer[done:]


FILTERS: dict[str, Callable[..., Any]] = {
    "hit_url": hit_url,
    "highlighted": highlighted,
    "with_citations": with_citations,
    "speaker": speaker,
}
