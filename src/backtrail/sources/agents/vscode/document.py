"""A chat's document: a legacy JSON file, or a journal replayed from its start."""

import codecs
import os
from collections.abc import Iterator
from typing import Any, TypedDict

import msgspec
from msgspec import Raw, Struct

from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.sources.base import Reading
from backtrail.sources.readers.records import BROKEN, BadRecord, decode, decode_any

MAX_RECORD_BYTES = 256 << 20
TOO_LONG = "over 256 MB"

_REPLACE, _SET, _PUSH, _UNSET = range(4)
_ADDS_REQUEST = regex(rb'\{"kind": ?2, ?"k": ?\["requests"\], ?"v"')


# Most of a file is rendered prompts, attachments and edits. Decoding leaves out what is not named here.
class _Usage(TypedDict, total=False):
    promptTokens: Any
    outputTokens: Any
    completionTokens: Any


class _Result(TypedDict, total=False):
    errorDetails: Any
    metadata: _Usage | None
    usage: _Usage | None


class _Request(_Usage, total=False):
    requestId: Any
    timestamp: Any
    message: Any
    response: Any
    result: _Result | None
    modelId: Any
    modelState: Any
    confirmation: Any
    isCanceled: Any
    isHidden: Any
    isSystemInitiated: Any
    shouldBeRemovedOnSend: Any


class _Document(TypedDict, total=False):
    version: Any
    sessionId: Any
    creationDate: Any
    lastMessageDate: Any
    customTitle: Any
    computedTitle: Any
    workingDirectory: Any
    hasPendingEdits: Any
    inputState: Any
    requests: list[_Request]


class _Operation(Struct):
    kind: Any = None
    k: list[str | int] | None = None
    v: Raw = Raw()
    i: int | None = None


_OPERATION = msgspec.json.Decoder(_Operation)
_DOCUMENT = msgspec.json.Decoder(_Document)
_REQUESTS = msgspec.json.Decoder(list[_Request])
_RESULT = msgspec.json.Decoder(_Result)
_ANYTHING = msgspec.json.Decoder()


def load_document(path: str, reading: Reading) -> dict[str, Any]:
    document = _replay(path, reading) if path.endswith(".jsonl") else _load_whole(path, reading)
    return document if isinstance(document, dict) else {}


def _load_whole(path: str, reading: Reading) -> Any:
    if os.path.getsize(path) > MAX_RECORD_BYTES:
        reading.skip(TOO_LONG)
        return None
    with open(path, "rb") as file:
        content = file.read()
    try:
        return _value(content, _DOCUMENT) if content.strip() else None
    except BadRecord as problem:
        raise SourceError(f"its JSON is {problem}. Restore the file or move it away.") from None


def _replay(path: str, reading: Reading) -> Any:
    state: Any = None
    for line, is_too_long in _lines(path):
        try:
            if is_too_long:
                raise BadRecord(TOO_LONG)
            state = _apply(state, decode(line, _OPERATION))
        except BadRecord as problem:
            if is_too_long or line.endswith(b"\n"):  # else it is still being written
                reading.skip(str(problem))
            # Later operations name requests by position, so a lost one must keep its place.
            if (
                _ADDS_REQUEST.match(line)
                and isinstance(state, dict)
                and isinstance(state.get("requests"), list)
            ):
                state["requests"].append({})
    return state


def _lines(path: str) -> Iterator[tuple[bytes, bool]]:
    """Each line that is not blank, and whether it is only the start of one that is too long."""
    with open(path, "rb", buffering=1 << 20) as file:
        while line := file.readline(MAX_RECORD_BYTES + 1):
            if len(line) > MAX_RECORD_BYTES and not line.endswith(b"\n"):
                line = line[:100]
                while (rest := file.readline(1 << 20)) and not rest.endswith(b"\n"):
                    pass
                yield line, True
            elif line[:100].strip(b" \t\r\n\0\x1a" + codecs.BOM_UTF8) or len(line) > 100:
                yield line, False


def _apply(state: Any, operation: _Operation) -> Any:
    kind, path = operation.kind, operation.k
    if type(kind) is not int or not _REPLACE <= kind <= _UNSET:
        raise BadRecord(BROKEN if kind is None else f"of unknown kind {str(kind)[:40]}")
    if kind == _REPLACE:
        if not isinstance(document := _value(operation.v, _DOCUMENT), dict):
            raise BadRecord(BROKEN)
        return document
    if state is None or path is None:
        raise BadRecord("before the journal's first state" if state is None else BROKEN)
    if path and not _is_left_out(path):
        try:
            _change(state, path, operation)
        except (LookupError, TypeError):
            raise BadRecord("with a path that does not resolve") from None
    return state


def _is_left_out(path: list[str | int]) -> bool:
    if path[0] == "requests" and len(path) > 2:
        is_in_result = path[2] == "result" and len(path) > 4 and path[3] != "errorDetails"
        if is_in_result:
            return path[4] not in _Usage.__optional_keys__
        return path[2] not in _Request.__optional_keys__
    return path[0] not in _Document.__optional_keys__


def _change(state: Any, path: list[str | int], operation: _Operation) -> None:
    if any(isinstance(step, int) and step < 0 for step in path):
        raise IndexError
    parent, last = state, path[-1]
    for step in path[:-1]:
        parent = parent[step]
    decoder: Any = _REQUESTS if path == ["requests"] else _RESULT if last == "result" else _ANYTHING
    value = None if operation.kind == _UNSET else _value(operation.v, decoder)
    if isinstance(parent, list) and last == len(parent):
        parent.append(None)
    if operation.kind != _PUSH:
        parent[last] = value
        return
    items = parent.get(last) if isinstance(parent, dict) else parent[last]
    items = [] if items is None else items
    if not isinstance(items, list) or not isinstance(value, list | None) or (operation.i or 0) < 0:
        raise BadRecord(BROKEN)
    if operation.i is not None:
        del items[operation.i :]
    items.extend(value or ())
    parent[last] = items


def _value(raw: Raw | bytes, decoder: msgspec.json.Decoder[Any]) -> Any:
    """What has an unexpected shape is decoded whole. An absent value is None."""
    if not len(raw):
        return None
    try:
        return decoder.decode(raw)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return decode_any(bytes(raw))
