"""Signs that an agent's format has moved: transcripts that give no message, or conversation left unread."""

from backtrail.base.text.prose import count
from backtrail.core.ingest.scan import Scan
from backtrail.core.ingest.unread import unread_conversation
from backtrail.store import empty_sessions
from backtrail.store.database import Store

# Fewer than this may just have been opened and closed again.
_SUSPICIOUS_RUN = 3


def drifted_sources(store: Store, scan: Scan, *, thorough: bool = False) -> dict[str, str]:
    """What is wrong, by source."""
    problems = {
        name: f"{place} holds newer conversation than could be read, so recent turns are missing."
        for name, place in unread_conversation(store, scan, thorough=thorough).items()
    }
    for name in empty_sessions.sources_with_silent_sessions(store):
        silent, has_older = empty_sessions.silent_since_last_message(store, name)
        found = {each: item for each in silent if (item := scan.found.get((name, each.id)))}
        garbled = [item for each, item in found.items() if each.has_skipped]
        # An editor saves every chat pane that was ever opened, so there an empty one means nothing.
        empty = [
            item
            for each, item in found.items()
            if not each.has_turns and item.ref.size and item.source.owns_folders
        ]
        suspects = max(garbled, empty, key=len)
        if len(suspects) >= _SUSPICIOUS_RUN or (garbled and not has_older):
            which = (
                f"its newest {len(suspects)} transcripts" if has_older else count(len(suspects), "transcript")
            )
            problems[name] = f"no message could be read from {which}, such as {suspects[0].ref.path}."
    return problems
