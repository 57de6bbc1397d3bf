"""The preview: a session's facts, and its conversation at the match or else where it was left."""

from collections.abc import Iterator

from msgspec import structs
from rich.text import Text

from backtrail.base.clock import age, elapsed
from backtrail.base.paths import shorten_home
from backtrail.base.text.prose import clip
from backtrail.core.live.status import NEED_WORDS
from backtrail.core.sessions.describe import describe
from backtrail.core.workspace import Workspace
from backtrail.features.browse.reading import around, last_exchange
from backtrail.features.resume.entries import Entry
from backtrail.features.search.results import Hit
from backtrail.model import Session, Turn
from backtrail.tui.rows import NEED_STYLES, STATE_STYLES, one_line

MATCH_STYLE = "bold reverse yellow"

_MESSAGE_CHARACTERS = 1500
_PROMPT_CHARACTERS = 300
_LINE_CHARACTERS = 110
_TURNS_BEFORE = 60
_TURNS_AFTER = 12
_ENDINGS = {
    "limit": "Stopped at a usage limit",
    "error": "Stopped on an error",
    "interrupted": "Interrupted",
}


def draw_preview(workspace: Workspace, entry: Entry) -> Text:
    row, hit = entry.row, entry.hit
    session = structs.replace(describe(workspace, [row], {})[0], live=entry.live)
    if hit and hit.turn:
        body = list(_at_match(workspace, entry, session, hit))
    else:
        body = list(_where_left(workspace, entry))
        if hit and hit.highlights and hit.matched_in != "title":
            body.insert(0, _labelled(f"In {hit.matched_in}", "yellow", _snippet(hit)))
    return Text("\n").join([*_facts(workspace, session, entry), Text(), *body])


def _facts(workspace: Workspace, session: Session, entry: Entry) -> Iterator[Text]:
    hit = entry.hit
    title = Text(one_line(session.title), "bold")
    if hit and hit.matched_in == "title":
        title.highlight_words({hit.snippet[start:end] for start, end in hit.highlights}, MATCH_STYLE)
    yield title
    folder = session.cwd and shorten_home(session.cwd, workspace.paths.home)
    place = f"{session.host}:{session.cwd or ''}" if session.host else folder
    facts = (session.short_id, session.agent, place, session.branch, age(session.updated_at))
    yield Text(one_line(" · ".join(filter(None, facts))), "dim")
    if need := entry.need:
        state = (
            NEED_WORDS[need.need]
            + ("" if need.certain else "?")
            + (f" {elapsed(need.since)}" if need.since else "")
        )
        reason = session.live.reason if session.live else None
        # Finished work has its reply just below.
        doing = _shorten(need.detail, _MESSAGE_CHARACTERS) if need.detail and need.need != "review" else None
        yield Text(" · ".join(dict.fromkeys(filter(None, (state, reason, doing)))), NEED_STYLES[need.need])
    elif live := session.live:
        state = live.state + ("" if live.certain else "?") + (f" {elapsed(live.since)}" if live.since else "")
        doing = live.detail and clip(one_line(live.detail), _LINE_CHARACTERS)
        yield Text(" · ".join(filter(None, (state, live.reason, doing))), STATE_STYLES[live.state])
    elif session.stopped_mid_task:
        yield Text(_ENDINGS.get(session.ending, "Stopped mid-task"), "red")
    if session.pin_note:
        yield Text(f"★ {one_line(session.pin_note)}", "yellow")
    if hit and hit.semantic_only and hit.semantic_score is not None:
        yield Text("Close in meaning; none of the words match.", "italic")


def _where_left(workspace: Workspace, entry: Entry) -> Iterator[Text]:
    last = last_exchange(workspace, entry.row)
    for turn in last:
        yield _turn(turn, entry.agent)
    opening = entry.row.opening
    if opening and not any(turn.text.startswith(opening) for turn in last if turn.role == "user"):
        yield Text()
        yield _labelled("Began with", "dim", Text(clip(one_line(opening), _PROMPT_CHARACTERS)))


def _at_match(workspace: Workspace, entry: Entry, session: Session, hit: Hit) -> Iterator[Text]:
    """One line of what led up to the match, so that the match itself is in sight in a short pane."""
    before, after = around(workspace, entry.row, hit.turn or 0, _TURNS_BEFORE, _TURNS_AFTER)
    matched = after.pop(0) if after and after[0].number == hit.turn else None
    prompt = next((turn for turn in reversed(before) if turn.role == "user"), None)
    if prompt and not (matched and matched.role == "user"):
        yield _labelled(*_speaker(prompt, session.agent), Text(clip(one_line(prompt.text), _LINE_CHARACTERS)))
    if hit.subagent_id or not matched:
        yield _labelled("Subagent" if hit.subagent_id else "Match", "magenta", _snippet(hit))
    else:
        yield _labelled(*_speaker(matched, session.agent), _snippet(hit, matched.text))
    for turn in after:
        yield _turn(turn, session.agent)


def _snippet(hit: Hit, whole: str = "") -> Text:
    """The highlighted snippet, and what follows it in the `whole` text."""
    core = hit.snippet.strip("…")
    rest = one_line(whole).partition(core)[2] if core else ""
    text = Text(hit.snippet.removesuffix("…") + _shorten(rest, _MESSAGE_CHARACTERS) if rest else hit.snippet)
    for start, end in hit.highlights:
        text.stylize(MATCH_STYLE, start, end)
    return text


def _turn(turn: Turn, agent: str) -> Text:
    if turn.role == "assistant":
        body = Text(_shorten(turn.text.strip(), _MESSAGE_CHARACTERS))
    elif turn.role == "user":
        body = Text(clip(one_line(turn.text), _PROMPT_CHARACTERS))
    else:
        body = Text(clip(one_line(turn.text), _LINE_CHARACTERS), "dim")
    return _labelled(*_speaker(turn, agent), body)


def _speaker(turn: Turn, agent: str) -> tuple[str, str]:
    if turn.role == "tool":
        return turn.tool or "Tool", "red" if turn.status == "failed" else "dim"
    return (agent, "bold green") if turn.role == "assistant" else ("You", "bold cyan")


def _labelled(label: str, style: str, body: Text) -> Text:
    return Text.assemble((f"{label}: ", style), body)


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"
