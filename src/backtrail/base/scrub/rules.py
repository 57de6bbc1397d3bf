"""What counts as a secret, in the order the rules run."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

import re2

from backtrail.base.scrub import assignments, random_runs
from backtrail.base.scrub.cleaner import REDACTED

Replace = Callable[[re.Match[str]], str]


def _keep_label(match: re.Match[str]) -> str:
    return (match.groupdict().get("label") or "") + REDACTED


class Rule:
    """`pattern` runs only on text in which `trigger`, an RE2 expression, occurs."""

    def __init__(
        self, trigger: str, pattern: str, replace: Replace = _keep_label, *, is_guess: bool = False
    ) -> None:
        self.trigger = trigger
        self.is_guess = is_guess
        self._pattern = pattern
        self._replace = replace

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._pattern, re.ASCII)

    def apply(self, text: str) -> str:
        return self._compiled.sub(self._replace, text)


class ValueRule(Rule):
    """Redacts the value after a name. `pattern` is tried only where `trigger` begins."""

    def __init__(self, trigger: str, pattern: str, is_secret: Callable[[re.Match[str], str], bool]) -> None:
        super().__init__(trigger, pattern)
        self._is_secret = is_secret

    @cached_property
    def _finder(self) -> Any:
        return re2.compile(self.trigger.encode())

    def apply(self, text: str) -> str:
        # One byte for each character, so that RE2's offsets fit the text.
        narrow = text.encode("ascii", "replace")
        kept, copied_to, position = [], 0, 0
        while found := self._finder.search(narrow, position):
            # A value that is no secret may hold an assignment that is.
            position = found.start() + 1
            match = self._compiled.match(text, found.start())
            if match and (span := assignments.value_span(match, self._is_secret)):
                kept += [text[copied_to : span[0]], REDACTED]
                copied_to = position = span[1]
            elif match:
                position = match.end("label")
        return "".join(kept) + text[copied_to:]


def _unless_words(match: re.Match[str]) -> str:
    """`sk-learn-pipeline-helpers` and "Bearer authentication" are words, not keys."""
    secret = match[0][len(match.groupdict().get("label") or "") :]
    is_words = re.fullmatch(r"[A-Za-z][a-z]{0,15}(?:[-_./][a-z]{1,15}\d{0,2})*\.?", secret)
    return match[0] if is_words or assignments.is_placeholder(secret) else _keep_label(match)


def _unless_placeholder(match: re.Match[str]) -> str:
    return match[0] if assignments.is_placeholder(match[0][len(match["label"]) :]) else _keep_label(match)


def _token(prefix: str, rest: str) -> Rule:
    # A key may follow an escaped newline or a URL escape, but not the rest of a word.
    start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
    return Rule(f"(?:{prefix})[\\w.-]{{8}}", f"{start}(?:{prefix}){rest}", _unless_words)


_PRIVATE_KEY = r"-{4,5} ?BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_KEY_END = r"-{4,5} ?END [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_KEY_LINES = r"(?:(?:\s|\\[nr])+(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*))*"
_URL_SAFE = r"[\w-]"

RULES = (
    # A block that was cut short loses the lines that it does have.
    Rule("PRIVATE KEY", rf"{_PRIVATE_KEY}(?:(?:(?!BEGIN )[\s\S]){{0,16000}}?{_KEY_END}|{_KEY_LINES})"),
    _token("sk-", rf"{_URL_SAFE}{{16,}}"),
    _token("[sr]k_(?:live|test)_|whsec_|gsk_|hf_|r8_|npm_|dop_v1_|shp(?:at|ca|ss)_", r"[A-Za-z0-9]{16,}"),
    _token(
        "xai-|pplx-|nvapi-|tvly-|pypi-|lin_api_|ntn_|sbp_|GOCSPX-|AGE-SECRET-KEY-", rf"{_URL_SAFE}{{24,}}"
    ),
    _token("AIza", rf"{_URL_SAFE}{{30,}}"),
    _token(r"ya29\.|SG\.|hvs\.", r"[\w-]{20,}(?:\.[\w-]{20,})*"),
    _token("gh[pousr]_|github_pat_", r"\w{20,}"),
    _token("gl(?:pat|dt|rt|cbt|ptt|ft|oas|soat|imt|agent)-", r"[\w-]{16,}(?:\.[\w-]+)*"),
    _token(r"xox[a-z](?:\.xox[a-z])?-|xapp-", r"[A-Za-z0-9-]{10,}"),
    _token("AKIA|ASIA|ABIA|ACCA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _token("eyJ", r"[\w-]{8,}+\.[\w-]{2,}+(?:\.[\w-]*+){1,3}(?<!\.)"),
    Rule(
        r"hooks\.slack\.com/|/api/webhooks/",
        r"(?P<label>hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/)[\w/-]{20,}",
    ),
    Rule(
        r"(?i)authorization\W+(?:bearer|basic|token)",
        r"(?i)(?P<label>authorization[\\\"'\]]{0,3} {0,3}[:=,] {0,3}[\\\"']{0,3}(?:bearer|basic|token) +)"
        r"[\w.~+/=|:-]{4,}",
        _unless_placeholder,
    ),
    Rule(r"(?i)bearer +[\w.~+/=-]{8}", r"(?P<label>\b(?i:bearer) +)[\w.~+/=-]{8,}(?<!\.)", _unless_words),
    Rule(
        r"(?i)cookie: *[\w.-]+=", r"(?i)(?P<label>\bcookie: *[\w.-]{1,60}=)[^\n\"']{8,}", _unless_placeholder
    ),
    Rule(
        r"://[^\s:/]*:[^\s@]+@",
        # `host:8080/path@x` is a port, not a password.
        r"(?P<label>://[^\s:/\"'<>\[]{0,128}:)(?!\d{1,5}[/?#])(?:[^\s/\"<>]{1,256}|[^\s@\"<>]{1,256})(?=@[\w\[])",
        _unless_placeholder,
    ),
    Rule(
        r"curl .*(?:-u|--user)",
        r"(?P<label>\bcurl [^\n]{0,300}?(?<=\s)(?:-u ?|--user[ =])[\"']?[^\s:\"']{1,128}:)[^\s\"']+",
        _unless_placeholder,
    ),
    Rule(
        r"(?:mysql\w*|sshpass) .*-p",
        r"(?P<label>\bmysql\w{0,8} [^\n|;&]{0,200}?(?<=\s)-p|\bsshpass +-p ?)(?:'[^'\n]+'|\"[^\"\n]+\"|\S+)",
        _unless_placeholder,
    ),
    ValueRule(assignments.FLAG_TRIGGER, assignments.FLAG, assignments.is_secret_flag),
    Rule(assignments.BLOCK_TRIGGER, assignments.BLOCK),
    ValueRule(assignments.TRIGGER, assignments.ASSIGNMENT, assignments.is_secret_assignment),
    Rule(random_runs.TRIGGER, random_runs.RUN, random_runs.redact_run, is_guess=True),
)
