"""Which edits wrote a line. Lines are matched by content, since their numbers do not last."""

import os
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from backtrail.base.git.history import line_origin
from backtrail.base.git.layout import find_checkout
from backtrail.base.paths import project_name, recorded_path
from backtrail.base.text.decoding import decode_saved
from backtrail.core.sessions.changes import relative_path
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError, NotFound
from backtrail.features.changes.patches import is_at, net_added, new_sides, plain, substance
from backtrail.model import Edit
from backtrail.store.sessions import SessionRow
from backtrail.store.work import load_edits

MAX_FILE_BYTES = 16 << 20

# In letters and digits. Less than this, such as `return None`, could have been written by anyone.
_TELLING = 12
_TELLING_IN_ANOTHER_FILE = 40


class _Line:
    """A line among the other lines of its file that are not blank."""

    def __init__(self, lines: list[str], number: int) -> None:
        self.text = lines[number - 1]
        self._lines = [line for line in lines if line]
        self._place = sum(map(bool, lines[: number - 1]))
        self._twins = [place for place, line in enumerate(self._lines) if line == self.text]

    def is_written_by(self, edit: Edit, telling: int) -> bool:
        """The edit added it, among enough of the lines that are around it now."""
        if net_added(edit)[self.text] <= 0:
            return False
        for side in new_sides(edit):
            texts = [text for text, _ in side]
            for at in (at for at, each in enumerate(side) if each == (self.text, True)):
                shared = self._shared(texts, at, self._place)
                is_enough = substance(shared) >= telling or (telling == _TELLING and len(shared) == len(side))
                if is_enough and all(
                    len(self._shared(texts, at, twin)) <= len(shared) for twin in self._twins
                ):
                    return True
        return False

    def _shared(self, texts: list[str], at: int, place: int) -> list[str]:
        reach = 20
        before = zip(
            texts[max(0, at - reach) : at][::-1],
            self._lines[max(0, place - reach) : place][::-1],
            strict=False,
        )
        after = zip(texts[at : at + reach], self._lines[place : place + reach], strict=False)
        return [text for pairs in (before, after) for text, _ in takewhile(lambda p: p[0] == p[1], pairs)]


def line_authors(
    workspace: Workspace, path: Path, number: int, rows: Sequence[SessionRow], places: Collection[str]
) -> list[Edit]:
    """The edit that wrote the line, then others that wrote the same. `places` are the file's other paths."""
    lines = _read(workspace, path)
    if not 1 <= number <= len(lines):
        raise NotFound(f"{path} has no line {number}. Its last is {len(lines)}.")
    line = _Line(lines, number)
    if not line.text:
        return []
    real = os.path.realpath(path)
    checkout = find_checkout(os.path.dirname(real), workspace.paths.home)
    tree = checkout.worktree if checkout else os.path.abspath(".")
    # By name, so that a clone in another place or on another machine counts.
    project = project_name(checkout.repository if checkout else tree)
    near = {row.id: row for row in rows if row.project == project}
    origin = line_origin(tree, real, number) if checkout else None
    names = {relative_path(real, tree), *([origin.path] if origin else [])}

    def is_of_file(edit: Edit) -> bool:
        return edit.path in places or (edit.session_id in near and any(is_at(edit, name) for name in names))

    endings = {recorded_path(name).name for name in (*names, *places)}
    edits = list(filter(is_of_file, load_edits(workspace.store, [row.pk for row in rows], names=endings)))
    found = [edit for edit in edits if line.is_written_by(edit, _TELLING)]
    found = found or list(_moved_here(workspace, line, near, tree))
    if origin:
        # Where an agent replaced a whole file and did not record the old text, every line looks new.
        found = [edit for edit in found if not _rewrites(edit, origin.authored_at)]
    return sorted(found, key=lambda edit: (edit.superseded, _was_undone(edit, line, edits, found)))


def _read(workspace: Workspace, path: Path) -> list[str]:
    """Scrubbed as the stored diffs are, or a line with a secret would match none."""
    if not path.is_file():
        raise NotFound(f"There is no file {path}. To blame one that has gone, leave out the line number.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB. Leave out the line number.")
    try:
        text = decode_saved(path.read_bytes())
    except UnicodeError:
        raise InputError(f"{path} is not text. Leave out the line number.") from None
    lines = text.removesuffix("\n").split("\n") if text else []
    cleaned = workspace.clean("\n".join(lines)).split("\n")
    # A secret of several lines becomes one, which would shift the numbers.
    return [plain(line) for line in (cleaned if len(cleaned) == len(lines) else map(workspace.clean, lines))]


def _moved_here(workspace: Workspace, line: _Line, near: dict[str, SessionRow], tree: str) -> Iterator[Edit]:
    """From a file that no longer has the line. If it still does, this one may be anybody's copy."""
    for edit in load_edits(workspace.store, [row.pk for row in near.values()]):
        if line.is_written_by(edit, _TELLING_IN_ANOTHER_FILE):
            row = near[edit.session_id]
            top = row.worktree or row.origin_repository or row.project_path
            former = Path(tree, relative_path(edit.path, top))
            try:
                is_still_there = line.text in _read(workspace, former)
            except (InputError, OSError):
                is_still_there = False
            if not is_still_there:
                yield edit


def _rewrites(edit: Edit, committed_at: int) -> bool:
    is_whole_file = (edit.patch or "").startswith("--- /dev/null")
    return is_whole_file and edit.at is not None and edit.at.timestamp() > committed_at + 60


def _was_undone(edit: Edit, line: _Line, edits: list[Edit], writers: list[Edit]) -> bool:
    """A session that removed the line and also wrote it has only moved it."""
    movers = {writer.session_id for writer in writers}
    later = edits[edits.index(edit) + 1 :] if edit in edits else []
    return any(net_added(other)[line.text] < 0 and other.session_id not in movers for other in later)
