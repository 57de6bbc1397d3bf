"""Finding stored sessions."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct, json

from backtrail.base.git.layout import Checkout
from backtrail.base.paths import project_name
from backtrail.base.text.prose import clip, excerpt
from backtrail.model import Ending, SessionKind, Todo
from backtrail.store.database import Store

TITLE_LENGTH = 80
_LARGEST_INTEGER = 2**63 - 1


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
    subject: str | None
    continued_from: str | None
    has_work: bool
    origin_repository: str | None
    is_cloned_here: bool
    shared_by: str | None

    @property
    def title(self) -> str:
        named = self.chosen or self.user_title or self.generated or self.subject or self.agent_title
        return clip(named, 200) if named else excerpt(self.opening or "", TITLE_LENGTH) or "Untitled session"

    @property
    def project_path(self) -> str | None:
        return self.repository or self.cwd

    @property
    def project(self) -> str | None:
        return project_name(self.project_path) if self.project_path else None

    @property
    def project_host(self) -> str | None:
        """The machine that `project_path` is on. Another's session counts towards a clone on this one."""
        return None if self.is_cloned_here else self.host

    def local_path(self, path: str) -> str:
        """Where a file or folder that the session named lies in the clone on this machine."""
        if self.host and self.is_cloned_here and self.repository:
            for top in filter(None, (self.worktree, self.origin_repository)):
                if f"{path}/".replace("\\", "/").startswith(f"{top}/".replace("\\", "/")):
                    return self.repository + path[len(top) :].replace("\\", "/").replace("/", os.sep)
        return path


class Place(Struct, frozen=True):
    """Where a session ran. Many share one, so filters on folders are decided for each place."""

    cwd: str | None
    repository: str | None
    worktree: str | None

    @property
    def project_path(self) -> str | None:
        return self.repository or self.cwd

    @property
    def project(self) -> str | None:
        return project_name(self.project_path) if self.project_path else None


class Selection(Struct, kw_only=True):
    """Sessions that have messages. `sources` and `places` None admit all."""

    sources: Sequence[str] | None
    kinds: Sequence[SessionKind]
    archived: bool
    pinned: bool
    since: float | None
    until: float | None
    places: Sequence[Place] | None = None
    branch: str | None = None


class WorkItems(Struct):
    """`plan_position` is how far the conversation had got when the plan first appeared."""

    todos: list[Todo]
    plan: str | None
    plan_position: int


_SELECT = f"""SELECT {", ".join(SessionRow.__struct_fields__)} FROM sessions
              LEFT JOIN names ON names.session = pk LEFT JOIN pins ON pins.session = pk"""


def _select(store: Store, condition: str, values: Sequence[Any], page: str = "") -> list[SessionRow]:
    found = store.rows(f"{_SELECT} WHERE {condition} ORDER BY updated_at DESC, id {page}", values)
    return [SessionRow(*row) for row in found]


def _array(values: Iterable[Any] | None) -> str | None:
    return None if values is None else json.encode(list(values)).decode()


_SELECTED = """has_messages AND kind IN (SELECT value FROM json_each(?2))
    AND (?1 IS NULL OR source IN (SELECT value FROM json_each(?1)))
    AND (?3 OR NOT archived)
    AND (NOT ?4 OR pk IN (SELECT session FROM pins))
    AND (?5 IS NULL OR updated_at >= ?5)
    AND (?6 IS NULL OR updated_at < ?6 OR created_at < ?6 AND EXISTS (
        SELECT 1 FROM turns
        WHERE turns.session = sessions.pk AND at < ?6 AND at >= coalesce(?5, 0) AND NOT inherited))
    AND (?8 IS NULL OR branch = ?8)
    AND (?7 IS NULL OR (coalesce(cwd, ''), coalesce(repository, ''))
                       IN (SELECT value ->> 0, value ->> 1 FROM json_each(?7)))"""


def _values(wanted: Selection) -> tuple[Any, ...]:
    places = None
    if wanted.places is not None:
        places = [(place.cwd or "", place.repository or "") for place in wanted.places]
    sources, kinds = _array(wanted.sources), _array(wanted.kinds)
    span = wanted.since, wanted.until
    return sources, kinds, wanted.archived, wanted.pinned, *span, _array(places), wanted.branch


def select_sessions(
    store: Store, wanted: Selection, *, limit: int | None = None, offset: int = 0
) -> list[SessionRow]:
    """Newest first."""
    page = (-1 if limit is None else min(limit, _LARGEST_INTEGER), min(offset, _LARGEST_INTEGER))
    return _select(store, _SELECTED, (*_values(wanted), *page), "LIMIT ?9 OFFSET ?10")


def count_selected(store: Store, wanted: Selection) -> int:
    total: int = store.value(f"SELECT count(*) FROM sessions WHERE {_SELECTED}", _values(wanted))
    return total


def select_places(store: Store, wanted: Selection) -> list[Place]:
    query = f"SELECT DISTINCT cwd, repository, worktree FROM sessions WHERE {_SELECTED}"
    return [Place(*row) for row in store.rows(query, _values(wanted))]


def every_session(store: Store, since: float | None = None) -> list[SessionRow]:
    """Newest first, of every kind, and those without messages too."""
    return _select(store, "?1 IS NULL OR updated_at >= ?1", (since,))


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


def continuations(store: Store) -> dict[tuple[str, str], str]:
    """The id of the latest session that carries on from each (source, id)."""
    found = store.rows(
        """SELECT source, continued_from, id FROM sessions
           WHERE continued_from IS NOT NULL AND has_messages ORDER BY created_at, id"""
    )
    return {(source, earlier): later for source, earlier, later in found}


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


def stored_sources(store: Store) -> set[str]:
    return {source for (source,) in store.rows("SELECT DISTINCT source FROM sessions")}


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


def local_projects(store: Store) -> list[str]:
    """Every folder on this machine that a session was in, and the top of its checkout."""
    places = store.rows("SELECT DISTINCT cwd, repository, worktree FROM sessions WHERE host IS NULL")
    return sorted({folder for place in places for folder in place if folder})
