"""Telling when an agent consults backtrail. What it reads that way is stored already."""

from backtrail.base.regexes import regex

_QUOTED = regex(r""""[^"\n]*"|'[^'\n]*'""")
_SEPARATOR = regex(r"[;&|(`\n]")
_LAUNCHER = regex(
    r"\w+=.*|-[\w-]+|\d+s?|do|then|run|tool|(?:.*/)?(?:env|time|timeout|uvx?|pipx|python[\d.]*)"
)
_READING = frozenset(
    {
        "search",
        "ask",
        "fixes",
        "show",
        "list",
        "blame",
        "diff",
        "log",
        "usage",
        "note",
        "context",
        "handoff",
        "recap",
        "status",
        "live",
        "pins",
    }
)


def is_recall_command(command: str) -> bool:
    """Whether backtrail is the program of any part of a shell line, with a command that reads history."""
    if "backtrail" not in command:
        return False
    plain = _QUOTED.sub(
        lambda text: "backtrail" if text[0][:-1].endswith("/backtrail") else "_", command[:4000]
    )
    for part in _SEPARATOR.split(plain):
        words = [word for word in part.split() if not _LAUNCHER.fullmatch(word)]
        if len(words) > 1 and words[0].rpartition("/")[2] == "backtrail" and words[1] in _READING:
            return True
    return False
