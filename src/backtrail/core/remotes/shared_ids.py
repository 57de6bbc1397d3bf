"""Ids that repeat between machines, as Goose's do, travel as `ID@MACHINE`, so that no two sessions merge."""

from collections.abc import Callable

from msgspec import structs

from backtrail.base.regexes import regex
from backtrail.core.remotes.listing import this_machine
from backtrail.core.workspace import Workspace
from backtrail.model import Status
from backtrail.sources.readers.values import digest
from backtrail.store.bundles import Header, Key

_FROM_ELSEWHERE = regex(r"@[0-9a-f]{8}\Z")


class SharedIds:
    def __init__(self, workspace: Workspace) -> None:
        self._sources = workspace.sources
        self._suffix = f"@{digest(this_machine(workspace.paths, workspace.settings).id) % 16**8:08x}"

    def outward(self, key: Key) -> Key:
        source, own_id = key
        repeats = source in self._sources.usable and self._sources.source_class(source).has_local_ids
        return (source, own_id + self._suffix) if repeats and not _FROM_ELSEWHERE.search(own_id) else key

    def inward(self, key: Key) -> Key:
        return key[0], key[1].removesuffix(self._suffix)

    def sent(self, header: Header) -> Header:
        return _renamed(header, self.outward)

    def received(self, header: Header) -> Header:
        return _renamed(header, self.inward)

    def sent_status(self, status: Status) -> Status:
        def shared(source: str, own_id: str) -> str:
            return self.outward((source, own_id))[1]

        return structs.replace(
            status,
            sessions=[structs.replace(each, id=shared(each.source, each.id)) for each in status.sessions],
            queue=[structs.replace(each, id=shared(each.source, each.id)) for each in status.queue],
            todos=[
                structs.replace(each, session_id=shared(each.source, each.session_id))
                for each in status.todos
            ],
        )


def _renamed(header: Header, rename: Callable[[Key], Key]) -> Header:
    """With the ids of the sessions that it is linked to."""
    source, content = header.key[0], header.content
    if content:
        links = {
            name: getattr(content.facts, name) for name in ("parent_id", "forked_from", "continued_from")
        }
        renamed = {name: rename((source, linked))[1] for name, linked in links.items() if linked}
        content = structs.replace(content, facts=structs.replace(content.facts, **renamed))
    return structs.replace(header, key=rename(header.key), content=content)
