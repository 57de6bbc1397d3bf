"""The base for a service whose chats arrive in a data export, and lie in no folder."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from backtrail.model import Session
from backtrail.sources.base import Reading, Ref, Source, Warn
from backtrail.sources.events import Aside, Event, Prompt, Reply, Retraction, ToolCall

Json = dict[str, Any]


class Node(NamedTuple):
    parent: str | None
    at: float
    message: Json


class ExportedChats(Source):
    """`backtrail import` hands `read` one conversation at a time, as the `hint`."""

    owns_folders = False
    # The field by which one of this service's conversations is known.
    telltale: ClassVar[str]
    address: ClassVar[str]

    @abstractmethod
    def identify(self, chat: Json) -> tuple[str, float | None]:
        """The conversation's id, and when it last changed."""

    @abstractmethod
    def facts(self, chat: Json) -> Iterable[Event]: ...

    @abstractmethod
    def tree(self, chat: Json) -> tuple[dict[str, Node], str | None]:
        """The messages by id, and the one that the person last saw if the export says."""

    @abstractmethod
    def message_events(self, key: str, node: Node) -> Iterable[Event]: ...

    def folders(self) -> list[Path]:
        return []

    def scan(self, warn: Warn) -> list[Ref]:
        return []

    def open_target(self, session: Session, prompt: str | None = None) -> str:
        from urllib.parse import quote

        return self.address + quote(session.id, safe="")

    def read(self, ref: Ref, reading: Reading) -> Iterator[Event]:
        """Each abandoned branch is told and then withdrawn, which leaves it superseded."""
        yield from self.facts(ref.hint)
        nodes, last_seen = self.tree(ref.hint)
        children, current = _children(nodes, last_seen)
        told: list[str] = []
        # A node to tell, or the number of turns to go back to.
        steps: list[str | int] = []

        def descend(parent: str | None) -> None:
            # Of a branch's own forks the newest is told last, as the current chain is.
            for child in sorted(children.get(parent, ()), key=lambda key: (key in current, nodes[key].at))[
                ::-1
            ]:
                steps.extend([child] if child in current else [len(told), child])

        descend(None)
        while steps:
            if isinstance(step := steps.pop(), int):
                if told[step:]:
                    yield Retraction(told[step])
                    del told[step:]
                continue
            for event in self.message_events(step, nodes[step]):
                if isinstance(event, ToolCall):
                    told.append(event.call_id)
                elif isinstance(event, Prompt | Reply | Aside) and event.key and event.text.strip():
                    told.append(event.key)
                yield event
            descend(step)


def _children(nodes: dict[str, Node], last_seen: str | None) -> tuple[dict[str | None, list[str]], set[str]]:
    """Each node's children, with the roots under None; and the chain that leads to the current node."""
    parents = {key: node.parent if node.parent in nodes else None for key, node in nodes.items()}
    if last_seen not in nodes:
        inner = set(parents.values())
        leaves = [key for key in nodes if key not in inner] or list(nodes)
        last_seen = max(reversed(leaves), key=lambda key: nodes[key].at, default=None)
    current: set[str] = set()
    while last_seen is not None:
        current.add(last_seen)
        if parents[last_seen] in current:  # a cycle
            parents[last_seen] = None
        last_seen = parents[last_seen]
    children: dict[str | None, list[str]] = {}
    for key, parent in parents.items():
        children.setdefault(parent, []).append(key)
    return children, current
