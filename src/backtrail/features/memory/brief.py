"""Where one project stands, in few enough words to open every agent session with."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from backtrail.base.clock import DAY, age
from backtrail.base.git.layout import find_checkout
from backtrail.base.paths import project_name, shorten_home
from backtrail.base.text.prose import clip
from backtrail.base.text.tokens import estimate_tokens
from backtrail.core.live.signals import live_signals
from backtrail.core.live.status import describe_status
from backtrail.core.notes.projects import ProjectNote, project_notes
from backtrail.core.sessions.describe import Signals, describe
from backtrail.core.sessions.lookup import is_excluded, visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.features.memory.quoting import quote
from backtrail.features.recap import story
from backtrail.features.recap.cards import Project
from backtrail.features.recap.evidence import Evidence
from backtrail.features.recap.set_aside import Shelf
from backtrail.model import Session, Todo
from backtrail.store.rescrub import is_outdated
from backtrail.store.sessions import SessionRow

DEFAULT_BUDGET = 500

_SESSIONS_WITH_TODOS = 8
_MOST_NOTES = 5
_MORE = "For more, use backtrail's tools or `backtrail search`."


class Brief(Struct, kw_only=True):
    """`text` is empty when there is nothing to say. The lists hold what did not fit into it too."""

    text: str
    project_path: str
    last_session: Session | None
    todos: list[Todo]
    notes: list[ProjectNote]
    live: list[Session]


class _Section(NamedTuple):
    heading: str
    lines: list[str]


def project_brief(
    workspace: Workspace, folder: str = ".", *, own_id: str | None = None, budget: int = DEFAULT_BUDGET
) -> Brief:
    """From the store as it is. The session `own_id` is the reader, and is left out."""
    real = os.path.realpath(folder)
    path = _project_of(workspace, real)
    brief = Brief(text="", project_path=path, last_session=None, todos=[], notes=[], live=[])
    # Rows that the current redaction rules have not seen must not reach a model.
    if is_outdated(workspace.store, workspace.clean) or is_excluded(workspace, real, path):
        return brief
    signals = {key: signal for key, signal in live_signals(workspace).items() if key[1] != own_id}
    places = {path, os.path.abspath(folder)}
    rows = [
        row
        for row in visible_sessions(workspace)
        if not row.host and row.project_path in places and row.id != own_id
    ]
    members = _current_work(workspace, rows, signals, real)
    brief.last_session = members[0].session if members else None
    brief.todos = [todo for todo in Project(members).todos if todo.is_open] if members else []
    brief.notes = project_notes(workspace, path, _MOST_NOTES)
    brief.live = list(_running_in(workspace, path, signals))
    brief.text = _fit(clip(project_name(path), 60), list(_sections(workspace, brief, members)), budget)
    return brief


def _project_of(workspace: Workspace, folder: str) -> str:
    checkout = find_checkout(folder, workspace.paths.home)
    return workspace.clean.path(checkout.repository if checkout else os.path.realpath(folder))


def _current_work(
    workspace: Workspace, rows: Sequence[SessionRow], signals: Signals, folder: str
) -> list[Evidence]:
    """The last session, by preference in this worktree, and then the others in the recap's window."""
    shelf = Shelf(workspace, rows)
    current = [row for row in rows if not shelf.holds(row)]
    if not current:
        return []
    cutoff = time.time() - workspace.settings.days * DAY
    chosen = [row for row in current if (row.updated_at or 0) >= cutoff] or current[:1]
    checkout = find_checkout(folder, workspace.paths.home)
    chosen.sort(key=lambda row: checkout is not None and row.worktree != checkout.worktree)
    chosen = chosen[:_SESSIONS_WITH_TODOS]
    described = describe(workspace, chosen, signals)
    return [Evidence(workspace, row, session) for row, session in zip(chosen, described, strict=True)]


def _running_in(workspace: Workspace, path: str, signals: Signals) -> Iterator[Session]:
    for session in describe_status(workspace, signals).sessions:
        is_running = session.live and session.live.state != "stale"
        # One that has written nothing yet is known only by its folder.
        if is_running and session.project_path and _project_of(workspace, session.project_path) == path:
            yield session


def _sections(workspace: Workspace, brief: Brief, members: Sequence[Evidence]) -> Iterator[_Section]:
    if last := brief.last_session:
        facts = filter(None, (last.agent, age(last.updated_at), last.branch, f"id {last.short_id}"))
        lines = [f"{line.label}: {line.text}" for line in story.tell(members[0]) if line.text != last.title]
        if (test := members[0].last_test) and test.failed:
            lines.append(f"The last test command failed: {story.code(test.command)}")
        # How it ended matters most, and what comes last is the first to be cut.
        yield _Section(f"Last session: {clip(last.title, 80)} ({clip(', '.join(facts), 120)})", lines[::-1])
    if brief.todos:
        ordered = sorted(brief.todos, key=lambda todo: todo.status != "in_progress")
        marks = {"in_progress": " (in progress)"}
        yield _Section("Open todos:", [clip(t.text, 120) + marks.get(t.status, "") for t in ordered])
    if brief.notes:
        home = workspace.paths.home
        listed = [
            f"{clip(note.title, 70)}: {clip(note.excerpt, 90)} ({shorten_home(note.path, home)})"
            for note in brief.notes
        ]
        yield _Section("Recent notes:", listed)
    if brief.live:
        running = [
            f"{session.agent}, {session.live.state}: {clip(session.title, 70)} (id {session.short_id})"
            for session in brief.live
            if session.live
        ]
        yield _Section("Other agents live in this project:", running)


def _fit(name: str, sections: Sequence[_Section], budget: int) -> str:
    """The sections take turns to add a line, so that a long one cannot crowd out the others."""
    shown = [0] * len(sections)
    for line in range(max((len(section.lines) for section in sections), default=0)):
        for place, section in enumerate(sections):
            if shown[place] == line < len(section.lines):
                shown[place] += 1
                if estimate_tokens(_render(name, sections, shown)) > budget:
                    shown[place] -= 1
    return _render(name, sections, shown) if sections else ""


def _render(name: str, sections: Sequence[_Section], shown: Sequence[int]) -> str:
    lines = []
    for section, number in zip(sections, shown, strict=True):
        lines += [section.heading, *(f"- {line}" for line in section.lines[:number])]
        if number < len(section.lines):
            lines.append(f"- ({len(section.lines) - number} more)")
    body = "\n".join(" ".join(line.split()) for line in lines)
    return f"backtrail's brief on the project {name}. {quote(body)}\n{_MORE}"
