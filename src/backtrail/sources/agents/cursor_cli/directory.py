"""Recovering the folder that a session was started in, which older builds recorded only as an MD5."""

import os
from collections.abc import Iterator, Sequence
from hashlib import md5

from backtrail.sources.base import Root
from backtrail.sources.events import Event
from backtrail.sources.readers.cursor_common.layout import META_FILE, Mirror, data_folder
from backtrail.sources.readers.cursor_common.projects import editor_folders, touched_folders, trusted_folder
from backtrail.sources.readers.editors.folders import user_folders
from backtrail.sources.readers.files import entries, read_side_json
from backtrail.sources.readers.values import mapping, text


def find_directory(
    root: Root, session: str, stated: Sequence[str], mirror: Mirror | None, events: Sequence[Event]
) -> str | None:
    """`stated` are the folders that the store itself names. Any other must match the hash."""
    if recorded := text(recorded_facts(session).get("cwd")):
        return recorded
    group = os.path.dirname(session)
    if os.path.basename(group) == "acp-sessions":  # these have no hash
        return next(filter(None, (*stated, mirror and trusted_folder(mirror.project))), None)
    for candidate in filter(None, _candidates(root, group, stated, events)):
        for form in (candidate.rstrip("/") or "/", os.path.realpath(candidate.replace("\0", ""))):
            if md5(form.encode("utf-8", "replace"), usedforsecurity=False).hexdigest() == os.path.basename(
                group
            ):
                return form
    return next(filter(None, stated), None)


def recorded_facts(session: str) -> dict[str, object]:
    return mapping(read_side_json(os.path.join(session, META_FILE)))


def _candidates(root: Root, group: str, stated: Sequence[str], events: Sequence[Event]) -> Iterator[str]:
    """The cheapest first."""
    yield from stated
    for sibling in entries(group, lambda _: None):
        yield text(recorded_facts(sibling.path).get("cwd"))
    yield from touched_folders(events)
    for project in entries(data_folder(root) / "projects", lambda _: None):
        yield trusted_folder(project.path)
    yield from editor_folders(user_folders(root, ["Cursor"]))
    yield str(root.home)
