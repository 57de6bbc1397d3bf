"""Merging a session that arrived from another machine with what is stored of it. No turn is deleted."""

from collections.abc import Collection, Iterable

from msgspec import Struct, json, structs

from backtrail.base.regexes import regex
from backtrail.base.scrub import Cleaner
from backtrail.sources.readers.values import digest
from backtrail.store import outputs
from backtrail.store.bundles import BundledTurn, Content, Key
from backtrail.store.database import Store
from backtrail.store.records import NewCommit, NewEdit, NewPullRequest, NewRequest, Work
from backtrail.store.tables import TABLES
from backtrail.store.turns import recount
from backtrail.store.work import save_work

_HASH = regex(r"[0-9a-f]{7,64}")
_BLOCK_CHARACTERS = 256_000
_SESSION_COLUMNS = next(table.columns for table in TABLES if table.name == "sessions")


class Placement(Struct):
    """Where this machine takes a received session to be. `origin` is None for one of its own."""

    origin: str | None
    host: str | None
    repository: str | None
    shared_by: str | None = None


class Merge:
    """Use it inside one transaction. `prevails` says that the arriving state is the later one.

    Afterwards `has_gained` says whether it brought new turns, and `has_more` whether it lacks stored ones.
    """

    def __init__(self, store: Store, clean: Cleaner, key: Key, content: Content, *, prevails: bool) -> None:
        self._store, self._clean, self._source = store, clean, key[0]
        self._content, self._prevails = content, prevails
        self.session, self._revision, self.is_own = store.rows(
            """INSERT INTO sessions (source, id, origin_machine) VALUES (?, ?, ?)
               ON CONFLICT DO UPDATE SET revision = revision + 1
               RETURNING pk, revision, origin_machine IS NULL""",
            (*key, content.origin),
        )[0]
        self._numbers: dict[int, int] = dict(
            store.rows("SELECT key, number FROM turns WHERE session = ?", (self.session,))
        )
        self._taken = set(self._numbers.values())
        self._last_number = max(content.last_number, *self._taken, 0)
        self._arrived: set[int] = set()
        self._outputs: dict[int, str] = {}
        self._output_size = 0
        self.has_gained = self.has_more = False

    def add(self, turns: Iterable[BundledTurn], *, keep_diffs: bool) -> None:
        work, new = Work(), []
        for turn in turns:
            if turn.key in self._arrived:
                continue
            self._arrived.add(turn.key)
            if turn.key not in self._numbers:
                self._follow_rewording(turn)
            if turn.key not in self._numbers:
                new.append(self._new_row(turn))
            elif self._prevails:
                self._update(turn)
            else:
                continue
            self._note_work(work, turn, keep_diffs=keep_diffs)
            if turn.output:
                self._outputs[turn.key] = self._clean(turn.output)
                self._output_size += len(turn.output)
        self._store.run_many(
            """INSERT INTO turns (session, revision, number, key, role, text, position, at, inherited,
                                  superseded, refused, tool, kind, status, paths)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            new,
        )
        save_work(self._store, self._source, self.session, self._revision, work)
        if self._output_size >= _BLOCK_CHARACTERS:
            self._save_outputs()

    def finish(self, unchanged: Collection[int], place: Placement) -> None:
        """`unchanged` are the keys of the turns in the parts that did not have to travel."""
        store = self._store
        self._save_outputs()
        outputs.drop_unused_blocks(store, self.session)
        lacking = self._numbers.keys() - self._arrived - set(unchanged)
        self.has_more = bool(lacking)
        if self._prevails:
            store.run_many(
                """UPDATE turns SET superseded = 1, revision = ?
                   WHERE key = ? AND session = ? AND NOT superseded""",
                [(self._revision, key, self.session) for key in lacking],
            )
            self._save_facts(place)
        recount(store, self.session)

    def _follow_rewording(self, turn: BundledTurn) -> None:
        """A message that was reworded keeps its number under a key made from its old one and that number."""
        if turn.superseded and turn.number in self._taken:
            query = "SELECT key FROM turns WHERE session = ? AND number = ?"
            old = self._store.value(query, (self.session, turn.number))
            if digest(f"{old}\0{turn.number}") == turn.key:
                self._store.rows(
                    "UPDATE turns SET key = ?, superseded = 1, revision = ? WHERE key = ? AND session = ?",
                    (turn.key, self._revision, old, self.session),
                )
                self._numbers[turn.key] = self._numbers.pop(old)

    def _new_row(self, turn: BundledTurn) -> tuple[object, ...]:
        number = turn.number
        # A number is taken only where two machines went on with one session separately.
        if number in self._taken:
            number = self._last_number + 1
        self._last_number = max(self._last_number, number)
        self._numbers[turn.key] = number
        self._taken.add(number)
        self.has_gained = True
        turn.superseded |= not self._prevails
        text = self._clean(turn.text)
        return self.session, self._revision, number, turn.key, turn.role, text, *self._state(turn)

    def _update(self, turn: BundledTurn) -> None:
        """Our own text only ever grows: the other machine may redact more than this one does."""
        state = "position, at, inherited, superseded, refused, tool, kind, status, paths"
        text = "CASE WHEN ?4 AND instr(?5, text) != 1 THEN text ELSE ?5 END"
        values = "?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14"
        self._store.rows(
            f"""UPDATE turns SET (revision, text, {state}) = (?1, {text}, {values})
                WHERE session = ?2 AND key = ?3 AND (text, {state}) IS NOT ({text}, {values})""",
            (self._revision, self.session, turn.key, self.is_own, self._clean(turn.text), *self._state(turn)),
        )
        if self.is_own:
            query = "SELECT output_block FROM turns WHERE key = ? AND session = ?"
            if self._store.value(query, (turn.key, self.session)) is not None:
                turn.output = None
            query = "SELECT 1 FROM edits WHERE session = ? AND key = ?"
            turn.edits = [
                edit for edit in turn.edits if not self._store.rows(query, (self.session, edit.key))
            ]

    def _state(self, turn: BundledTurn) -> tuple[object, ...]:
        paths = json.encode(list(map(self._clean.path, turn.paths))).decode() if turn.paths else None
        flags = (turn.inherited, turn.superseded, turn.refused)
        return turn.position, turn.at, *flags, self._clean.optional(turn.tool), turn.kind, turn.status, paths

    def _note_work(self, work: Work, turn: BundledTurn, *, keep_diffs: bool) -> None:
        clean = self._clean
        for edit in turn.edits:
            hunks = outputs.pack_text(clean(edit.hunks)) if edit.hunks and keep_diffs else None
            paths = (clean.path(edit.path), edit.moved_from and clean.path(edit.moved_from))
            work.edits[edit.key] = NewEdit(
                edit.key, turn.key, *paths, edit.change, edit.added, edit.removed, hunks
            )
        for key, name, subject, branch in turn.commits:
            if _HASH.fullmatch(name):
                work.commits[key] = NewCommit(
                    key, turn.key, name, clean(subject), branch and clean.path(branch)
                )
        for key, url in turn.pull_requests:
            if url.startswith("https://"):
                work.pull_requests[key] = NewPullRequest(key, turn.key, clean.path(url))
        for key, at, model, *counts in turn.requests:
            work.requests[key] = NewRequest(key, turn.key, at, clean.path(model), *counts)

    def _save_outputs(self) -> None:
        if self._outputs:
            outputs.save_block(self._store, self.session, outputs.pack(self._outputs), may_exist=True)
        self._outputs, self._output_size = {}, 0

    def _save_facts(self, place: Placement) -> None:
        content = self._content
        values = structs.asdict(content.facts)
        values |= {name: json.encode(values[name]).decode() for name in ("metadata", "todos")}
        values |= {
            "host": place.host,
            "origin_machine": place.origin,
            "shared_by": place.shared_by,
            "repository": place.repository or content.repository,
            "origin_repository": content.repository,
            "is_cloned_here": place.repository is not None,
            "worktree": content.worktree,
            "git_address": content.git_address,
            "source_path": content.source_path,
            # Whether this machine still has a transcript is for its next scan to say.
            "present": content.present and place.origin is not None and place.shared_by is None,
            "has_work": content.has_work,
        }
        for name, value in values.items():
            if value and name in _SESSION_COLUMNS and (scrub := _SESSION_COLUMNS[name].scrub):
                values[name] = scrub(self._clean, value)
        settings = ", ".join(f"{name} = :{name}" for name in values)
        self._store.rows(f"UPDATE sessions SET {settings} WHERE pk = :pk", values | {"pk": self.session})


def restore_summary(store: Store, clean: Cleaner, session: int, content: Content) -> None:
    """For a session of which only some parts were merged, so that they cannot give its title and length."""
    store.rows(
        "UPDATE sessions SET has_messages = 1, message_count = ?, opening = ?, subject = ? WHERE pk = ?",
        (content.message_count, clean.optional(content.opening), clean.optional(content.subject), session),
    )
