"""A session that several roots have. One copy is the session, and the others may have gone on separately."""

from collections import Counter
from collections.abc import Iterator

from backtrail.core.ingest.scan import Found, Identity, Scan, is_current, parser_version, place_of
from backtrail.store import checkpoints
from backtrail.store.database import Store
from backtrail.store.records import Checkpoint


def unread_copies(store: Store, scan: Scan) -> list[Found]:
    """Those that changed since they were last read, of sessions whose chosen copy has been read."""
    others = list(_others(scan))
    known = checkpoints.load_checkpoints(store) if others else {}
    return [
        item
        for item in others
        if is_current(scan.found[item.identity], known.get(item.identity))
        and not is_current(item, known.get(_name_of(item)))
    ]


def note_as_read(store: Store, item: Found) -> None:
    seen = Checkpoint(
        path=place_of(item.ref),
        fingerprint=item.ref.fingerprint,
        version=parser_version(item.source),
        modified=item.ref.modified,
    )
    checkpoints.save_checkpoint(store, *_name_of(item), seen)


def _others(scan: Scan) -> Iterator[Found]:
    roots = Counter(listing.source.name for listing in scan.listings)
    for source, refs, *_ in scan.listings:
        for ref in refs if roots[source.name] > 1 else ():
            chosen = scan.found.get((source.name, ref.id))
            if not chosen or chosen.source is source:
                continue
            # A mirror that is up to date has the same size and time.
            if (ref.size, ref.modified) != (chosen.ref.size, chosen.ref.modified):
                yield Found(source, ref)


def _name_of(item: Found) -> Identity:
    """For a checkpoint of its own. No session's id has a line break."""
    return item.source.name, f"{item.ref.id}\n{place_of(item.ref)}"
