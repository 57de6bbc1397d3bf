"""Sorting what sessions did into days, projects and branches."""

import time
from datetime import date, datetime

from backtrail.base.clock import to_datetime
from backtrail.base.days import local_date, start_of_day
from backtrail.base.text.prose import clip, excerpt, is_substantive
from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.commits import commits_of
from backtrail.core.sessions.describe import short_id
from backtrail.core.sessions.families import select_families
from backtrail.core.sessions.filters import NO_FILTERS, Filters
from backtrail.core.sessions.lookup import shown_kinds
from backtrail.core.workspace import Workspace
from backtrail.features.log.open_items import open_items
from backtrail.features.log.shapes import Day, Log, LoggedSession, ProjectDay, Request
from backtrail.features.usage.spending import Priced, priced_requests, total_of
from backtrail.sources.registry import IMPORTED
from backtrail.store import work
from backtrail.store.activity import prompts_between
from backtrail.store.sessions import SessionRow

_REQUEST_CHARACTERS = 160

_Key = tuple[date, str | None, str | None, str | None]


def log(workspace: Workspace, filters: Filters = NO_FILTERS) -> Log:
    """The dates apply to each thing done. Without `since`, it covers as many days as the recap."""
    workspace.ensure_fresh()
    since, until = filters.since, filters.until or float("inf")
    if since is None:
        since = start_of_day(min(until - 1, time.time()), days_back=workspace.settings.days - 1)
    kinds = shown_kinds(workspace.settings, everything=filters.everything)
    families = [
        (row, top)
        for row, top in select_families(workspace, filters).values()
        if top.kind in kinds and top.source not in IMPORTED
        if (row.updated_at or 0) >= since and (row.created_at or 0) < until
    ]
    book = _Book(workspace, families, since, until)
    book.add_requests()
    book.add_changes()
    book.add_usage()
    book.add_open_items()
    return book.log()


class _Book:
    def __init__(
        self, workspace: Workspace, families: list[tuple[SessionRow, SessionRow]], since: float, until: float
    ) -> None:
        self._workspace, self._since, self._until = workspace, since, until
        self._rows = [row for row, _ in families]
        self._top = {row.pk: top for row, top in families}
        self._top_by_id = {row.id: top for row, top in families}
        self._entries: dict[_Key, ProjectDay] = {}

    def add_requests(self) -> None:
        tops = {top.pk for top in self._top.values()} & self._top.keys()
        length = 8 * _REQUEST_CHARACTERS
        for asked in prompts_between(self._workspace.store, tops, self._since, self._until, length):
            session = self._top[asked.session]
            if asked.text.startswith("/") and len(asked.text.split()) == 1:
                continue
            entry, text = self._entry(session, asked.at), excerpt(asked.text, _REQUEST_CHARACTERS)
            if is_substantive(asked.text) and all(text != earlier.text for earlier in entry.requests):
                entry.requests.append(
                    Request(session_id=session.id, turn=asked.turn, at=to_datetime(asked.at), text=text)
                )

    def add_changes(self) -> None:
        store = self._workspace.store
        for edit in work.load_edits(store, self._top, with_patch=False):
            path = self._top_by_id[edit.session_id].local_path(edit.path)
            if (entry := self._entry_for(edit.session_id, edit.at)) and path not in entry.files:
                entry.files.append(path)
        for commit in commits_of(self._workspace, self._rows):
            if entry := self._entry_for(commit.session_id, commit.at):
                entry.commits.append(commit)
        opened = set()
        for request in work.load_pull_requests(store, self._top):
            if request.url not in opened and (entry := self._entry_for(request.session_id, request.at)):
                entry.pull_requests.append(request)
            opened.add(request.url)

    def add_usage(self) -> None:
        groups: dict[_Key, list[Priced]] = {}
        for request in priced_requests(self._workspace, self._top, since=self._since, until=self._until):
            session, at = self._top[request.spent.session], request.spent.at or 0
            self._entry(session, at)
            groups.setdefault(_key(session, at), []).append(request)
        for key, group in groups.items():
            self._entries[key].usage = total_of(group)

    def add_open_items(self) -> None:
        signals = live_signals(self._workspace)
        for row in self._rows:
            at = row.updated_at or 0
            if row is not self._top[row.pk] or at >= self._until:
                continue
            if items := open_items(self._workspace, row, signals.get((row.source, row.id))):
                self._entry(row, at).open += items

    def log(self) -> Log:
        days: dict[date, list[ProjectDay]] = {}
        for (day, *_), entry in self._entries.items():
            days.setdefault(day, []).append(entry)
        return Log(
            [
                Day(day, sorted(entries, key=lambda entry: (entry.name.casefold(), entry.branch or "")))
                for day, entries in sorted(days.items(), reverse=True)
            ]
        )

    def _entry_for(self, session_id: str, moment: datetime | None) -> ProjectDay | None:
        session = self._top_by_id[session_id]
        at = moment.timestamp() if moment else session.updated_at or 0
        return self._entry(session, at) if self._since <= at < self._until else None

    def _entry(self, session: SessionRow, at: float) -> ProjectDay:
        key = _key(session, at)
        if key not in self._entries:
            self._entries[key] = ProjectDay(
                name=session.project or "No project",
                host=session.project_host,
                path=session.project_path,
                branch=session.branch,
            )
        entry = self._entries[key]
        if all(known.id != session.id for known in entry.sessions):
            entry.sessions.append(
                LoggedSession(
                    id=session.id,
                    short_id=short_id(self._workspace, session.id),
                    source=session.source,
                    agent=self._workspace.sources.label(session.source),
                    title=clip(session.title, _REQUEST_CHARACTERS),
                    recorded=bool(session.has_work),
                )
            )
        return entry


def _key(session: SessionRow, at: float) -> _Key:
    return local_date(at), session.project_host, session.project_path, session.branch
