"""Ticket ids such as PAY-412 and #318, which are how people look for a piece of work."""

import re
from collections import Counter
from collections.abc import Sequence

from backtrail.base.regexes import regex

_MOST_IN_A_TITLE = 2
_KEYED = r"(?<![A-Za-z0-9-])([A-Z][A-Z0-9]{1,9})-\d{1,7}(?![A-Za-z0-9]|\.\d|-\d)"
_IN_TITLE = regex(rf"{_KEYED}|(?<![A-Za-z0-9&])#\d{{1,7}}\b")
# A bare #123456 may be a colour, and "step #2" is no ticket.
_IN_PROSE = regex(
    rf"{_KEYED}|(?i:\b(?:issue|ticket|bug|pr|mr|pull request|fix(?:es)?|close[sd]?|resolves?|review) +#"
    r"|\b(?:issue|ticket|pr) +(?=\d{2})|/(?:issues|pull|merge_requests)/)(\d{1,7})\b"
    r"|(?<![\w&])#([1-9]\d{3,4})\b"
)
_IN_BRANCH = regex(r"(?:^|/)([a-z]{2,6})-(\d{2,7})(?![\d.]|-\d)")
_NOT_TRACKER_WORDS = """
    AES AGPL ARM BASE BSD CC COVID CP CRC ECMA ES FIPS FP GMT GPL GPT HTTP IEEE IPV ISO LATIN LGPL LLAMA MD
    MPEG NODE PEP PKCS PYTHON RFC RSA SHA SHA3 SOC TLS TOP UCS UTC UTF WCAG WIN WINDOWS X86
    BUG BUGFIX DEV FEAT FIX HOTFIX ISSUE PART PATCH PHASE PR SPRINT STEP TEST WEEK WIP
"""
_NOT_TRACKERS = frozenset(_NOT_TRACKER_WORDS.split())


def tickets_in(text: str) -> list[str]:
    return list(
        dict.fromkeys(
            match[0] if match[1] else f"#{match[2] or match[3]}"
            for match in _IN_PROSE.finditer(text)
            if match[1] not in _NOT_TRACKERS
        )
    )


def main_tickets(title: str, branch: str, prompts: Sequence[str]) -> list[str]:
    """Those that the work began with or is filed under, or else the one that the user named most."""
    in_branch = [
        f"{key.upper()}-{number}"
        for key, number in _IN_BRANCH.findall(branch)
        if key.upper() not in _NOT_TRACKERS
    ]
    named = [*tickets_in("\n".join([title, *prompts[:1]])), *tickets_in(branch), *in_branch]
    later = Counter(ticket for prompt in prompts[1:] for ticket in tickets_in(prompt))
    return list(dict.fromkeys(named))[:_MOST_IN_A_TITLE] or [ticket for ticket, _ in later.most_common(1)]


def with_tickets(title: str, wanted: Sequence[str], source: str) -> str:
    """Drop the ids that are not in `source`, which a model made up, and lead with those it left out."""

    def checked(match: re.Match[str]) -> str:
        is_real = match[1] in _NOT_TRACKERS or match[0] in wanted or _mentions(source, match[0].lstrip("#"))
        return match[0] if is_real else ""

    title = " ".join(re.sub(r"\(\)|\[\]", "", _IN_TITLE.sub(checked, title)).split()).strip(" :,-")
    missing = [ticket for ticket in wanted if not _mentions(title, ticket)]
    return f"{' '.join(missing)}: {title}" if missing and title else title


def _mentions(text: str, ticket: str) -> bool:
    return re.search(rf"(?i)(?<![a-z0-9]){re.escape(ticket)}(?!\d)", text) is not None
