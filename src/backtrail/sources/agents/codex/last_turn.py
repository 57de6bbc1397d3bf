"""How a rollout's last turn stands, read from the file's end."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from backtrail.sources.readers.tail import latest_objects
from backtrail.sources.readers.values import mapping, mappings, moment, text


class LastTurn(Struct):
    """`since` is when it began or, if it is closed, when it ended. `called_at` dates its open call."""

    is_open: bool = False
    since: float | None = None
    called_at: float | None = None
    asks_user: bool = False
    asks_approval: bool = False
    proposes_plan: bool = False
    parting_question: str | None = None


@lru_cache(maxsize=256)
def read_last_turn(path: str, _fingerprint: str) -> LastTurn:
    turn, answered = LastTurn(), set()
    is_closed = False
    for record in latest_objects(path):
        payload, at = mapping(record.get("payload")), moment(record.get("timestamp"))
        kind, item = text(payload.get("type")), mapping(payload.get("item"))
        if kind in ("task_complete", "turn_aborted"):
            if is_closed or turn.is_open:
                break
            is_closed, turn.since = True, at
            if kind == "turn_aborted" or payload.get("error"):
                break
        elif kind == "task_started":
            if not is_closed:
                turn.is_open, turn.since = True, at
            break
        elif is_closed:
            turn.proposes_plan |= item.get("type") == "Plan"
            for question in mappings(item.get("questions"))[:1]:
                turn.parting_question = text(question.get("title")) or text(question.get("question"))
        elif record.get("type") == "turn_context":
            turn.asks_approval &= _user_approves(payload)
        elif kind.endswith("_call_output"):
            answered.add(text(payload.get("call_id")))
        elif kind.endswith("_call"):
            # In a very long turn its start lies beyond the part that is read.
            turn.is_open, turn.since = True, at
            if text(payload.get("call_id")) not in answered:
                turn.called_at = turn.called_at or at
                turn.asks_user |= payload.get("name") == "request_user_input"
                turn.asks_approval |= "require_escalated" in text(
                    payload.get("input") or payload.get("arguments")
                )
    return turn


def _user_approves(context: dict[str, Any]) -> bool:
    return context.get("approval_policy") != "never" and context.get("approvals_reviewer") in (None, "user")
