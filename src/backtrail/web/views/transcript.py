"""A session's page. It holds a window of turns, and fetches more as the reader scrolls."""

from msgspec import structs
from starlette.responses import Response

from backtrail.features.browse.reading import LONG_MESSAGE, Conversation
from backtrail.web.calls import Call

_WINDOW_TURNS = 100
_TURNS_BEFORE_FOCUS = 12


def session(call: Call) -> Response:
    given = call.given
    wanted, find = given.text("turn"), given.text("find")
    focus = None if wanted == "last" else given.number("turn")
    conversation = Conversation(
        call.workspace, call.stored_id(), superseded=given.switch("superseded"), focus=focus
    )
    overview = conversation.overview()
    matches = conversation.containing(find) if find else []
    focus = focus or next(iter(matches), None)
    at_end = not focus and (wanted == "last" or (not find and overview.session.live is not None))
    if focus in conversation.numbers:
        window = conversation.window(
            conversation.numbers.index(focus or 0), _TURNS_BEFORE_FOCUS, _WINDOW_TURNS
        )
    elif at_end:
        window = conversation.window(len(conversation.numbers), _WINDOW_TURNS, 0)
    else:
        window = conversation.window(0, 0, _WINDOW_TURNS)
    return call.page(
        "session.html",
        conversation=conversation,
        window=window,
        focus=focus,
        focus_output=conversation.output(focus) if focus else "",
        at_end=at_end,
        matches=matches,
        long_message=LONG_MESSAGE,
        **structs.asdict(overview),
    )


def turns(call: Call) -> Response:
    """More of the transcript: from place `start` on, or up to place `end`."""
    conversation = Conversation(call.workspace, call.stored_id(), superseded=call.given.switch("superseded"))
    if end := call.given.number("end"):
        window = conversation.window(end - 1, _WINDOW_TURNS, 0)
    else:
        window = conversation.window(call.given.number("start", least=0) or 0, 0, _WINDOW_TURNS)
    return call.page(
        "turns.html",
        session=conversation.session(),
        conversation=conversation,
        window=window,
        focus=None,
        long_message=LONG_MESSAGE,
    )


def output(call: Call) -> Response:
    text = Conversation(call.workspace, call.stored_id()).output(call.given.number("turn") or 0)
    return Response(text, media_type="text/plain")
