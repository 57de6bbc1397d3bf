"""The JSON routes that change something. Each gives what its command's `--json` prints."""

from typing import Literal

from msgspec import Struct
from starlette.responses import Response

from backtrail.base.clock import parse_moment
from backtrail.base.text.prose import clip
from backtrail.errors import InputError
from backtrail.features.chats.importing import import_chats
from backtrail.features.recap import set_aside as shelf
from backtrail.features.resume.open import open_session
from backtrail.features.titles import rename as titles
from backtrail.features.upkeep import pins
from backtrail.web.calls import Call
from backtrail.web.responses import json_response


class Pin(Struct, forbid_unknown_fields=True):
    note: str | None = None


class Unpin(Struct, forbid_unknown_fields=True):
    pass


class Rename(Struct, forbid_unknown_fields=True):
    title: str | None = None
    clear: bool = False


class Open(Struct, forbid_unknown_fields=True):
    editor: bool = False
    prompt: str | None = None


class SetAside(Struct, forbid_unknown_fields=True):
    """With `project`, the whole of the session's project."""

    until: str | None = None
    project: bool = False
    undo: bool = False


class Restore(Struct, forbid_unknown_fields=True):
    """One of the `marks` that the list of what is set aside gives."""

    scope: Literal["session", "project"]
    target: str


class Import(Struct, forbid_unknown_fields=True):
    file: str


def pin(call: Call) -> Response:
    return json_response(pins.pin(call.workspace, call.id, call.body(Pin).note))


def unpin(call: Call) -> Response:
    call.body(Unpin)
    return json_response(pins.unpin(call.workspace, call.id))


def rename(call: Call) -> Response:
    wanted = call.body(Rename)
    if wanted.clear == (wanted.title is not None):
        raise InputError('Send either a "title" or "clear": true.')
    if wanted.title is not None and not call.workspace.clean(wanted.title).strip():
        raise InputError("The title is empty. Type one, or go back to the automatic title.")
    return json_response(titles.rename(call.workspace, call.id, wanted.title))


def open_(call: Call) -> Response:
    wanted = call.body(Open)
    return json_response(open_session(call.workspace, call.id, editor=wanted.editor, prompt=wanted.prompt))


def done(call: Call) -> Response:
    return _set_aside(call, None)


def snooze(call: Call) -> Response:
    return _set_aside(call, "tomorrow")


def restore(call: Call) -> Response:
    wanted = call.body(Restore)
    return json_response(shelf.restore(call.workspace, wanted.scope, wanted.target))


def import_(call: Call) -> Response:
    imported = import_chats(call.workspace, call.body(Import).file)
    call.services.indexer.freshen(0, wait=False)
    return call.report(imported)


def _set_aside(call: Call, default_until: str | None) -> Response:
    wanted = call.body(SetAside)
    typed = wanted.until or default_until
    until = parse_moment(clip(typed, 80), ahead=True) if typed else None
    result = shelf.set_aside(
        call.workspace,
        call.stored_id(),
        "project" if wanted.project else "session",
        until=until,
        undo=wanted.undo,
    )
    return json_response(result)
