"""Which sessions edited a file or folder, and what they had been asked."""

import os
from datetime import datetime

from msgspec import Struct, structs

from backtrail.base.clock import to_datetime
from backtrail.base.git.layout import find_checkout
from backtrail.base.paths import expand, is_within, recorded_path
from backtrail.base.scrub import repair
from backtrail.base.text.prose import clip, is_substantive
from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.filters import NO_FILTERS, Filters
from backtrail.core.sessions.lookup import in_project
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.search.scope import credit_subagents, findable_sessions
from backtrail.model import Session
from backtrail.store import edits
from backtrail.store.edits import StoredEdit
from backtrail.store.sessions import SessionRow

PROMPT_CHARACTERS = 300


class Edit(Struct, kw_only=True):
    """`turn` is in the subagent, if one made the edit; `prompt_turn` is always in the session itself."""

    path: str
    at: datetime | None
    turn: int
    prompt: str | None
    prompt_turn: int | None
    subagent_id: str | None = None
    superseded: bool = False


class BlamedSession(Session, kw_only=True):
    """A session with its edits of the path, newest first."""

    edits: list[Edit]


class Blame(Struct):
    sessions: list[BlamedSession]
    total: int


def blame(
    workspace: Workspace,
    path: str,
    filters: Filters = NO_FILTERS,
    *,
    limit: int | None = None,
    offset: int = 0,
) -> Blame:
    """The sessions that edited `path`, the latest edit first. The file need not exist any more.

    If nothing is or was at a relative path, it matches any part of an edited path.
    """
    typed = repair(path)
    if not typed.strip():
        raise InputError("The path is empty. Give a file or folder, or . for this one.")
    workspace.ensure_fresh()
    # The dates apply to the edits, and the other projects may have worktrees that hold the file.
    project, since, until = filters.project, filters.since, filters.until
    wider = structs.replace(filters, project=None, since=None, until=None, everything=True)
    rows = findable_sessions(workspace, wider)
    shown = {row.pk: row for row in (in_project(workspace, rows, project) if project else rows)}
    credit = credit_subagents(workspace, list(shown))
    by_session: dict[int, list[StoredEdit]] = {}
    for edit in sorted(_edits_of(workspace, typed, rows), key=lambda e: (e.at or 0, e.turn), reverse=True):
        at = edit.at or 0
        if edit.session in credit and (since is None or at >= since) and (until is None or at < until):
            by_session.setdefault(credit[edit.session], []).append(edit)
    page = [shown[pk] for pk in list(by_session)[offset:][:limit]]
    described = describe(workspace, page, live_signals(workspace))
    return Blame(
        [
            BlamedSession(**structs.asdict(session), edits=_explain(workspace, row, by_session[row.pk]))
            for row, session in zip(page, described, strict=True)
        ],
        len(by_session),
    )


def _edits_of(workspace: Workspace, typed: str, rows: list[SessionRow]) -> list[StoredEdit]:
    is_relative = not (recorded_path(typed).is_absolute() or typed.startswith("~"))
    places = _places(workspace, typed, rows)
    names = {recorded_path(place).name for place in places}
    named = {edit for name in names for edit in edits.edits_containing(workspace.store, name)}
    inside = {path for path in {e.path for e in named} if any(is_within(path, place) for place in places)}
    if inside or not is_relative or typed.startswith(("./", "../")) or os.path.lexists(typed):
        return [edit for edit in named if edit.path in inside]
    tail = "/" + typed.replace("\\", "/").strip("/") + "/"
    ending = edits.edits_containing(workspace.store, tail.strip("/"))
    return [edit for edit in ending if tail in edit.path.replace("\\", "/") + "/"]


def _places(workspace: Workspace, typed: str, rows: list[SessionRow]) -> set[str]:
    """The path, through any symlink, and in every worktree of its repository."""
    if recorded_path(typed).drive:
        return {typed}
    path = str(expand(typed, workspace.paths.home))
    real = os.path.realpath(path)
    places = {path, real}
    folders = {row.cwd for row in rows if row.cwd and not row.host}
    roots = {(folder, os.path.realpath(folder)) for folder in folders}
    existing = next(str(p) for p in (recorded_path(real), *recorded_path(real).parents) if os.path.isdir(p))
    if checkout := find_checkout(existing, workspace.paths.home):
        repository, worktree = checkout
        trees = {row.worktree or repository for row in rows if row.repository == repository}
        roots |= {(tree, worktree or repository) for tree in trees}
    for recorded, here in roots:
        if is_within(real, here):
            places.add(os.path.normpath(os.path.join(recorded, os.path.relpath(real, here))))
    return places


def _explain(workspace: Workspace, row: SessionRow, found: list[StoredEdit]) -> list[Edit]:
    prompts = edits.prompts(workspace.store, row.pk, 4 * PROMPT_CHARACTERS)
    # "yes" and "/compact" come before many an edit, but are not what led to it.
    telling = [p for p in prompts if is_substantive(p.text) and not _is_bare_command(p.text)]
    subagents = edits.session_ids(workspace.store, {edit.session for edit in found} - {row.pk})
    explained = []
    for edit in found:
        prompt = _last_before(edit, telling, row) or _last_before(edit, prompts, row)
        explained.append(
            Edit(
                path=edit.path,
                at=to_datetime(edit.at),
                turn=edit.turn,
                prompt=clip(prompt.text, PROMPT_CHARACTERS) if prompt else None,
                prompt_turn=prompt.turn if prompt else None,
                subagent_id=subagents.get(edit.session),
                superseded=edit.superseded,
            )
        )
    return explained


def _is_bare_command(text: str) -> bool:
    return text.startswith("/") and " " not in text


def _last_before(edit: StoredEdit, prompts: list[edits.Prompt], row: SessionRow) -> edits.Prompt | None:
    for prompt in reversed(prompts):
        is_before = prompt.turn < edit.turn if edit.session == row.pk else (prompt.at or 0) <= (edit.at or 0)
        if is_before and (edit.superseded or not prompt.superseded):
            return prompt
    return None
