"""A session's changes on the terminal, in git's colours."""

from collections.abc import Iterator

from backtrail.base.text.prose import count
from backtrail.cli.output import style, width_of
from backtrail.core.sessions.changes import NOT_KEPT, NOT_RECORDED, Changes, relative_path
from backtrail.model import Commit, Edit

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_NAME, _BAR = 60, 30


def change_lines(changes: Changes, *, stat: bool, narrowed: bool) -> Iterator[str]:
    if not changes.recorded:
        yield f"{NOT_RECORDED} `backtrail show` lists the files that it edited."
        return
    yield from map(commit_line, changes.commits)
    for request in changes.pull_requests:
        yield f"{style('pull request', fg='yellow')} {request.url}"
    if changes.commits or changes.pull_requests:
        yield ""
    if not changes.edits:
        outcome = "No edit matches" if narrowed else "No edit was recorded"
        yield f"{outcome}. Most changes by shell commands leave no diff."
        return
    if stat:
        yield from _stat_lines(changes)
    else:
        for edit in changes.edits:
            yield from _edit_lines(edit, changes)
    added, removed = sum(edit.added for edit in changes.edits), sum(edit.removed for edit in changes.edits)
    yield f"{count(len(changes.edits), 'edit')} in {count(len(changes.files), 'file')}: +{added} -{removed}"


def commit_line(commit: Commit) -> str:
    notes = ", ".join(filter(None, (commit.branch, None if commit.certain else "inferred")))
    parts = (style(f"commit {commit.hash[:10]}", fg="yellow"), notes and f"({notes})", commit.subject)
    return " ".join(filter(None, parts))


def _stat_lines(changes: Changes) -> Iterator[str]:
    names = [_name(file.path, changes) for file in changes.files]
    names = [name if len(name) <= _NAME else "…" + name[1 - _NAME :] for name in names]
    width = max(map(width_of, names))
    largest = max(file.added + file.removed for file in changes.files)
    for name, file in zip(names, changes.files, strict=True):
        plus, minus = (-(-lines * _BAR // max(largest, _BAR)) for lines in (file.added, file.removed))
        bar = style("+" * plus, fg="green") + style("-" * minus, fg="red")
        total = str(file.added + file.removed).rjust(len(str(largest)))
        yield f" {name}{' ' * (width - width_of(name))} | {total} {bar}"


def _edit_lines(edit: Edit, changes: Changes) -> Iterator[str]:
    name = _name(edit.path, changes)
    notes = (
        f"turn {edit.turn}" + ("" if edit.session_id == changes.id else f" of subagent {edit.session_id}"),
        f"{edit.at.astimezone():%Y-%m-%d %H:%M}" if edit.at else None,
        edit.moved_from and f"moved from {_name(edit.moved_from, changes)}",
        "rewound" if edit.superseded else None,
    )
    yield f"{style(name, fg='yellow', bold=True)} {style(' · '.join(filter(None, notes)), dim=True)}"
    if edit.patch:
        header, _, hunks = edit.patch.partition("\n@@")
        old = (
            "/dev/null"
            if header.startswith("--- /dev/null")
            else _side("a", edit.moved_from or edit.path, changes)
        )
        yield style(f"--- {old}", bold=True)
        yield style(
            f"+++ {'/dev/null' if header.endswith('+++ /dev/null') else _side('b', edit.path, changes)}",
            bold=True,
        )
        for line in f"@@{hunks}".removesuffix("\n").split("\n"):
            yield style(line, fg=_COLOURS[line[0]]) if line[:1] in _COLOURS else line
    elif edit.added or edit.removed:
        yield f"+{edit.added} -{edit.removed}. {NOT_KEPT}"
    elif not edit.moved_from:
        yield "The agent recorded no diff."
    yield ""


def _side(side: str, path: str, changes: Changes) -> str:
    name = _name(path, changes)
    return name if name == path else f"{side}/{name}"


def _name(path: str, changes: Changes) -> str:
    return relative_path(path, changes.cwd).replace("\n", " ")
