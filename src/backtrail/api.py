"""The public Python face. Each method follows its command, and returns the shapes of its JSON."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Self

from backtrail.base.clock import parse_moment
from backtrail.core.ingest.refresh import RefreshOptions, RefreshReport
from backtrail.core.live.signals import live_signals
from backtrail.core.live.status import current_status
from backtrail.core.llm.choose import choose_model
from backtrail.core.notes.create import SavedNote
from backtrail.core.sessions.describe import describe, describe_fully
from backtrail.core.sessions.lookup import find_session, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.memory.note_saving import save_note
from backtrail.features.memory.note_search import NoteHit, search_notes
from backtrail.features.recap.build import build_recap
from backtrail.features.recap.page import write_page
from backtrail.features.recap.shapes import Group, Recap
from backtrail.features.recap.written import apply_written, write_cards
from backtrail.features.resume.handoff import DEFAULT_BUDGET, Handoff, write_handoff
from backtrail.features.resume.resume import plan_resume
from backtrail.features.search import engine, indexing
from backtrail.features.search.ask.answer import ask
from backtrail.features.search.ask.shapes import Answer
from backtrail.features.search.blame import BlamedSession, blame
from backtrail.features.search.results import Hit, Kind, Mode, Within
from backtrail.features.titles.rename import rename
from backtrail.features.upkeep import pins
from backtrail.model import Launch, Session, SessionDetail, Status

# A date or an age such as "3d", as on the command line, or a datetime.
Moment = str | datetime | None
Sources = str | Sequence[str]


class Backtrail:
    """Uses the same folders and settings as the command line. Give each thread its own.

    The first question reads the agents' files; call `refresh` to see what they wrote since.
    `recap` and `live` always look afresh. `env` stands in for the process's environment.
    """

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self._workspace = Workspace(env)
        self._has_refreshed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._workspace.close()

    @property
    def warnings(self) -> list[str]:
        """Problems that did not stop the work, since the last `refresh`."""
        return list(self._workspace.warnings)

    def refresh(self, *, full: bool = False) -> RefreshReport:
        """Read what changed and bring keyword search up to date, as `index --no-embed` does."""
        self._workspace.warnings.clear()
        report = self._workspace.refresh(RefreshOptions(full=full, wait=None))
        indexing.catch_up(self._workspace)
        self._has_refreshed = True
        return report

    def sessions(
        self,
        *,
        limit: int | None = None,
        offset: int = 0,
        source: Sources = (),
        project: str | None = None,
        cwd: str | os.PathLike[str] | None = None,
        since: Moment = None,
        until: Moment = None,
        everything: bool = False,
    ) -> list[Session]:
        """Newest first. `everything` adds archived and automated sessions."""
        if offset < 0 or (limit or 0) < 0:
            raise InputError("limit and offset cannot be negative. Give 0 or more.")
        workspace = self._ready()
        rows = visible_sessions(
            workspace,
            sources=_names(source),
            project=project,
            cwd=os.fspath(cwd) if cwd else None,
            since=_seconds(since),
            until=_seconds(until, end_of_day=True),
            everything=everything,
        )
        return describe(workspace, rows[offset:][:limit], live_signals(workspace))

    def session(self, session_id: str, /, *, tools: bool = False, superseded: bool = False) -> SessionDetail:
        """`tools` adds the output of tool calls."""
        workspace = self._ready()
        row = find_session(workspace, session_id)
        return describe_fully(
            workspace, row, live_signals(workspace), superseded=superseded, with_output=tools
        )

    def recap(
        self,
        *,
        days: int | None = None,
        limit: int | None = None,
        source: Sources = (),
        group: Group = "project",
        summarizer: str | None = None,
        model: str | None = None,
    ) -> Recap:
        """Also writes the page, without opening it."""
        workspace = self._workspace
        recap = build_recap(workspace, days=days, limit=limit, sources=_names(source), group=group)
        chosen = choose_model(workspace, summarizer, model)
        if chosen and apply_written(workspace, recap, chosen):
            write_cards(workspace, recap, chosen)
        write_page(workspace, recap)
        return recap

    def live(self) -> Status:
        return current_status(self._workspace)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        offset: int = 0,
        project: str | None = None,
        source: Sources = (),
        since: Moment = None,
        until: Moment = None,
        kind: Kind | None = None,
        within: Within | None = None,
        mode: Mode = "auto",
    ) -> list[Hit]:
        results = engine.search(
            self._ready(),
            query,
            limit=limit,
            offset=offset,
            project=project,
            sources=_names(source),
            since=_seconds(since),
            until=_seconds(until, end_of_day=True),
            kind=kind,
            within=within,
            mode=mode,
        )
        for notice in results.notices:
            self._workspace.warn(notice)
        return results.hits

    def blame(self, path: str | os.PathLike[str]) -> list[BlamedSession]:
        return blame(self._ready(), os.fspath(path)).sessions

    def ask(
        self,
        question: str,
        *,
        project: str | None = None,
        summarizer: str | None = None,
        model: str | None = None,
    ) -> Answer:
        workspace = self._ready()
        return ask(workspace, question, choose_model(workspace, summarizer, model), project=project)

    def resume_command(self, session_id: str, /) -> Launch:
        """Run its `argv` in its `cwd`, or give its `command` to a shell."""
        return plan_resume(self._ready(), session_id).launch

    def handoff(self, session_id: str, /, *, budget: int = DEFAULT_BUDGET) -> Handoff:
        return write_handoff(self._ready(), session_id, budget=budget)

    def rename(self, session_id: str, /, title: str | None) -> Session:
        """None removes your name again."""
        return rename(self._ready(), session_id, title)

    def pin(self, session_id: str, /, note: str | None = None) -> Session:
        return pins.pin(self._ready(), session_id, note)

    def unpin(self, session_id: str, /) -> Session:
        return pins.unpin(self._ready(), session_id)

    def create_note(
        self, content: str, *, title: str | None = None, tags: Sequence[str] = (), project: str | None = None
    ) -> SavedNote:
        return save_note(self._workspace, content, title=title, tags=tags, project=project)

    def search_notes(self, query: str, *, limit: int = 10, tags: Sequence[str] = ()) -> list[NoteHit]:
        return search_notes(self._workspace, query, limit=limit, tags=tags)

    def _ready(self) -> Workspace:
        if not self._has_refreshed:
            self._workspace.refresh()
            self._has_refreshed = True
        return self._workspace


def _names(source: Sources) -> Sequence[str]:
    return (source,) if isinstance(source, str) else source


def _seconds(moment: Moment, *, end_of_day: bool = False) -> float | None:
    if isinstance(moment, str):
        return parse_moment(moment, end_of_day=end_of_day)
    return moment.timestamp() if moment else None
