"""A session as a Markdown document or one self-contained HTML page."""

import re

from backtrail.model import SessionDetail, Turn

_INLINE_MARKUP = re.compile(r"([\\`*_\[\]<>&#])")
_BACKTICKS = re.compile(r"`+")


def is_shown(turn: Turn, tools: bool, focus: int | None) -> bool:
    return turn.role != "tool" or turn.tool in ("task", "error") or tools or turn.number == focus


def speaker(turn: Turn, agent: str) -> str:
    return {"user": "You", "command": "You", "assistant": agent}.get(turn.role, turn.tool or "tool")


def margin_notes(turn: Turn) -> str:
    notes = (
        f"#{turn.number}",
        turn.at and f"{turn.at.astimezone():%Y-%m-%d %H:%M}",
        turn.status == "failed" and "failed",
        turn.inherited and "inherited",
        turn.superseded and "superseded",
    )
    return " · ".join(note for note in notes if note)


def to_html(session: SessionDetail, *, tools: bool = False, focus: int | None = None) -> str:
    from backtrail.core.pages.render import render_file

    shown = [
        (turn, speaker(turn, session.agent), margin_notes(turn))
        for turn in session.turns
        if is_shown(turn, tools, focus)
    ]
    return render_file("export.html", session=session, facts=_facts(session), turns=shown) + "\n"


def to_markdown(session: SessionDetail, *, tools: bool = False, focus: int | None = None) -> str:
    blocks = [
        f"# {_literal(session.title)}",
        "\n".join(f"- {name}: {code_span(value)}" for name, value in _facts(session)),
    ]
    for turn in session.turns:
        if is_shown(turn, tools, focus):
            level = "###" if turn.kind else "##"
            blocks.append(f"{level} {_literal(speaker(turn, session.agent))} ({margin_notes(turn)})")
            if turn.text:
                blocks.append(
                    _contained(turn.text) if turn.role in ("user", "assistant") else _fenced(turn.text)
                )
            if turn.output:
                blocks.append(_fenced(turn.output))
    marks = {"done": "[x] ", "cancelled": "(cancelled) ", "in_progress": "[ ] (in progress) ", "open": "[ ] "}
    closing = {
        "Plan": _contained(session.plan or ""),
        "Todos": "\n".join(f"- {marks[todo.status]}{_literal(todo.text)}" for todo in session.todos),
        "Files edited": "\n".join(f"- {code_span(path)}" for path in session.files_edited),
    }
    blocks += [f"## {heading}\n\n{body}" for heading, body in closing.items() if body]
    return "\n\n".join(blocks) + "\n"


def _facts(session: SessionDetail) -> list[tuple[str, str]]:
    facts = {
        "Agent": session.agent,
        "Folder": f"{session.host}:{session.cwd}" if session.host and session.cwd else session.cwd,
        "Branch": session.branch,
        "Started": session.created_at and f"{session.created_at.astimezone():%Y-%m-%d %H:%M %Z}",
        "Session": session.full_id,
    }
    return [(name, value) for name, value in facts.items() if value]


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


def _fenced(text: str) -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}text\n{text.rstrip()}\n{fence}"


def code_span(text: str) -> str:
    ticks, line = "`" * (_longest_backticks(text) + 1), text.replace("\n", " ")
    return f"{ticks} {line} {ticks}" if "`" in text else f"`{line}`"


def _literal(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\1", " ".join(text.split()))
