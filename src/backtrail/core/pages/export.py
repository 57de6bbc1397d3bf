"""A session as a Markdown document or one self-contained HTML page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backtrail.base.regexes import regex
from backtrail.base.text.amounts import usage_words
from backtrail.core.pages.diffs import by_file
from backtrail.core.pages.turns import is_markdown, is_shown, margin_notes, speaker
from backtrail.model import Commit, Edit, PullRequest, SessionDetail, Turn

_INLINE_MARKUP = regex(r"([\\`*_\[\]<>&#])")
_BACKTICKS = regex(r"`+")
_TODO_MARKS = {
    "done": "[x] ",
    "cancelled": "(cancelled) ",
    "in_progress": "[ ] (in progress) ",
    "open": "[ ] ",
}


class Subagent(NamedTuple):
    """`turn` is where the exported session started it, if that is known."""

    session: SessionDetail
    turn: int | None


class Work(NamedTuple):
    """What goes with a session's own turns. The changes include the subagents'."""

    subagents: Sequence[Subagent] = ()
    edits: Sequence[Edit] = ()
    commits: Sequence[Commit] = ()
    pull_requests: Sequence[PullRequest] = ()


class _Entry(NamedTuple):
    turn: Turn
    speaker: str
    notes: str
    edits: list[Edit]


NO_WORK = Work()


def to_html(
    session: SessionDetail, work: Work = NO_WORK, *, tools: bool = False, focus: int | None = None
) -> str:
    from backtrail.core.pages.render import render_file

    entries = {each.session.id: _entries(each.session, work, tools) for each in work.subagents}
    entries[session.id] = _entries(session, work, tools, focus)
    page = render_file(
        "export.html",
        session=session,
        work=work,
        facts=_facts(session),
        entries=entries,
        shown={(owner, entry.turn.number) for owner, shown in entries.items() for entry in shown},
        other_files=_other_files(session, work),
        tools=tools,
        is_markdown=is_markdown,
    )
    return page + "\n"


def to_markdown(
    session: SessionDetail, work: Work = NO_WORK, *, tools: bool = False, focus: int | None = None
) -> str:
    blocks = [
        f"# {_literal(session.title)}",
        "\n".join(f"- {name}: {code_span(value)}" for name, value in _facts(session)),
        *_conversation(_entries(session, work, tools, focus), "##"),
    ]
    for subagent, turn in work.subagents:
        started = f" (from #{turn})" if turn else ""
        blocks.append(f"## Subagent {_literal(subagent.short_id)}: {_literal(subagent.title)}{started}")
        blocks += _conversation(_entries(subagent, work, tools), "###")
    closing = {
        "Plan": _contained(session.plan or ""),
        "Todos": "\n".join(f"- {_TODO_MARKS[todo.status]}{_literal(todo.text)}" for todo in session.todos),
        "Commits": "\n".join(map(_commit_line, work.commits)),
        "Pull requests": "\n".join(f"- {_literal(each.url)}" for each in work.pull_requests),
        "Files edited": "\n".join(_file_lines(session, work)),
        # With the calls, each diff stands beside its own.
        "Changes": "" if tools else "\n\n".join(map(_diff, work.edits)),
    }
    blocks += [f"## {heading}\n\n{body}" for heading, body in closing.items() if body]
    return "\n\n".join(blocks) + "\n"


def _entries(session: SessionDetail, work: Work, tools: bool, focus: int | None = None) -> list[_Entry]:
    edits: dict[int, list[Edit]] = {}
    for edit in work.edits if tools else ():
        if edit.session_id == session.id:
            edits.setdefault(edit.turn, []).append(edit)
    return [
        _Entry(
            turn,
            speaker(turn, session.agent, session.owner),
            margin_notes(turn, session.owner),
            edits.get(turn.number, []),
        )
        for turn in session.turns
        if is_shown(turn, tools, focus)
    ]


def _other_files(session: SessionDetail, work: Work) -> list[str]:
    """Those that were edited with no record of how."""
    family = (session, *(each.session for each in work.subagents))
    recorded = {edit.path for edit in work.edits}
    return list(dict.fromkeys(path for each in family for path in each.files_edited if path not in recorded))


def _facts(session: SessionDetail) -> list[tuple[str, str]]:
    facts = {
        "Agent": session.agent,
        "Shared by": session.owner,
        "Folder": f"{session.host}:{session.cwd}" if session.host and session.cwd else session.cwd,
        "Branch": session.branch,
        "Started": session.created_at and f"{session.created_at.astimezone():%Y-%m-%d %H:%M %Z}",
        "Session": session.full_id,
        "Usage": session.usage and usage_words(session.usage),
        "Continues": session.continued_from,
        "Continued in": session.continued_in,
    }
    return [(name, value) for name, value in facts.items() if value]


def _conversation(entries: list[_Entry], level: str) -> Iterator[str]:
    for turn, name, notes, edits in entries:
        yield f"{level}{'#' if turn.kind else ''} {_literal(name)} ({notes})"
        if turn.text and not (edits and turn.kind == "edit"):
            is_prose = turn.role in ("user", "assistant") or is_markdown(turn)
            yield _contained(turn.text) if is_prose else _fenced(turn.text)
        yield from map(_diff, edits)
        if turn.output:
            yield _fenced(turn.output)


def _diff(edit: Edit) -> str:
    if edit.patch:
        return _fenced(edit.patch, "diff")
    moved = f"moved from {code_span(edit.moved_from)}" if edit.moved_from else "no diff was kept"
    return f"{code_span(edit.path)}: {moved}."


def _commit_line(commit: Commit) -> str:
    return (
        f"- {code_span(commit.hash[:7])} {_literal(commit.subject)}{'' if commit.certain else ' (inferred)'}"
    )


def _file_lines(session: SessionDetail, work: Work) -> Iterator[str]:
    for file in by_file(work.edits):
        yield f"- {code_span(file.path)}" + (
            f" +{file.added} −{file.removed}" if file.added or file.removed else ""
        )
    yield from (f"- {code_span(path)}" for path in _other_files(session, work))


def _contained(markdown: str) -> str:
    """A message as it is, unless it holds raw HTML or an image, or would swallow what follows it."""
    if not any(mark in markdown for mark in ("<", "![", "```", "~~~")):
        return markdown
    from markdown_it import MarkdownIt

    from backtrail.core.pages.markdown import MAX_MARKDOWN_CHARACTERS

    if len(markdown) > MAX_MARKDOWN_CHARACTERS:
        return _fenced(markdown)
    tokens = MarkdownIt("commonmark").parse(f"{markdown}\n\n---")
    kinds = {token.type for block in tokens for token in (block, *(block.children or ()))}
    is_plain = tokens[-1].type == "hr" and not kinds & {"html_block", "html_inline", "image"}
    return markdown if is_plain else _fenced(markdown)


def _longest_backticks(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return "\n".join([fence + language, text.rstrip("\n"), fence])


def code_span(text: str) -> str:
    ticks, line = "`" * (_longest_backticks(text) + 1), text.replace("\n", " ")
    return f"{ticks} {line} {ticks}" if "`" in text else f"`{line}`"


def _literal(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\1", " ".join(text.split()))
