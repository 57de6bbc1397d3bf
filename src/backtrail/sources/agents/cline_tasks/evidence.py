"""What a task's chat does not show, from the requests to the model and the list of touched files."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from backtrail.base.log import log_ignored
from backtrail.base.regexes import regex
from backtrail.errors import SourceError
from backtrail.sources.base import Reading
from backtrail.sources.readers.documents import Json, read_document
from backtrail.sources.readers.files import read_side_json
from backtrail.sources.readers.records import decode_embedded
from backtrail.sources.readers.values import block_text, integer, mappings, nested, text

_ASKS_PERMISSION = ("tool", "command", "use_mcp_server")
_DENIAL = regex(r'^(?:The user denied this operation|\{"status":"denied")', re.MULTILINE)
_FOLDER = regex(r"^# Current (?:Working|Workspace) Directory \((.+)\) Files$", re.MULTILINE)
_MODEL = regex(r"^<model>(.{1,200})</model>$", re.MULTILINE)


class Evidence(NamedTuple):
    """`refused` has the times of the calls turned down. `edited` is None where files were not tracked."""

    cwd: str
    model: str
    refused: set[int]
    edited: set[str] | None


def gather_evidence(folder: Path, messages: list[Json]) -> Evidence:
    asked = sorted(integer(each.get("ts")) or 0 for each in messages if each.get("ask") in _ASKS_PERMISSION)
    cwd, model, refused = "", "", set()
    for at, said in _requests(folder, messages):
        cwd = cwd or _first(_FOLDER, said)
        model = _first(_MODEL, said) or model
        if _DENIAL.search(said) and (place := bisect_left(asked, at)):
            refused.add(asked[place - 1])
    files = mappings(nested(read_side_json(folder / "task_metadata.json"), "files_in_context"))
    edited = {text(file.get("path")) for file in files if "_edited" in text(file.get("record_source"))}
    return Evidence(cwd, model, refused, edited if files else None)


def _requests(folder: Path, messages: list[Json]) -> Iterator[tuple[int, str]]:
    """What was sent to the model, and when. Releases differ in which of the two files has it."""
    for message in messages:
        if message.get("say") == "api_req_started":
            yield (
                integer(message.get("ts")) or 0,
                text(nested(decode_embedded(message.get("text")), "request")),
            )
    try:
        sent = read_document(folder / "api_conversation_history.json", None, {"role", "content"}, Reading())
    except SourceError:
        log_ignored()
        return
    for message in sent.records:
        if message.get("role") == "user":
            results = [block_text(block.get("content")) for block in mappings(message.get("content"))]
            yield integer(message.get("ts")) or 0, "\n".join([block_text(message.get("content")), *results])


def _first(pattern: re.Pattern[str], said: str) -> str:
    return found[1] if (found := pattern.search(said)) else ""
