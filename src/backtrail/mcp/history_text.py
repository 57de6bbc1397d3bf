"""History as plain text, which costs a model far fewer tokens than JSON."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from backtrail.base.text.prose import clip, count
from backtrail.core.live.queue import PHRASES
from backtrail.core.notes.projects import ProjectNote
from backtrail.features.memory.caller import Caller
from backtrail.features.memory.session_import import turn_heading
from backtrail.features.recap.shapes import Card
from backtrail.features.search.blame import BlamedSession
from backtrail.features.search.results import Hit
from backtrail.model import Commit, Edit, Session, Status, Turn

_EDITS_SHOWN = 3


def _when(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else "undated"


def _facts(*facts: object) -> str:
    return ", ".join(str(fact) for fact in facts if fact)


def _shared(owner: str | None) -> str | None:
    return owner and f"shared by {owner}"


def session(item: Session) -> str:
    state = (
        _facts(item.live.state, item.live.reason)
        if item.live
        else item.stopped_mid_task and "stopped mid-task"
    )
    place = f"{item.host}:{item.cwd}" if item.host else item.cwd
    facts = _facts(_when(item.updated_at), _shared(item.owner), state, place, item.branch)
    return f"Session {item.full_id}: {item.title}\n{facts}"


def project(latest: Session) -> str:
    return f"Project {latest.project} ({latest.project_path}), {_when(latest.updated_at)}: {latest.title}"


def hit(item: Hit) -> str:
    facts = _facts(
        _when(item.updated_at),
        _shared(item.owner),
        item.project,
        item.turn and f"turn {item.turn}",
        item.subagent_id and f"in its subagent {item.subagent_id} at turn {item.subagent_turn}",
        "similar in meaning only" if item.semantic_only else f"matched in {item.matched_in}",
    )
    return f"{item.kind.capitalize()} {item.full_id}: {clip(item.title, 200)}\n{facts}\n{item.snippet}"


def turn(item: Turn) -> str:
    return f"{turn_heading(item)}\n{item.text}" + (f"\n[output]\n{item.output}" if item.output else "")


def blamed(item: BlamedSession) -> str:
    lines = [
        f"- {edit.path}, turn {edit.turn}"
        + (f" of subagent {edit.subagent_id}" if edit.subagent_id else "")
        + (f", asked: {edit.prompt}" if edit.prompt else "")
        for edit in item.edits[:_EDITS_SHOWN]
    ]
    rest = len(item.edits) - len(lines)
    if item.commit:
        lines.insert(0, commit(item.commit) + (f", asked: {item.prompt}" if item.prompt else ""))
    elif not item.certain:
        lines.insert(0, "It did not make the commit, but wrote lines that are in it.")
    return "\n".join([session(item), *lines, *([f"- and {count(rest, 'earlier edit')}"] if rest else [])])


def commit(item: Commit) -> str:
    facts = _facts(f"turn {item.turn}", item.branch, not item.certain and "inferred")
    return f"Commit {item.hash[:10]} ({facts}): {item.subject}"


def edit(item: Edit, session_id: str) -> str:
    return "Edit of " + _facts(
        item.path,
        f"turn {item.turn}" + ("" if item.session_id == session_id else f" of subagent {item.session_id}"),
        item.moved_from and f"moved from {item.moved_from}",
        item.superseded and "rewound",
        not item.patch and "no diff was kept",
    )


def note(item: ProjectNote) -> str:
    return f"Note {item.path}: {item.title}\n{item.excerpt}"


def caller(item: Caller) -> str:
    lines = [f"{turn_heading(each)} {clip(each.text, 400)}" for each in item.earlier]
    return "\n".join([f"Your own session {item.row.source}:{item.row.id}, before this turn:", *lines])


def card(item: Card, notes: Sequence[ProjectNote]) -> Iterator[str]:
    yield f"Project {item.name} ({item.path})"
    yield from (f"{line.label}: {line.text}" for line in item.story)
    yield f"Next step: {item.next_step}"
    yield from (finding.text for finding in item.evidence)
    for tree in item.worktrees:
        dirty = tree.uncommitted and count(tree.uncommitted, "uncommitted file")
        unpushed = tree.unpushed and count(tree.unpushed, "unpushed commit")
        yield f"Git: {_facts(tree.path, tree.branch, dirty, unpushed, tree.problem)}"
    yield from (f"Todo ({todo.status}): {clip(todo.text, 300)}" for todo in item.todos if todo.is_open)
    yield from (f"Plan step ({s.status}): {clip(s.text, 300)}" for s in item.plan_steps if s.status != "done")
    yield from map(note, notes)
    yield from map(session, item.sessions)
    if item.more_sessions:
        yield f"And {count(item.more_sessions, 'more session')}, which search_history can find."


def status(running: Status) -> Iterator[str]:
    for need in running.queue:
        facts = _facts(
            need.project, need.since and f"since {_when(need.since)}", not need.certain and "a guess"
        )
        detail = f"\n{clip(need.detail, 300)}" if need.detail else ""
        yield f"Needs the user: {need.full_id} {PHRASES[need.need]} ({facts}){detail}"
    for item in running.sessions:
        pending = [f"On screen: {clip(item.live.detail, 300)}"] if item.live and item.live.detail else []
        todos = [
            f"Todo ({todo.status}): {clip(todo.text, 200)}"
            for todo in running.todos
            if (todo.source, todo.session_id) == (item.source, item.id)
        ]
        yield "\n".join([session(item), *pending, *todos])
    for collision in running.collisions:
        shared = f"edited {collision.path}" if collision.kind == "file" else f"are named {collision.name}"
        yield f"Collision: the sessions {', '.join(collision.session_ids)} all {shared}"
