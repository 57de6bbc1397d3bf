"""From a question to the query and filters that find its evidence."""

from datetime import datetime

from msgspec import structs

from backtrail.base.regexes import regex
from backtrail.base.text.terms import STOP_WORDS, words
from backtrail.core.sessions.filters import Filters
from backtrail.features.search.dates import find_date_hint

# Words that frame a question. A session that shares only these with it is no evidence.
_FRAMING_WORDS = """
    busy discuss discussed done ended ever going happen happened instead know lately leave left off please
    rather recently regarding remember remind said say talk talked tell up work worked working
"""
_DECIDING_WORDS = (
    "agree agreed choose chose conclude concluded decide decided decision decisions settle settled"
)
_DECIDING = frozenset(_DECIDING_WORDS.split())
_FRAMING = frozenset(_FRAMING_WORDS.split()) | _DECIDING
ANY_DECISION = "decided decision agreed chose "
_QUERY_PART = regex(r'\S*["“][^"”]*["”]|\S+')
_FILTER = regex(r"(?i)(?:project|source|branch|file|since|until):\S")


def query_for(question: str, filters: Filters) -> tuple[str, Filters]:
    """Its subject. Without one, as in "what was I doing?", the query has no words."""
    parts = [part.rstrip("?!,？") for part in _QUERY_PART.findall(question)]
    typed_filters = [part for part in parts if _FILTER.match(part)]
    kept = [part for part in parts if part.lower().rstrip(".") not in _FRAMING and part not in typed_filters]
    subject = " ".join(kept)
    hint = find_date_hint(subject, datetime.now().astimezone().date())
    undated = f"{subject[: hint.span[0]]} {subject[hint.span[1] :]}" if hint else subject
    if not STOP_WORDS.issuperset(words(undated.lower())):
        return " ".join([*typed_filters, subject]), filters
    # Beside a subject a date is only a hint. Alone, it is all that was asked.
    if hint:
        since, until = max(hint.start, filters.since or 0), min(hint.end, filters.until or hint.end)
        filters = structs.replace(filters, since=since, until=until)
    if not _DECIDING.isdisjoint(words(question.lower())):
        return " ".join([*typed_filters, ANY_DECISION]), filters
    return " ".join(typed_filters), filters
