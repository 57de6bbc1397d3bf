"""The read-only tools over past sessions. Docstrings are what the model reads."""

from backtrail.base.text.tokens import estimate_tokens
from backtrail.core.live.limits import limit_line
from backtrail.core.live.status import current_status
from backtrail.core.notes.projects import project_notes
from backtrail.core.notes.sync import sync_notes
from backtrail.core.sessions.filters import Filters, Within
from backtrail.core.sessions.lookup import in_project
from backtrail.errors import NotFound
from backtrail.features.browse import reading
from backtrail.features.browse.listing import list_sessions
from backtrail.features.memory.caller import find_callers
from backtrail.features.memory.project_card import project_card, recent_projects
from backtrail.features.memory.quoting import defuse
from backtrail.features.resume.handoff import write_handoff
from backtrail.features.search import engine
from backtrail.features.sync.team import for_listing, for_search, for_session
from backtrail.mcp import history_text
from backtrail.mcp.replies import (
    DEFAULT_BUDGET,
    FRAME_TOKENS,
    Budget,
    Limit,
    Offset,
    Team,
    call_workspace,
    fitting,
    head,
    page_of,
    quoted_reply,
)

_MOST_LISTED = 100


def search_history(
    query: str,
    project: str | None = None,
    source: str | None = None,
    since: str | None = None,
    until: str | None = None,
    within: Within | None = None,
    limit: Limit = 10,
    team: Team = False,
    offset: Offset = 0,
    budget: Budget = DEFAULT_BUDGET,
) -> str:
    """Search every coding agent's past sessions, and the notes: what was said, commands, files and output.
    The query may have "phrases" and -exclusions. `project` is a name or a path; `source` an agent such as
    claude-code or codex; `since` and `until` a date or an age such as 2w. Open a hit with read_session."""
    with call_workspace() as workspace:
        filters = Filters.parse(
            project=project, source=source or (), since=since or None, until=until or None, within=within
        )
        if team:
            workspace = for_search(workspace, query, filters)
            found = engine.search(workspace, query, filters, limit=limit, offset=offset, mode="keyword")
        else:
            before = {each.row.pk: each.prompt.number for each in find_callers(workspace)}
            found = engine.search(workspace, query, filters, limit=limit, offset=offset, before=before)
        workspace.complete &= found.complete
        workspace.warnings[:0] = found.notices
        entries = [history_text.hit(hit) for hit in found.hits]
        return page_of(workspace, entries, offset, found.total, budget, "Nothing matches. Try other words.")


def read_session(
    id: str,  # noqa: A002
    turn: Offset = 0,
    offset: Offset = 0,
    tools: bool = False,
    team: Team = False,
    budget: Budget = DEFAULT_BUDGET,
) -> str:
    """Read a past session by pages, from `turn` (a search hit's, or else the first). `tools` adds tool calls
    and their output. `offset` skips characters of that first turn."""
    with call_workspace() as workspace:
        workspace = for_session(workspace, id) if team else workspace
        session = reading.read_session(workspace, id, turn, tools=tools)
        shown = [each for each in session.turns if tools or not each.kind or each.number == turn]
        header = head(history_text.session(session), FRAME_TOKENS // 2)
        room = budget - FRAME_TOKENS - estimate_tokens(header)
        texts = (
            defuse(history_text.turn(each))[0 if place else offset :] for place, each in enumerate(shown)
        )
        page, more = fitting(texts, room, str), ""
        if page and (part := head(page[0], room)) != page[0]:
            page, more = [part], f"turn={shown[0].number}, offset={offset + len(part)}"
        elif len(page) < len(shown):
            more = f"turn={shown[len(page)].number}"
        ending = f"There is more. Call again with {more}." if more else "That is the end of the session."
        return quoted_reply(workspace, [header, *page], ending)


def project_recap(
    project: str | None = None, team: Team = False, offset: Offset = 0, budget: Budget = DEFAULT_BUDGET
) -> str:
    """Where a project stands: the last work, the next step, open todos, git state, sessions and notes.
    `project` is a name or a path. Without it, the current folder's; outside any project, a list of them.
    With `team`, teammates' latest sessions in it."""
    with call_workspace() as workspace:
        if team:
            filters = Filters(project=project or ".")
            workspace = for_listing(workspace, filters)
            found = list_sessions(workspace, limit=_MOST_LISTED, offset=offset)
            entries = list(map(history_text.session, found.sessions))
            return page_of(
                workspace, entries, offset, found.total, budget, "No teammate shares a session of it."
            )
        callers = find_callers(workspace)
        if card := project_card(workspace, project or ".", {each.row.pk for each in callers}):
            sync_notes(workspace)
            entries = list(history_text.card(card, project_notes(workspace, card.path or "")))
            entries += [
                history_text.caller(each)
                for each in callers
                if each.row.project_path == card.path and each.earlier
            ]
        elif own := in_project(workspace, [each.row for each in callers], project or "."):
            sync_notes(workspace)
            entries = [f"Project {own[0].project} has no session but yours."]
            entries += [history_text.caller(each) for each in callers if each.row in own and each.earlier]
            entries += map(history_text.note, project_notes(workspace, own[0].project_path or ""))
        elif project:
            raise NotFound(
                f"No project is called {project[:80]!r}. Leave out `project` to see which there are."
            )
        else:
            entries = [history_text.project(session) for session in recent_projects(workspace)]
        return page_of(
            workspace, entries[offset:], offset, len(entries), budget, "There are no sessions yet."
        )


def live_status(offset: Offset = 0, budget: Budget = DEFAULT_BUDGET) -> str:
    """Which sessions need the user and why; then all that are running now, yours included, with their state,
    open todos and files that two of them have edited; and how near each usage limit is."""
    with call_workspace() as workspace:
        status = current_status(workspace)
        entries = [*history_text.status(status), *(limit_line(workspace, each) for each in status.limits)]
        return page_of(workspace, entries[offset:], offset, len(entries), budget, "No session is running.")


def session_handoff(id: str, team: Team = False, budget: Budget = DEFAULT_BUDGET) -> str:  # noqa: A002
    """A brief for carrying on a past session: its goal, the user's wishes, what is done and what is open."""
    with call_workspace() as workspace:
        workspace = for_session(workspace, id) if team else workspace
        room = budget - FRAME_TOKENS
        brief = head(defuse(write_handoff(workspace, id, budget=room).brief.rstrip()), room)
        return quoted_reply(workspace, [brief], "For more, raise the budget or use read_session.")


READING = (search_history, read_session, project_recap, live_status, session_handoff)
