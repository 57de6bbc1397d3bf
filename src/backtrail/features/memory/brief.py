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
from backtrail.features.recap.evidence import Evidence, local_tree
from backtrail.features.recap.set_aside import Shelf
from backtrail.model import Session, Todo
from backtrail.store.rescrub import is_outdated
from backtrail.store.sessions import SessionRow, session_by_id
from backtrail.store.turns import files_edited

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
        if not row.project_host and row.project_path in places and row.id != own_id
    ]
    checkout = find_checkout(real, workspace.paths.home)
    here = checkout.worktree if checkout else None
    members = _current_work(workspace, rows, signals, here)
    brief.last_session = members[0].session if members else None
    project = Project(members, lead=members[0]) if members else None
    brief.todos = [todo for todo in project.todos if todo.is_open] if project else []
    brief.notes = project_notes(workspace, path, _MOST_NOTES)
    brief.live = list(_running_in(workspace, path, signals))
    brief.text = _fit(clip(project_name(path), 60), list(_sections(workspace, brief, project, here)), budget)
    return brief


def _project_of(workspace: Workspace, folder: str) -> str:
    checkout = find_checkout(folder, workspace.paths.home)
    return workspace.clean.path(checkout.repository if checkout else os.path.realpath(folder))


def _current_work(
    workspace: Workspace, rows: Sequence[SessionRow], signals: Signals, worktree: str | None
) -> list[Evidence]:
    """This worktree's last session, and then its others in the recap's window."""
    shelf = Shelf(workspace, rows)
    current = [row for row in rows if not shelf.holds(row) and (local_tree(row) or worktree) == worktree]
    if not current:
        return []
    cutoff = time.time() - workspace.settings.days * DAY
    chosen = [row for row in current if (row.updated_at or 0) >= cutoff] or current[:1]
    chosen = chosen[:_SESSIONS_WITH_TODOS]
    described = describe(workspace, chosen, signals)
    return [Evidence(workspace, row, session) for row, session in zip(chosen, described, strict=True)]


def _running_in(workspace: Workspace, path: str, signals: Signals) -> Iterator[Session]:
    for session in describe_status(workspace, signals).sessions:
        is_running = session.live and session.live.state != "stale"
        # One that has written nothing yet is known only by its folder.
        if is_running and session.project_path and _project_of(workspace, session.project_path) == path:
            yield session


def _sections(
    workspace: Workspace, brief: Brief, project: Project | None, here: str | None
) -> Iterator[_Section]:
    if project:
        yield from _last_work(project)
    if brief.notes:
        home = workspace.paths.home
        listed = [
            f"{clip(note.title, 70)}: {clip(note.excerpt, 90)} ({shorten_home(note.path, home)})"
            for note in brief.notes
        ]
        yield _Section("Recent notes:", listed)
    if brief.live:
        running = [_name_running(workspace, session, here) for session in brief.live]
        yield _Section("Other agents live in this project:", running)


def _last_work(project: Project) -> Iterator[_Section]:
    lead, last = project.lead, project.lead.session
    facts = filter(None, (last.agent, age(last.updated_at), last.branch, f"id {last.short_id}"))
    lines = [
        f"{line.label}: {line.text.replace('You ', 'The user ', 1) if line.label == 'Stopped' else line.text}"
        for line in story.tell(lead)
        if line.text != last.title and line.label != "Refused"
    ]
    test = lead.last_test
    is_silent_failure = test and test.turn.status == "failed" and not test.has_output and lead.is_test_current
    if test and (lead.failing_test or is_silent_failure):
        lines.append(f"The last test command failed: {story.code(test.turn.text)}")
    # How it ended matters most, and what comes last is the first to be cut.
    yield _Section(f"Last session: {clip(last.title, 80)} ({clip(', '.join(facts), 120)})", lines[::-1])
    if refused := list(dict.fromkeys(story.name_call(call) for call in reversed(lead.refusals))):
        yield _Section("The user refused these there, so ask before trying them:", refused)
    marks = {"in_progress": " (in progress)"}
    todos = [
        clip(todo.text, 120) + marks.get(todo.status, "") for todo in project.current_todos if todo.is_open
    ]
    if todos:
        yield _Section("Open todos:", todos)
    if older := [
        f"{clip(each.title, 50)} ({age(each.updated_at)}): {_in_one_line(each.todos)}"
        for each in project.older_todos
    ]:
        yield _Section("Todos left from earlier work, which may be done or dropped:", older)


def _in_one_line(todos: Sequence[Todo]) -> str:
    return clip("; ".join(todo.text for todo in todos), 120)


def _name_running(workspace: Workspace, session: Session, here: str | None) -> str:
    """With its branch and the files that it has edited, so that the reader can keep out of its way."""
    assert session.live
    row = session_by_id(workspace.store, session.source, session.id)
    edited = files_edited(workspace.store, row.pk)[::-1] if row else []
    facts = (
        f"id {session.short_id}",
        session.branch and f"branch {clip(session.branch, 60)}",
        session.worktree and session.worktree != here and "in another worktree",
        edited and f"edited {story.name_files(edited)}",
    )
    told = ", ".join(fact for fact in facts if isinstance(fact, str))
    return f"{session.agent}, {session.live.state}: {clip(session.title, 70)} ({told})"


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
