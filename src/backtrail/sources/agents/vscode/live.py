"""Chats whose last request was still pending, or needed input, when VS Code last saved them."""

import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from backtrail.base.log import log_ignored
from backtrail.errors import SourceError
from backtrail.sources.agents.vscode.document import load_document
from backtrail.sources.agents.vscode.requests import (
    NEEDS_INPUT,
    PENDING,
    Exchange,
    request_state,
    shown_requests,
)
from backtrail.sources.base import LiveSignal, Reading, Ref
from backtrail.sources.events import ToolCall
from backtrail.sources.readers.editors.flags import LONGEST_LIFE, Flag, FlagJudge
from backtrail.sources.readers.values import moment

_PROCESS_NAME = r"(?:code|(?:vs)?codium)(?:[ -]+(?:insiders|oss))?(?: helper.*|\.exe)?"
_FLAGS: dict[int | None, Flag] = {PENDING: "working", NEEDS_INPUT: "waiting"}


def running_chats(refs: Iterable[Ref]) -> Iterator[LiveSignal]:
    judge, oldest = FlagJudge(_PROCESS_NAME), time.time() - LONGEST_LIFE
    for ref in refs:
        if ref.hint.document and ref.modified > oldest and (found := _last_flag(ref.path, ref.fingerprint)):
            flag, asked_at, reason = found
            # Typing a draft also saves the file, so its time cannot show that the flag is current.
            if signal := judge.signal(ref.id, flag, asked_at, saved=ref.modified, reason=reason):
                yield signal


@lru_cache(maxsize=256)
def _last_flag(path: str, _fingerprint: str) -> tuple[Flag, float, str | None] | None:
    try:
        requests = shown_requests(load_document(path, Reading()))
    except (OSError, SourceError):
        log_ignored()
        return None  # the refresh reports it
    if not requests:
        return None
    flag, asked_at = _FLAGS.get(request_state(requests[-1])), moment(requests[-1].get("timestamp"))
    if not flag or not asked_at:
        return None
    return flag, asked_at, _reason(requests[-1]) if flag == "waiting" else None


def _reason(request: dict[str, Any]) -> str:
    calls = [event for event in Exchange(request, "").events() if isinstance(event, ToolCall)]
    if not calls:
        return "input needed"
    return "question" if calls[-1].kind == "question" else "permission prompt"
