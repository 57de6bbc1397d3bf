"""Finding stored sessions."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct, json

from backtrail.base.git.layout import Checkout
from backtrail.base.paths import recorded_path
from backtrail.base.text.prose import clip, excerpt
from backtrail.model import Ending, SessionKind, Todo
from backtrail.store.database import Store

TITLE_LENGTH = 80


class SessionRow(Struct):
    """A stored session. `pk` is its number inside the store and never shown."""

    pk: int
    source: str
    id: str
    revision: int
    host: str | None
    kind: SessionKind
    archived: bool
    parent_id: str | None
    forked_from: str | None
    source_path: str | None
    present: bool
    cwd: str | None
    repository: str | None
    worktree: str | None
    branch: str | None
    agent_title: str | None
    user_title: str | None
    opening: str | None
    created_at: float | None
    updated_at: float | None
    message_count: int
    ending: Ending
    ending_detail: str | None
    pending_key: int | None
    metadata: str
    chosen: str | None
    generated: str | None
    pinned_at: float | None
    note: str | None

    @property
    def title(self) -> str:
        named = self.chosen or self.user_title or self.generated or self.agent_title
        return clip(named, 200) if named else excerpt(self.opening or "", TITLE_LENGTH) or "Untitled session"

    @property
    def project_path(self) -> str | None:
        return self.repository or self.cwd

    @property
    def project(self) -> str | None:
        return project_name(self.project_path) if self.project_path else None


class Filter(Struct, kw_only=True):
    """`kinds` None admits every kind, and sessions without messages too."""

    sources: Sequence[str] | None = None
    kinds: Sequence[SessionKind] | None = ("main",)
    archived: bool = True
    since: float | None = None
    until: float | None = None


class WorkItems(Struct):
    """`plan_position` is how far the conversation had got when the plan first appeared."""

    todos: list[Todo]
    plan: str | None
    plan_position: int


_SELECT = f"""SELECT {", ".join(SessionRow.__struct_fields__)} FROM sessions
              LEFT JOIN names ON names.session = pk LEFT JOIN pins ON pins.session = pk"""


def project_name(path: str) -> str:
    return recorded_path(path).name.removesuffix(".git") or path


def _select(store: Store, condition: str, values: Sequence[Any] | dict[str, Any]) -> list[SessionRow]:
    found = store.rows(f"{_SELECT} WHERE {condition} ORDER BY updated_at DESC, id", values)
    return [SessionRow(*row) for row in found]


def _array(values: Iterable[Any] | None) -> str | None:
    return None if values is None else json.encode(list(values)).decode()


def select_sessions(store: Store, wanted: Filter) -> list[SessionRow]:
    """Newest first."""
    return _select(
        store,
        """(?1 IS NULL OR source IN (SELECT value FROM json_each(?1)))
           AND (?2 IS NULL OR has_messages AND kind IN (SELECT value FROM json_each(?2)))
           AND (?3 OR NOT archived)
           AND (?4 IS NULL OR updated_at >= ?4) AND (?5 IS NULL OR updated_at < ?5)""",
        (_array(wanted.sources), _array(wanted.kinds), wanted.archived, wanted.since, wanted.until),
    )


def sessions_by_pk(store: Store, numbers: Iterable[int]) -> list[SessionRow]:
    return _select(store, "pk IN (SELECT value FROM json_each(?))", (_array(numbers),))


def session_by_id(store: Store, source: str, session_id: str) -> SessionRow | None:
    found = _select(store, "id = ? AND source = ?", (session_id, source))
    return found[0] if found else None


def sessions_starting_with(store: Store, prefix: str, source: str | None) -> list[SessionRow]:
    return _select(
        store, "id >= ?1 AND id < ?1 || char(1114111) AND (?2 IS NULL OR source = ?2)", (prefix, source)
    )


def children(store: Store, parent: SessionRow) -> list[SessionRow]:
    return _select(store, "parent_id = ? AND source = ? AND kind = 'subagent'", (parent.id, parent.source))


def subagent_ids(store: Store) -> dict[tuple[str, str], list[str]]:
    """By the parent's (source, id)."""
    by_parent: dict[tuple[str, str], list[str]] = {}
    for source, parent_id, child in store.rows(
        """SELECT source, parent_id, id FROM sessions
           WHERE parent_id IS NOT NULL AND kind = 'subagent' ORDER BY created_at, id"""
    ):
        by_parent.setdefault((source, parent_id), []).append(child)
    return by_parent


def neighbouring_ids(store: Store, session_id: str) -> list[str]:
    """The ids that sort next to this one, and so share its longest prefixes."""
    nearest = store.rows(
        "SELECT (SELECT max(id) FROM sessions WHERE id < ?1), (SELECT min(id) FROM sessions WHERE id > ?1)",
        (session_id,),
    )[0]
    return [other for other in nearest if other]


def work_items(store: Store, session: int) -> WorkItems:
    todos, plan, position = store.rows(
        "SELECT todos, plan, plan_position FROM sessions WHERE pk = ?", (session,)
    )[0]
    return WorkItems(json.decode(todos, type=list[Todo]), plan, position)


def count_sessions(store: Store) -> int:
    total: int = store.value("SELECT count(*) FROM sessions WHERE has_messages AND kind != 'subagent'")
    return total


def unlinked_folders(store: Store) -> list[str]:
    """Folders on this machine that were in no repository when last seen."""
    query = "SELECT DISTINCT cwd FROM sessions WHERE repository IS NULL AND host IS NULL AND cwd IS NOT NULL"
    return [cwd for (cwd,) in store.rows(query)]


def link_folder(store: Store, cwd: str, checkout: Checkout) -> None:
    with store.transaction():
        store.rows(
            """UPDATE sessions SET repository = ?, worktree = ?, revision = revision + 1
               WHERE cwd = ? AND host IS NULL AND repository IS NULL""",
            (*checkout, cwd),
        )
