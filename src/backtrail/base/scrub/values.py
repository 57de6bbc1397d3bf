"""Where the value after a label ends, and whether it reads as a secret, as code or as a placeholder."""

import re
from functools import lru_cache
from typing import NamedTuple

from backtrail.base.regexes import regex
from backtrail.base.scrub.marks import REDACTED, Span

# Only this much of a value is judged, which keeps a long run of `key=key=...` from taking quadratic time.
_JUDGED_LENGTH = 200
_QUOTED = regex(
    r"""(?P<prefix>[bBrRuUfF]{1,2}|r\#|[@$LNE])?(?:
        (?P<long>\"\"\"|'''|\\["'])(?P<in_long>(?:(?!(?P=long))[^\n]){1,8000}+)(?P=long)
      | (?P<short>["'`])(?P<in_short>(?:\\.|''(?=\w)|(?!(?P=short))[^\n\\]){1,8000}+)(?P=short)
      | [“‘](?P<in_curly>[^\n”’]{1,200}+)[”’]
    )""",
    re.VERBOSE,
)
_WORD = regex(rf"[^\s\u3000-\u303f\uff00-\uff0f]{{1,{_JUDGED_LENGTH}}}")
_REST_OF_WORD = regex(r"""[^\s"'`\\]{0,8000}""")
_LINE_END = regex(r"[ \t]{0,80}(?:\n|\Z)|[ \t]{1,80}(?:#|//)")
# The next field of a query, a connection string or JSON, the next line of escaped text, or a closing tag.
_NEXT_FIELD = regex(
    r"[;&,](?=(?:[A-Za-z][a-z]{2,20}|[A-Z]{3,20})[\w.-]{0,40}=)|</[\w:.-]+>"
    r"""|\\[nr](?=$|\\|[A-Za-z_]{3,40}[=:]|\w{1,12}\\t|"[,)]?$)|(?<=\d)(?:[}\]]*,\\?"[a-z]{2}|[}\]]+\\?",)"""
)
_CLOSERS = regex(r"""[,;)}\]"'`\\]+$""")
_GOES_ON_AS_CODE = regex(r"\)[.\[:]")
_AFTER_STRING = regex(r"""[,;:)}\]>.|*"'`?!+%]|\\[nr"']|/>|\#[;,)]|&&|</|[^\x00-\x7f]|\\$""")
_PLACEHOLDER = regex(
    r"\$[A-Z_][A-Z_\d]*|\$[a-z_]+|\$\d|%\w+%|%[sqv]|[*xX.…•]+|[\[|>]|\$\{\w+\}|\{\{[\w.]*\}\}"
)
_MAY_BE_PLACEHOLDER = regex(r"[$#%]?[{(]|<|\$env:|\$[a-z]+[A-Z_-]")
_SPOKEN = regex(
    r"[A-Z]?[a-z]{3,}|[A-Z][a-z]{2}|\d{4}\b|(?<![A-Za-z0-9])(?:[A-Z]{3,}|[a-z]{2})(?![A-Za-z0-9])"
)
_UNSPEAKABLE = regex(r"[^aeiouy]{5}|^[^aeiouy\d]{4}|q(?![ul]|$)|j[^aeious]|[^aeiounrt]z[^aeiouyz]")
_ODD_JOIN = regex(
    r"\d[a-z]|[A-Z]{2}[a-z](?![a-z]{2})|[A-Z][a-z][A-Z0-9]|[a-z][A-Z]{1,2}\d|^[a-z][A-Z]|[a-z][A-Z]$"
)
_NOT_IN_CODE = regex(
    r"[A-Za-z0-9][#@^~`$\\][A-Za-z0-9]|[)\]}][A-Za-z0-9]|\w!\w|(?<![\w.%\\])[1-9]\d*[A-Za-z]{2}"
)


class Value(NamedTuple):
    """`text` may be only the start of a long value. `after` is what code or prose had attached to it."""

    text: str
    span: Span
    is_quoted: bool = False
    ends_line: bool = False
    prefix: str = ""
    after: str = ""


