"""The public Python face. Each method follows its command, and loads its feature when first called."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Self

from backtrail.core.sessions.filters import Filters, Kind, Moment, Within
from backtrail.core.workspace import Workspace
from backtrail.model import DEFAULT_BRIEF_TOKENS, Launch, Session, SessionDetail, Status

if TYPE_CHECKING:
    from backtrail.core.ingest.refresh import RefreshReport
    from backtrail.core.notes.create import SavedNote
    from backtrail.core.remotes.listing import Remote
    from backtrail.core.sessions.changes import Changes
    from backtrail.features.chats.importing import Imported
    from backtrail.features.log.shapes import Log
    from backtrail.features.memory.note_search import NoteHit
    from backtrail.features.recap.shapes import Group, Recap
    from backtrail.features.resume.handoff import Handoff
    from backtrail.features.search.ask.shapes import Answer
    from backtrail.features.search.blame import BlamedSession
    from backtrail.features.search.fixes.shapes import Fix
    from backtrail.features.search.results import Hit, Mode
    from backtrail.features.sync.remotes import Synced
    from backtrail.features.usage.report import By, UsageReport

Sources = str | Sequence[str]


class Backtrail:
    """Uses the same folders and settings as the command line. Give each thread its own.

    The first question reads the agents' files; call `refresh` to see what they wrote since.
    `recap` and `live` always look afresh. `env` stands in for the process's environment.
    """

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self._workspace = Workspace(env)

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
        from backtrail.features.search.indexer import update

        self._workspace.warnings.clear()
        return update(self._workspace, full=full)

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
        branch: str | None = None,
        everything: bool = False,
        team: bool = False,
    ) -> list[Session]:
        """Newest first. `everything` adds archived and automated sessions."""
        from backtrail.features.browse.listing import list_sessions

        folder = os.fspath(cwd) if cwd else None
        filters = Filters.parse(
            source=source,
            project=project,
            cwd=folder,
            since=since,
            until=until,
            branch=branch,
            everything=everything,
        )
        workspace = self._workspace
        if team:
            from backtrail.features.sync.team import for_listing

            workspace = for_listing(workspace, filters)
        return list_sessions(workspace, filters, limit=limit, offset=offset).sessions

    def session(
        self, session_id: str, /, *, tools: bool = False, superseded: bool = False, team: bool = False
    ) -> SessionDetail:
        """`tools` adds the output of tool calls."""
        from backtrail.features.browse.reading import read_session

        return read_session(self._holding(session_id, team), session_id, tools=tools, superseded=superseded)

    def diff(
        self, session_id: str, /, path: str | None = None, *, turn: int | None = None, team: bool = False
    ) -> Changes:
        from backtrail.features.changes.diff import diff

        return diff(self._holding(session_id, team), session_id, path, turn=turn)

    def log(
        self, *, project: str | None = None, source: Sources = (), since: Moment = None, until: Moment = None
    ) -> Log:
        from backtrail.features.log.build import log

        return log(self._workspace, Filters.parse(project=project, source=source, since=since, until=until))

    def usage(
        self,
        *,
        by: By = "day",
        project: str | None = None,
        source: Sources = (),
        since: Moment = None,
        until: Moment = None,
    ) -> UsageReport:
        from backtrail.features.usage.report import usage

        filters = Filters.parse(project=project, source=source, since=since, until=until)
        return usage(self._workspace, filters, by=by)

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
        from backtrail.core.llm.choose import choose_model
        from backtrail.features.recap.build import build_recap
        from backtrail.features.recap.page import write_page
        from backtrail.features.recap.written import apply_written, write_cards

        workspace = self._workspace
        recap = build_recap(
            workspace, days=days, limit=limit, sources=Filters.parse(source=source).sources, group=group
        )
        chosen = choose_model(workspace, summarizer, model)
        if chosen and apply_written(workspace, recap, chosen):
            write_cards(workspace, recap, chosen)
        write_page(workspace, recap)
        return recap

    def live(self) -> Status:
        from backtrail.core.live.status import current_status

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
        branch: str | None = None,
        kind: Kind | None = None,
        within: Within | None = None,
        mode: Mode = "auto",
        team: bool = False,
    ) -> list[Hit]:
        from backtrail.features.search.engine import search

        filters = Filters.parse(
            project=project, source=source, since=since, until=until, branch=branch, kind=kind, within=within
        )
        workspace = self._workspace
        if team:
            from backtrail.features.sync.team import for_search

            workspace, mode = for_search(workspace, query, filters), "keyword"
        results = search(workspace, query, filters, limit=limit, offset=offset, mode=mode)
        for notice in results.notices:
            self._workspace.warn(notice)
        return results.hits

    def blame(self, path: str | os.PathLike[str], *, team: bool = False) -> list[BlamedSession]:
        """Of a file, a line as `PATH:LINE`, or a commit's hash."""
        from backtrail.features.search.blame import blame

        workspace = self._workspace
        if team:
            from backtrail.features.sync.team import for_blame

            workspace = for_blame(workspace, os.fspath(path), Filters())
        return blame(workspace, os.fspath(path)).sessions

    def fixes(self, error: str, *, project: str | None = None, limit: int = 3) -> list[Fix]:
        from backtrail.features.search.fixes.finder import find_fixes

        found = find_fixes(self._workspace, error, Filters.parse(project=project), limit=limit)
        for notice in found.notices:
            self._workspace.warn(notice)
        return found.fixes

    def ask(
        self,
        question: str,
        *,
        project: str | None = None,
        summarizer: str | None = None,
        model: str | None = None,
    ) -> Answer:
        from backtrail.core.llm.choose import choose_model
        from backtrail.features.search.ask.answer import ask

        chosen = choose_model(self._workspace, summarizer, model)
        return ask(self._workspace, question, chosen, Filters.parse(project=project))

    def resume_command(self, session_id: str, /) -> Launch:
        """Run its `argv` in its `cwd`, or give its `command` to a shell."""
        from backtrail.features.resume.resume import plan_resume

        return plan_resume(self._workspace, session_id).launch

    def handoff(
        self, session_id: str, /, *, budget: int = DEFAULT_BRIEF_TOKENS, team: bool = False
    ) -> Handoff:
        from backtrail.features.resume.handoff import write_handoff

        return write_handoff(self._holding(session_id, team), session_id, budget=budget)

    def rename(self, session_id: str, /, title: str | None) -> Session:
        """None removes your name again."""
        from backtrail.features.titles.rename import rename

        return rename(self._workspace, session_id, title)

    def pin(self, session_id: str, /, note: str | None = None) -> Session:
        from backtrail.features.upkeep.pins import pin

        return pin(self._workspace, session_id, note)

    def unpin(self, session_id: str, /) -> Session:
        from backtrail.features.upkeep.pins import unpin

        return unpin(self._workspace, session_id)

    def import_chats(self, file: str | os.PathLike[str]) -> Imported:
        """From a ChatGPT or Claude.ai data export."""
        from backtrail.features.chats.importing import import_chats

        return import_chats(self._workspace, file)

    def remotes(self) -> list[Remote]:
        from backtrail.features.sync.remotes import list_remotes

        return list_remotes(self._workspace).remotes

    def add_remote(self, name: str, url: str, *, program: str | None = None) -> None:
        from backtrail.features.sync.remotes import add_remote

        add_remote(self._workspace, name, url, program=program)

    def remove_remote(self, name: str) -> None:
        from backtrail.features.sync.remotes import remove_remote

        remove_remote(self._workspace, name)

    def sync(self, name: str | None = None, *, dry_run: bool = False) -> list[Synced]:
        from backtrail.features.sync.remotes import sync

        return sync(self._workspace, name, dry_run=dry_run).remotes

    def create_note(
        self, content: str, *, title: str | None = None, tags: Sequence[str] = (), project: str | None = None
    ) -> SavedNote:
        from backtrail.features.memory.note_saving import save_note

        return save_note(self._workspace, content, title=title, tags=tags, project=project)

    def search_notes(self, query: str, *, limit: int = 10, tags: Sequence[str] = ()) -> list[NoteHit]:
        from backtrail.features.memory.note_search import search_notes

        return search_notes(self._workspace, query, limit=limit, tags=tags)

    def _holding(self, session_id: str, team: bool) -> Workspace:
        if not team:
            return self._workspace
        from backtrail.features.sync.team import for_session

        return for_session(self._workspace, session_id)
