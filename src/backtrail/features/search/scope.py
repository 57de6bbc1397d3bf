"""Which sessions and notes a search may return, and whose text counts for each."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property

from msgspec import structs

from backtrail.base.paths import expand, project_name
from backtrail.core.sessions.filters import Filters
from backtrail.core.sessions.lookup import in_project, is_excluded, shown_kinds, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.features.search.period import Period
from backtrail.features.search.query import Query
from backtrail.store import search_reads as reads
from backtrail.store.edits import edits_containing
from backtrail.store.search_reads import NoteRow
from backtrail.store.search_schema import OWNER_SHIFT, Lane, has_index, lane_of
from backtrail.store.sessions import SessionRow

Row = SessionRow | NoteRow

_LANES = {
    "prose": (Lane.PROSE, Lane.TITLE, Lane.ABOUT),
    "commands": (Lane.COMMANDS,),
    "files": (Lane.FILES,),
    "output": (Lane.ERRORS,),
    "code": (Lane.CODE,),
}
# Search as you type asks for the same sessions at every key, and reading thousands takes a while.
_latest: dict[Hashable, list[SessionRow]] = {}


class SearchScope:
    """`rows` are the possible hits. `credit` maps each owner of chunks to one: a subagent to its parent."""

    def __init__(
        self, workspace: Workspace, query: Query, filters: Filters, before: Mapping[int, int] | None = None
    ) -> None:
        self.workspace, self.store, self._query, self._filters = workspace, workspace.store, query, filters
        self.lanes = _LANES[filters.within] if filters.within else tuple(Lane)
        self.has_prose = filters.within in (None, "prose")
        self.has_output = filters.within in (None, "output")
        self.only_output = filters.within == "output"
        self.only_code = filters.within == "code"
        since = max(filter(None, (query.since, filters.since)), default=None)
        until = min(filter(None, (query.until, filters.until)), default=None)
        self.period = Period(self.store, since, until)
        self.rows: dict[int, Row] = {row.pk: row for row in self._in_projects()}
        self.credit = credit_subagents(workspace, list(self.rows))
        for fragment in query.files:
            edited = edits_containing(self.store, self._as_path(fragment))
            self.keep({self.credit[edit.session] for edit in edited if edit.session in self.credit})
        if has_index(self.store):
            self.period.divide(self.credit, before or {})

    def keep(self, wanted: set[int]) -> None:
        self.rows = {pk: row for pk, row in self.rows.items() if pk in wanted}
        self.credit = {owner: pk for owner, pk in self.credit.items() if pk in wanted}
        self.__dict__.pop("sizes", None)

    def chunks(self, expression: str) -> list[int]:
        found, owners = reads.matching_chunks(self.store, expression), self.credit
        if self._filters.within:
            found = [chunk for chunk in found if lane_of(chunk) in self.lanes]
        if outside := self.period.chunks_outside:
            found = [chunk for chunk in found if chunk not in outside]
        is_everything = len(self.sizes) == len(self._all_sizes)
        return found if is_everything else [chunk for chunk in found if chunk >> OWNER_SHIFT in owners]

    @cached_property
    def sizes(self) -> dict[int, tuple[int, int]]:
        """The number of chunks and of characters of each indexed owner in scope."""
        return {owner: size for owner, size in self._all_sizes.items() if owner in self.credit}

    @cached_property
    def _all_sizes(self) -> dict[int, tuple[int, int]]:
        return reads.owner_sizes(self.store)

    def blocks(self, expression: str) -> set[int]:
        found = reads.matching_blocks(self.store, expression) if self.has_output else []
        if len(self.sizes) == len(self._all_sizes):
            return set(found)
        return {block for block in found if self.block_owners[block] in self.credit}

    @cached_property
    def block_owners(self) -> dict[int, int]:
        return reads.block_sessions(self.store)

    def block_time(self, block: int) -> float:
        return self.rows[self.credit[self.block_owners[block]]].updated_at or 0

    def owners_of(self, chunks: Iterable[int], blocks: Iterable[int]) -> set[int]:
        return {chunk >> OWNER_SHIFT for chunk in chunks} | {self.block_owners[block] for block in blocks}

    def _as_path(self, fragment: str) -> str:
        is_home = fragment.startswith("~/")
        return str(expand(fragment, self.workspace.paths.home)) if is_home else fragment.removeprefix("./")

    def _in_projects(self) -> list[Row]:
        sessions, notes = self._sessions(), self._notes()
        if project := self._filters.project:
            sessions, notes = self._narrow(sessions, notes, [project])
        if typed := self._query.projects:
            paths = {row.project_path for row in sessions} | {note.project_path for note in notes}
            names = {project_name(path) for path in paths if path}
            sessions, notes = self._narrow(
                sessions, notes, [n for each in typed for n in _meant(each, names)]
            )
        return [*sessions, *notes]

    def _narrow(
        self, sessions: list[SessionRow], notes: list[NoteRow], projects: list[str]
    ) -> tuple[list[SessionRow], list[NoteRow]]:
        kept = [row for project in projects for row in in_project(self.workspace, sessions, project)]
        home = self.workspace.paths.home
        paths = {row.project_path for row in kept} | {str(expand(project, home)) for project in projects}
        names = {project.casefold() for project in projects}
        return kept, [
            note
            for note in notes
            if note.project_path
            and (note.project_path in paths or project_name(note.project_path).casefold() in names)
        ]

    def _sessions(self) -> list[SessionRow]:
        filters, typed = self._filters, self._query.sources
        if filters.kind not in (None, "session") or filters.tags:
            return []
        wanted = structs.replace(filters, project=None, since=self.period.since, until=self.period.until)
        rows = findable_sessions(self.workspace, wanted)
        if self._query.branches:
            known = {row.branch for row in rows if row.branch}
            meant = {name.casefold() for each in self._query.branches for name in _meant(each, known)}
            rows = [row for row in rows if (row.branch or "").casefold() in meant]
        return [row for row in rows if row.source in typed] if typed else rows

    def _notes(self) -> list[NoteRow]:
        filters = self._filters
        is_for_sessions = filters.sources or self._query.sources or filters.cwd or filters.pinned
        if filters.kind not in (None, "note") or is_for_sessions or filters.branch or self._query.branches:
            return []
        return [
            note
            for note in reads.load_notes(self.store)
            if set(filters.tags) <= set(note.tags)
            and self.period.holds(note.updated_at)
            and not is_excluded(self.workspace, note.project_path)
        ]


def findable_sessions(workspace: Workspace, filters: Filters) -> list[SessionRow]:
    """Archiving a session takes it off the lists, but it can still be found. Do not change the result."""
    settings = workspace.settings
    key = (workspace.paths, settings, filters, reads.sessions_fingerprint(workspace.store))
    if (rows := _latest.get(key)) is None:
        kinds = shown_kinds(settings, everything=filters.everything)
        rows = visible_sessions(workspace, structs.replace(filters, everything=True))
        rows = [row for row in rows if row.kind in kinds]
        _latest.clear()
        _latest[key] = rows
    return rows


def credit_subagents(workspace: Workspace, shown: Sequence[int]) -> dict[int, int]:
    """Map each of `shown` to itself, and every subagent below one of them to the topmost."""
    credit = {pk: pk for pk in shown}
    parents = reads.subagent_parents(workspace.store)
    for child in parents:
        line = [child]
        while line[-1] in parents and parents[line[-1]] not in line:
            line.append(parents[line[-1]])
        if top := next((pk for pk in reversed(line) if credit.get(pk) == pk), None):
            credit[child] = top
    return credit


def _meant(typed: str, names: set[str]) -> list[str]:
    """A whole name or path, or else every name that holds what was typed."""
    wanted = typed.casefold()
    partial = [name for name in names if wanted in name.casefold()]
    return [typed] if not partial or wanted in map(str.casefold, partial) else partial
