"""A session's pages. The transcript holds a window of turns, and fetches more as the reader scrolls."""

from typing import Any

from msgspec import structs
from starlette.responses import Response

from backtrail.core.live.status import stored_status
from backtrail.core.pages.diffs import by_file
from backtrail.features.browse.conversation import LONG_MESSAGE, Conversation
from backtrail.features.changes.diff import diff
from backtrail.web.calls import Call

_WINDOW_TURNS = 100
_TURNS_BEFORE_FOCUS = 12
_TURNS_BEFORE_PLACE = 40
_DIFF_LINES_AT_ONCE = 2500


def session(call: Call) -> Response:
    """`near` is where the reader was before a reload, and `from` where they began to find."""
    given = call.given
    wanted, find, origin = given.text("turn"), given.text("find"), given.number("from")
    focus = None if wanted == "last" else given.number("turn")
    conversation = _conversation(call, focus)
    overview, places = conversation.overview(), conversation.places
    matches = conversation.containing(find) if find else []
    ahead = [number for number in matches if places[number] >= places.get(origin or 0, 0)]
    focus = focus or next(iter(ahead or matches), None)
    at_end = not focus and (wanted == "last" or (not find and overview.session.live is not None))
    unfolded = _unfolded(call, focus)
    if (near := given.number("near") or (None if focus else origin)) and near in places:
        window = conversation.window(places[near], _TURNS_BEFORE_PLACE, _WINDOW_TURNS, unfolded)
    elif focus and focus in places:
        window = conversation.window(places[focus], _TURNS_BEFORE_FOCUS, _WINDOW_TURNS, unfolded)
    elif at_end:
        window = conversation.window(len(places), _WINDOW_TURNS, 0, unfolded)
    else:
        window = conversation.window(0, 0, _WINDOW_TURNS, unfolded)
    queue = stored_status(call.workspace).queue if overview.session.live else []
    return call.page(
        "session.html",
        window=window,
        entries=window.entries,
        at_end=at_end,
        matches=matches,
        need=next((need for need in queue if need.full_id == overview.session.full_id), None),
        **_for_turns(call, conversation, focus),
        **structs.asdict(overview),
    )


def turns(call: Call) -> Response:
    """More of the transcript: from place `start` on, up to place `end`, or `only` some turns."""
    given = call.given
    conversation, focus = _conversation(call), given.number("turn")
    unfolded, window = _unfolded(call, focus), None
    if only := given.numbers("only"):
        entries = conversation.only(only[:_WINDOW_TURNS], unfolded)
    else:
        if end := given.number("end"):
            window = conversation.window(end - 1, _WINDOW_TURNS, 0, unfolded)
        else:
            window = conversation.window(given.number("start", least=0) or 0, 0, _WINDOW_TURNS, unfolded)
        entries = window.entries
    shared = _for_turns(call, conversation, focus)
    return call.page("turns.html", session=conversation.session(), window=window, entries=entries, **shared)


def output(call: Call) -> Response:
    return Response(_conversation(call).output(call.given.number("turn") or 0), media_type="text/plain")


def changes(call: Call) -> Response:
    """Files are numbered from 1. The first are unfolded, as are those in `open` and the one at `path`."""
    overview = _conversation(call).overview()
    made = diff(call.workspace, overview.session.full_id)
    files, wanted = by_file(made.edits), call.given.text("path")
    focus = next((number for number, file in enumerate(files, 1) if file.path == wanted), None)
    unfolded, room = _unfolded(call, focus), _DIFF_LINES_AT_ONCE
    for number, file in enumerate(files, 1):
        if (lines := sum((edit.patch or "").count("\n") for edit in file.edits)) <= room:
            unfolded.add(number)
            room -= lines
    return call.page(
        "changes.html",
        edited=files,
        focus=focus,
        unfolded=unfolded,
        only=call.given.number("only"),
        **structs.asdict(overview),
    )


def _conversation(call: Call, focus: int | None = None) -> Conversation:
    session_id = call.stored_id()
    return Conversation(call.workspace, session_id, superseded=call.given.switch("superseded"), focus=focus)


def _unfolded(call: Call, focus: int | None) -> set[int]:
    return {*call.given.numbers("open"), *([focus] if focus else [])}


def _for_turns(call: Call, conversation: Conversation, focus: int | None) -> dict[str, Any]:
    find = call.given.text("find")
    return {
        "conversation": conversation,
        "focus": focus,
        "found_in_subagents": conversation.found_in_subagents(focus, find) if focus and find else [],
        "long_message": LONG_MESSAGE,
    }
