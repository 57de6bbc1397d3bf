"""The log as Markdown to paste into a chat: bold lines and flat lists, which every chat shows."""

import re

from backtrail.base.regexes import regex
from backtrail.base.text.prose import count
from backtrail.core.pages.export import code_span
from backtrail.features.log.shapes import Log, ProjectDay
from backtrail.model import Commit

_MOST_REQUESTS = 3
_TELLING_WORDS = 5
_MOST_COMMITS = 12
_MOST_OPEN = 5
_MARKUP = regex(r"([\\`*\[\]<]|(?<![^\W_])_|_(?![^\W_])|~(?=~))")
# Pasted into a chat, `@channel` in a prompt would notify everyone.
_MENTION = regex(r"(?<![\w`])(@[\w./-]*\w)")


def to_markdown(log: Log) -> str:
    blocks = []
    for day in log.days:
        blocks.append(f"**{day.date:%A} {day.date}**")
        for project in day.projects:
            branch = f" on {code_span(project.branch)}" if project.branch else ""
            lines = [f"- {kind}: {_literal(text)}" for kind, text in entries(project)]
            blocks.append("\n".join([f"**{_literal(project.label)}**{branch}", *lines]))
    return "\n\n".join(blocks) + "\n" if blocks else ""


def entries(project: ProjectDay) -> list[tuple[str, str]]:
    """A project's day in a few lines, each with what kind of line it is."""
    lines = []
    for session in project.sessions:
        asked = [request.text for request in project.requests if request.session_id == session.id]
        lines += _requests(asked) if asked else [("Continued", session.title)]
    lines += _first("Committed", [_commit(each, project.branch) for each in project.commits], _MOST_COMMITS)
    lines += [("Pull request", request.url) for request in project.pull_requests]
    if project.files:
        names = list(dict.fromkeys(re.split(r"[/\\]", path)[-1] for path in project.files))
        lines.append(("Edited", ", ".join(names) if len(names) <= 4 else count(len(project.files), "file")))
    if unknown := sum(not session.recorded for session in project.sessions):
        lines.append(("Note", f"the changes of {count(unknown, 'session')} were not recorded"))
    return lines + _first("Open", [item.text for item in project.open], _MOST_OPEN)


def _commit(commit: Commit, branch: str | None) -> str:
    elsewhere = f" on {commit.branch}" if commit.branch not in (None, branch) else ""
    return f"{commit.subject} ({commit.hash[:7]}{elsewhere}{'' if commit.certain else ', inferred'})".strip()


def _requests(asked: list[str]) -> list[tuple[str, str]]:
    """A session's first, and a few later ones. Such as "remove it" say nothing without the conversation."""
    first, *later = asked
    telling = [text for text in later if len(text.split()) >= _TELLING_WORDS]
    brief = [text for text in later if text not in telling]
    return [("Asked", first), *_first("Then", telling + brief, min(len(telling), _MOST_REQUESTS - 1) or 1)]


def _first(kind: str, texts: list[str], most: int) -> list[tuple[str, str]]:
    shown = texts[:most]
    if len(texts) > most:
        shown[-1] += f" (and {len(texts) - most} more)"
    return [(kind, text) for text in shown]


def _literal(text: str) -> str:
    line = " ".join(text.split())
    if re.fullmatch(r"https://[\w./:%-]+", line):
        return line
    parts = _MENTION.split(line)
    return "".join(f"`{part}`" if n % 2 else _MARKUP.sub(r"\\\1", part) for n, part in enumerate(parts))
