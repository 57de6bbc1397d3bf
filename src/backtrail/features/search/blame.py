"""Which sessions edited a file, wrote a line or made a commit, and what they had been asked."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from backtrail import model
from backtrail.base.clock import to_datetime
from backtrail.base.git.layout import find_checkout
from backtrail.base.paths import expand, is_within, recorded_path
from backtrail.base.regexes import regex
from backtrail.base.scrub import repair
from backtrail.base.text.prose import clip, is_substantive
from backtrail.core.live.signals import live_signals
from backtrail.core.sessions.changes import session_changes
from backtrail.core.sessions.describe import describe
from backtrail.core.sessions.families import family_of
from backtrail.core.sessions.filters import NO_FILTERS, Filters
from backtrail.core.sessions.lookup import in_project
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.changes.hashes import commit_authors
from backtrail.features.changes.lines import line_authors
from backtrail.features.search.scope import credit_subagents, findable_sessions
from backtrail.model import Commit, Session
from backtrail.store import edits
from backtrail.store.edits import StoredEdit
from backtrail.store.sessions import SessionRow, sessions_by_pk

PROMPT_CHARACTERS = 300

Target = Literal["path", "line", "commit"]

# Compilers add a column, and grep a colon.
_LINE = regex(r"(.+?):(\d{1,9})(?::\d*)?", re.DOTALL)
_HASH = regex(r"[0-9a-fA-F]{4,64}")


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
    """A session with its edits of the path, line or commit. `turn` and its prompt are the first edit's.

    If the session made the commit itself, they are the `commit`'s. `certain` is False for a commit
    that was inferred, or of which the session only wrote lines.
    """

    edits: list[Edit]
    turn: int | None = None
    prompt: str | None = None
    prompt_turn: int | None = None
    commit: Commit | None = None
    certain: bool = True


class Blame(Struct):
    """`of` says what the target was taken for."""

    sessions: list[BlamedSession]
    total: int
    of: Target = "path"


class _Found(NamedTuple):
    of: Target
    edits: list[StoredEdit]
    commits: Sequence[tuple[StoredEdit, Commit]] = ()


def blame(
    workspace: Workspace,
    path: str,
    filters: Filters = NO_FILTERS,
    *,
    limit: int | None = None,
    offset: int = 0,
) -> Blame:
    """The sessions behind a path, the latest edit first; or behind `PATH:LINE` or a hash, the author first.

    A file need not exist any more. If nothing is or was at a relative path, it matches any part of one.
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
    found = _find(workspace, typed, rows, credit)

    def is_in_time(step: StoredEdit) -> bool:
        return (since is None or (step.at or 0) >= since) and (until is None or (step.at or 0) < until)

    made = {credit[call.session]: (call, commit) for call, commit in found.commits if is_in_time(call)}
    by_session: dict[int, list[StoredEdit]] = {
        pk: _leading_to(workspace, shown[pk], call) for pk, (call, _) in made.items()
    }
    for edit in filter(is_in_time, found.edits):
        if edit.session in credit:
            by_session.setdefault(credit[edit.session], []).append(edit)
    page = [shown[pk] for pk in list(by_session)[offset:][:limit]]
    sessions = []
    for row, session in zip(page, describe(workspace, page, live_signals(workspace)), strict=True):
        call, commit = made.get(row.pk, (None, None))
        steps = _explain(workspace, row, [*([call] if call else []), *by_session[row.pk]])
        sessions.append(
            BlamedSession(
                **structs.asdict(session),
                edits=steps[1:] if call else steps,
                turn=steps[0].turn,
                prompt=steps[0].prompt,
                prompt_turn=steps[0].prompt_turn,
                commit=commit,
                certain=commit.certain if commit else found.of != "commit",
            )
        )
    return Blame(sessions, len(by_session), found.of)


def _find(workspace: Workspace, typed: str, rows: list[SessionRow], credit: dict[int, int]) -> _Found:
    """A real path comes first, even if it looks like a hash or ends in a number."""
    of_path = sorted(_edits_of(workspace, typed, rows), key=lambda e: (e.at or 0, e.turn), reverse=True)
    line, is_hash = _LINE.fullmatch(typed), _HASH.fullmatch(typed.strip())
    if of_path or os.path.lexists(typed) or not (line or is_hash):
        return _Found("path", of_path)
    members = sessions_by_pk(workspace.store, credit)
    pks = {row.id: row.pk for row in members}
    if line:
        file, places = expand(line[1], workspace.paths.home), _places(workspace, line[1], rows)
        authors = line_authors(workspace, file, int(line[2]), members, places)
        return _Found("line", [_stored(pks[edit.session_id], edit) for edit in authors])
    commits, authors = commit_authors(workspace, typed.strip().lower(), members)
    return _Found(
        "commit",
        [_stored(pks[edit.session_id], edit) for edit in authors],
        [(_stored(pks[commit.session_id], commit), commit) for commit in commits],
    )


def _stored(session: int, step: model.Edit | Commit) -> StoredEdit:
    superseded, path = (step.superseded, step.path) if isinstance(step, model.Edit) else (False, "")
    return StoredEdit(session, step.turn, step.at.timestamp() if step.at else None, superseded, path)


def _leading_to(workspace: Workspace, row: SessionRow, call: StoredEdit) -> list[StoredEdit]:
    """The edits between the session's previous commit and this one, newest first."""
    changes = session_changes(workspace, row, with_patch=False)
    pks = {member.id: member.pk for member in family_of(workspace, row)}
    times = [commit.at.timestamp() for commit in changes.commits if commit.at]
    end = call.at or 0
    start = max((at for at in times if at < end), default=0)
    every = [_stored(pks.get(edit.session_id, row.pk), edit) for edit in reversed(changes.edits)]
    return [edit for edit in every if start < (edit.at or 0) <= end]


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
    """The path, through any symlink, in every worktree of its repository and in other machines' clones."""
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
        trees = {
            row.worktree or row.origin_repository or repository
            for row in rows
            if row.repository == repository
        }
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
                path=row.local_path(edit.path),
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
