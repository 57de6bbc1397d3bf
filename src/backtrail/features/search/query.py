"""Reading a query as people type it. Whatever is not understood as syntax is searched for as text."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime

from msgspec import Struct, field

from backtrail.base.clock import parse_moment
from backtrail.base.regexes import regex
from backtrail.base.scrub import REDACTED
from backtrail.base.text.terms import stems
from backtrail.core.sessions.filters import source_name
from backtrail.errors import InputError
from backtrail.features.search.dates import DateHint, find_date_hint

MAX_QUERY_CHARACTERS = 2000
MAX_OPERATORS = 16

_QUOTES = str.maketrans(dict.fromkeys("“”„«»", '"'))
_PART = regex(
    r'(?:(?P<name>project|source|branch|file|since|until):|(?P<minus>-))?(?:"(?P<quoted>[^"]*)"|\S+)', re.I
)
# `-v` and `-rf` are options in a remembered command, and `-1` is a number.
_EXCLUDED_WORD = regex(r"-(?![A-Za-z]{1,2}$)[^\W\d_]")


class Query(Struct, kw_only=True):
    """`text` is the free words, whose last may be unfinished if `is_open`. `meaning` is what is embedded.

    `written` is all but the filters, with its quotes and dashes, as it would stand in a pasted text.
    """

    text: str = ""
    meaning: str = ""
    written: str = ""
    is_open: bool = False
    phrases: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    branches: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    since: float | None = None
    until: float | None = None
    hint: DateHint | None = None
    hint_text: str = ""
    notices: list[str] = field(default_factory=list)

    @property
    def has_filters(self) -> bool:
        return any(self.excluded + self.projects + self.sources + self.branches + self.files) or bool(
            self.since or self.until
        )


def parse_query(typed: str, source_names: Collection[str], *, dashes_are_text: bool = False) -> Query:
    """`typed` has been through the cleaner."""
    query = Query()
    if REDACTED in typed:
        query.notices.append(
            "Part of the query looks like a secret. Secrets are not stored, so it was left out."
        )
    if len(typed) > MAX_QUERY_CHARACTERS:
        query.notices.append(f"Only the first {MAX_QUERY_CHARACTERS} characters of the query were used.")
    text = unicodedata.normalize("NFC", typed[:MAX_QUERY_CHARACTERS].replace(REDACTED, " ")).translate(
        _QUOTES
    )
    free, written, operators = [], [], 0
    for part in _PART.finditer(text):
        is_text = dashes_are_text and part["minus"] and part["quoted"] is None
        if not part["name"] and not (part["minus"] and part["quoted"] is not None):
            written.append(part[0])
        if not is_text and operators < MAX_OPERATORS and _take_operator(query, part, source_names):
            operators += 1
        else:
            free.append(part[0])
            query.is_open = part.end() == len(text) and text[-1].isalnum()
    query.text = " ".join(free)
    query.written = " ".join(written)
    query.meaning = " ".join([*query.phrases, *free])
    query.hint = find_date_hint(query.text, datetime.now().astimezone().date())
    if query.hint:
        start, end = query.hint.span
        query.is_open = query.is_open and end < len(query.text)
        query.text, query.hint_text = f"{query.text[:start]} {query.text[end:]}", query.text[start:end]
    return query


def _take_operator(query: Query, part: re.Match[str], source_names: Collection[str]) -> bool:
    is_quoted = part["quoted"] is not None
    if part["name"]:
        value = part["quoted"] if is_quoted else part[0].partition(":")[2]
        return _take_filter(query, part["name"].lower(), value, source_names)
    if is_quoted and stems(part["quoted"]):
        (query.excluded if part["minus"] else query.phrases).append(part["quoted"])
    elif _EXCLUDED_WORD.match(part[0]) and stems(part[0]):
        query.excluded.append(part[0][1:])
    else:
        return False
    return True


def _take_filter(query: Query, name: str, value: str, source_names: Collection[str]) -> bool:
    if not value.strip() or value.startswith("//"):  # file:///tmp is an address
        return False
    named = {"project": query.projects, "branch": query.branches, "file": query.files}
    if name in named:
        named[name].append(value)
    elif name == "source":
        wanted = source_name(value.lower())
        known = (
            [wanted] if wanted in source_names else [each for each in source_names if each.startswith(wanted)]
        )
        if not known:
            query.notices.append(f"No agent is called {value!r}, so source:{value} was searched for as text.")
            return False
        query.sources += known
    else:
        try:
            moment = parse_moment(value, end_of_day=name == "until")
        except InputError:
            query.notices.append(
                f"{name}:{value} was searched for as text. Write a date or an age: {name}:2w."
            )
            return False
        query.since, query.until = (moment, query.until) if name == "since" else (query.since, moment)
    return True