def value_at(text: str, start: int) -> Value | None:
    """The quoted string or the word that begins at `start`."""
    if not (word := _WORD.match(text, start)):
        return None
    line = text[max(0, start - _JUDGED_LENGTH) : start].rpartition("\n")[2]
    quoted = _QUOTED.match(text, start)
    # In `'ab'cd!x` the quotes are part of a password.
    if quoted and not (quoted.end() < word.end() and _goes_on(word[0], text[quoted.end() : word.end()])):
        group = quoted.lastgroup or ""
        ends_line = bool(_LINE_END.match(text, quoted.end() + text.startswith((",", ";"), quoted.end())))
        return Value(quoted[group], quoted.span(group), True, ends_line, quoted["prefix"] or "")
    bare = _without_surroundings(word[0], line, ends_line=bool(_LINE_END.match(text, word.end())))
    if not bare:
        return None
    end = start + len(bare)
    if len(bare) == _JUDGED_LENGTH and (rest := _REST_OF_WORD.match(text, end)) and not is_placeholder(bare):
        end = rest.end() if looks_random(bare) or "=" not in bare else end
    return Value(bare, (start, end), False, bool(_LINE_END.match(text, end)), after=word[0][len(bare) :])


def _goes_on(word: str, after_quote: str) -> bool:
    return not _AFTER_STRING.match(after_quote) and looks_random(word)


def _without_surroundings(word: str, line: str, *, ends_line: bool) -> str:
    """A password may hold any symbol, so a symbol ends it only where the text before calls for one."""
    bare = word
    if field := _NEXT_FIELD.search(bare):
        bare = bare[: field.start()]
    for quote in "\"'`":
        if line.count(quote) % 2 and quote in bare:
            bare = bare[: bare.index(quote)].removesuffix("\\")
    is_alone = ends_line and bare == word and not re.search(r"[(\[{?]", line)
    if is_alone and looks_random(bare):
        return bare.removesuffix(",").removesuffix(";")
    if "?" in line and (field := re.search(r"&\w{1,2}=", bare)):
        bare = bare[: field.start()]
    closers = (not looks_random(bare) and _GOES_ON_AS_CODE.search(bare)) or _CLOSERS.search(bare)
    return bare[: closers.start()] if closers else bare


def is_placeholder(value: str) -> bool:
    """`$TOKEN`, `<your key>` and `****` stand for a secret without being one."""
    value = value.strip("\"'")
    if not value or value.startswith(REDACTED) or _PLACEHOLDER.fullmatch(value):
        return True
    is_left_open = len(value) > 10 and value[1:].isalnum() and not value[2:].islower()
    return bool(_MAY_BE_PLACEHOLDER.match(value)) and not is_left_open and not looks_random(value)


@lru_cache(maxsize=256)
def looks_random(value: str) -> bool:
    """Code and names are mostly words; a generated value is not."""
    if len(value) < 8 or " " in value or not value.isascii():
        return False
    if len(value) >= 12 and value.isalnum() and _is_full_of_oddities(value):
        return True
    characters = sum(map(str.isalnum, value))
    has_mixture = sum(any(map(kind, value[1:])) for kind in (str.islower, str.isupper, str.isdigit)) >= 2
    spoken = sum(len(word) for word in _SPOKEN.findall(value) if not _UNSPEAKABLE.search(word.lower()))
    if _NOT_IN_CODE.search(value) or (value.isalnum() and _changes_case_often(value)):
        return spoken < characters * 0.8
    return has_mixture and spoken < characters * 0.55


def _is_full_of_oddities(value: str) -> bool:
    """Chance also makes syllables, but with joins and letters between them that names seldom have."""
    joins, rare_letters = len(_ODD_JOIN.findall(value)), sum(map(value.lower().count, "jqxz"))
    return joins > 0 and (joins + rare_letters / 2) * 7 >= len(value)


def _changes_case_often(value: str) -> bool:
    """More often than the words of a camel-case name would make it."""
    return len(value) >= 12 and len(re.findall(r"[a-z][A-Z]|[A-Z]{2}|[A-Za-z]\d", value)) * 3.6 >= len(value)


def looks_generated(value: str, at_least: int = 8) -> bool:
    """Random, or with a long part that mixes letters and digits, as in `Summer2024`."""
    if len(value) < at_least or " " in value:
        return False
    longest = max(re.split(r"[\s_.:/-]", value), key=len)
    return (len(longest) >= 6 and any(map(str.isdigit, longest))) or looks_random(value)
