"""OpenCode 2's tables, in which a message holds its parts. They are put in the shape of version 1's."""

from collections.abc import Iterator

import apsw

from backtrail.sources.agents.opencode.conversation import Json, Message
from backtrail.sources.base import Reading
from backtrail.sources.readers.records import decode_embedded, decode_object
from backtrail.sources.readers.sqlite import select_rows
from backtrail.sources.readers.values import block_text, mapping, mappings, nested, text

_SUBAGENT_PREFACE = "You are a subagent spawned by another session.\n"


def select_messages(
    connection: apsw.Connection, session_id: str, reading: Reading, before_upgrade: list[Message]
) -> list[Message]:
    names, clauses = ("id", "type", "time_created", "data"), "WHERE session_id = ? ORDER BY seq"
    older_parts = {message.info["id"]: message.parts for message in before_upgrade}
    messages = []
    for row in select_rows(connection, "session_message", names, clauses, session_id):
        if data := decode_object(row["data"], reading):
            key = str(row["id"])
            info = {"time": {"created": row["time_created"]}} | data
            info |= {"id": key, "role": row["type"], "modelID": nested(data, "model.id")}
            parts = list(_parts(key, row["type"], data))
            _keep_ids(parts, older_parts.get(key, []))
            messages.append(Message(info, parts))
    return messages


def _parts(key: str, kind: str, data: Json) -> Iterator[Json]:
    if kind == "user":
        yield {"type": "text", "id": key, "text": text(data.get("text")).removeprefix(_SUBAGENT_PREFACE)}
    for index, block in enumerate(mappings(data.get("content")) if kind == "assistant" else []):
        if block.get("type") == "tool":
            yield _tool(block) | {"id": f"{key}/{text(block.get('id')) or index}"}
        elif block.get("type") == "text":
            yield block | {"id": f"{key}/{index}"}


def _tool(block: Json) -> Json:
    state = mapping(block.get("state"))
    state |= {
        "input": decode_embedded(state.get("input")),
        "output": block_text(state.get("content")),
        "error": nested(state, "error.message"),
        "time": {"start": nested(block, "time.created"), "end": nested(block, "time.completed")},
    }
    return {"type": "tool", "tool": block.get("name"), "state": state}


def _keep_ids(parts: list[Json], older: list[Json]) -> None:
    """The upgrade drops the parts' ids, by which stored turns are known. The old tables still have them."""
    for kind in ("text", "tool"):
        ids = (part["id"] for part in older if part["type"] == kind)
        for part in parts:
            if part["type"] == kind:
                part["id"] = next(ids, part["id"])
