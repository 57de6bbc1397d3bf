"""Every conversation, from the global database, the workspaces' lists and the transcripts."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from backtrail.base.clock import DAY
from backtrail.errors import SourceError
from backtrail.sources.agents.cursor.plan_files import PlanFile, PlanFiles
from backtrail.sources.agents.cursor.rows import (
    Json,
    global_headers,
    has_bubbles,
    last_activity,
    plan_registry,
    workspace_headers,
)
from backtrail.sources.agents.cursor.stamps import Stamp, checksum, stamp_conversations
from backtrail.sources.base import Ref, Root, Warn
from backtrail.sources.readers.cursor_common.layout import Mirror, cli_sessions, mirrors
from backtrail.sources.readers.editors.state import STATE_FILE
from backtrail.sources.readers.files import entries, file_ref, fingerprint
from backtrail.sources.readers.sqlite import (
    database_exists,
    database_fingerprint,
    last_written,
    query_database,
    query_when_changed,
)
from backtrail.sources.readers.values import text

# A transcript counts for less than its length, so that a database in another root is preferred.
_TRANSCRIPT_DISCOUNT = 16
# The lists are saved late, so the times in these conversations' headers may be out of date.
_LAST_SAVED = 20


class Found(NamedTuple):
    """What the scan learnt. `storage` is the workspace that lists the conversation."""

    user: Path | None
    header: Json
    storage: str | None
    mirror: Mirror | None
    plan: PlanFile | None
    database_state: str = ""


def global_database(user: Path) -> str:
    return os.path.join(user, "globalStorage", STATE_FILE)


def conversations(root: Root, user_folders: list[Path], warn: Warn) -> Iterator[Ref]:
    transcripts = mirrors(root, warn)
    # The CLI's conversations are listed by its own source, which also reports any trouble with them.
    taken = {session.name for session in cli_sessions(root, lambda _: None)}
    listed, is_whole = set(taken), True
    for user in user_folders:
        try:
            refs = list(_in_databases(root, user, transcripts, warn))
        except SourceError as error:
            warn(str(error))
            is_whole = False
            continue
        yield from (ref for ref in refs if ref.id not in taken)
        listed.update(ref.id for ref in refs)
    # A transcript must not replace the fuller copy in a database that is merely busy.
    for conversation, mirror in transcripts.items() if is_whole else ():
        if conversation not in listed and mirror.parent_id not in taken:
            found = Found(None, {}, None, mirror, None)
            trust = fingerprint(os.path.join(mirror.project, ".workspace-trusted"))
            if ref := file_ref(conversation, mirror.path, warn, extra=trust, hint=found):
                ref.size //= _TRANSCRIPT_DISCOUNT
                yield ref


def workspace_lists(user: Path, warn: Warn, *, since: float = 0) -> dict[str, tuple[str, Json]]:
    """Each conversation's workspace folder and header, from the databases written after `since`."""
    found: dict[str, tuple[str, Json]] = {}
    for storage in entries(user / "workspaceStorage", warn):
        database = os.path.join(storage.path, STATE_FILE)
        try:
            if not database_exists(database) or (since and last_written(database) < since):
                continue
            headers = query_when_changed(database, workspace_headers)
        except SourceError as error:
            warn(str(error))
            continue
        for conversation, header in headers.items():
            if conversation not in found or last_activity(header) > last_activity(found[conversation][1]):
                found[conversation] = (storage.path, header)
    return found


def recent_conversations(headers: dict[str, Json]) -> list[str]:
    oldest = time.time() - DAY
    return [conversation for conversation, header in headers.items() if last_activity(header) > oldest]


def _in_global_database(
    database: str, root: Root, warn: Warn
) -> tuple[dict[str, Json], dict[str, Stamp], Json]:
    """Headers and stamps by conversation, and the plan registry."""
    if not database_exists(database):
        return {}, {}, {}
    headers = query_when_changed(database, global_headers)
    stamps = stamp_conversations(database, set(recent_conversations(headers)), root.cache)
    if not stamps and query_database(database, has_bubbles):
        warn(f"{database} holds messages but no conversations. Run `backtrail doctor --source cursor`.")
    return headers, stamps, query_when_changed(database, plan_registry)


def _in_databases(root: Root, user: Path, transcripts: dict[str, Mirror], warn: Warn) -> Iterator[Ref]:
    database = global_database(user)
    state, written = database_fingerprint(database), last_written(database)
    headers, stamps, registry = _in_global_database(database, root, warn)
    in_workspaces, plans = workspace_lists(user, warn), PlanFiles(root, registry)
    last_saved = sorted(stamps, key=lambda key: -max(stamps[key].rowid, stamps[key].newest_bubble))[
        :_LAST_SAVED
    ]
    for conversation in in_workspaces | headers | stamps:
        storage, older = in_workspaces.get(conversation, (None, {}))
        header, stamp = older | headers.get(conversation, {}), stamps.get(conversation)
        mirror = transcripts.get(conversation)
        if stamp:
            path = database
        elif storage and older.get("conversation"):  # the oldest builds kept the messages in the list
            path = os.path.join(storage, STATE_FILE)
        elif mirror:
            path = mirror.path
        else:
            continue
        plan = plans.find(conversation, text(header.get("name")))
        side_files = "".join(fingerprint(side.path) for side in (mirror, plan) if side)
        yield Ref(
            id=conversation,
            path=path,
            fingerprint=f"{checksum([stamp, header, storage and os.path.basename(storage)])}{side_files}",
            modified=_modified(
                {} if conversation in last_saved else header, written if stamp else last_written(path)
            ),
            size=stamp.size if stamp else 0,
            hint=Found(user, header, storage, mirror, plan, state),
        )


def _modified(header: Json, written: float) -> float:
    """Never earlier than the last message, or a recap would pass the conversation over."""
    # `lastUpdatedAt` alone is often no later than the first prompt.
    is_reliable = header.get("conversationCheckpointLastUpdatedAt") or header.get("checkpointAt")
    return last_activity(header) if is_reliable else max(written, last_activity(header))
