"""The hub's side of an exchange. It merges nothing: a machine replaces only the version that it has seen."""

from collections.abc import Sequence
from hashlib import md5
from typing import TYPE_CHECKING

import msgspec
from msgspec import msgpack

from backtrail.base.paths import project_name
from backtrail.base.regexes import regex
from backtrail.core.remotes.messages import Differences
from backtrail.features.sync.arrivals import MAX_SESSION_BYTES, Malformed, checking, unpack_part
from backtrail.features.sync.exchange import BUCKETS, Parts, bucket_of
from backtrail.store.bundles import BundledTurn, Content, Header, Key, Mark

if TYPE_CHECKING:
    from backtrail.core.remotes.hub import Connection

_THIS = "owner = current_user AND source = %s AND id = %s"
_PARTS_AT_ONCE = 200
_WORD = regex(r"[^\W_]{1,60}")
_WORD_IN_NAME = regex(r"[A-Z][a-z]+|(?<![A-Za-z])[a-z]+(?=[A-Z])")
# PostgreSQL's limit for one list of words is a megabyte.
_MOST_INDEXED_CHARACTERS = 200_000


def plain_words(text: str) -> str:
    """Split so that PostgreSQL does not take a path or an identifier for one word."""
    return " ".join(_WORD.findall(text) + _WORD_IN_NAME.findall(text))


def file_word(path: str) -> str:
    """Stands for "edited a file of this name" in the index."""
    return (
        "edited" + "".join(_WORD.findall(path.replace("\\", "/").rstrip("/").rpartition("/")[2]))[:60] + "0"
    )


def commit_word(commit_hash: str) -> str:
    return f"commit{commit_hash[:7].lower()}"


def _indexed(turns: list[BundledTurn]) -> str:
    marks = [file_word(path) for turn in turns for path in turn.paths if turn.kind == "edit"]
    marks += [file_word(edit.path) for turn in turns for edit in turn.edits]
    marks += [commit_word(name) for turn in turns for _, name, _, _ in turn.commits]
    texts = [turn.text for turn in turns if turn.kind != "recall"]
    texts += [edit.hunks or "" for turn in turns for edit in turn.edits]
    texts += [turn.output or "" for turn in turns]
    return " ".join([*marks, plain_words("\n".join(texts)[:_MOST_INDEXED_CHARACTERS])])


class HubSide:
    """`refused` says which of the hub's bundles were unusable."""

    def __init__(self, connection: "Connection") -> None:
        self.refused: list[str] = []
        self._connection = connection

    def compare(self, digests: Sequence[int]) -> Differences:
        execute = self._connection.execute
        query = """SELECT bucket, bit_xor(version) FROM backtrail.sessions
                   WHERE owner = current_user GROUP BY bucket"""
        held: dict[int, int] = dict(execute(query).fetchall())
        if not (buckets := [each for each in range(BUCKETS) if held.get(each, 0) != digests[each]]):
            return Differences([], [])
        query = """SELECT source, id, version FROM backtrail.sessions
                   WHERE owner = current_user AND bucket = ANY(%s)"""
        versions = []
        for source, session_id, version in execute(query, (buckets,)):
            try:
                versions.append((msgspec.convert((source, session_id), Key), version))
            except msgspec.ValidationError:
                self.refused.append("a session was left out, as its id is not plain text. Delete its row.")
        return Differences(buckets, versions)

    def header(self, key: Key) -> Header | None:
        query = f"""SELECT content, marks FROM backtrail.sessions
                    JOIN backtrail.marks USING (owner, source, id) WHERE {_THIS}"""
        if not (row := self._connection.execute(query, key, binary=True).fetchone()):
            return None
        try:
            with checking(key):
                content = msgpack.decode(row[0], type=Content) if row[0] else None
                return Header(key, content, msgpack.decode(row[1], type=dict[str, Mark]))
        except Malformed as error:
            self.refused.append(str(error))
            return None

    def parts(self, key: Key, names: Sequence[int]) -> Parts:
        condition = f"FROM backtrail.parts WHERE {_THIS} AND name = ANY(%s)"
        values = (*key, list(names))
        ((size,),) = self._connection.execute(f"SELECT coalesce(sum(length(data)), 0) {condition}", values)
        if size > MAX_SESSION_BYTES:
            self.refused.append(f"{key[0]}:{key[1]} is over the limit of {MAX_SESSION_BYTES >> 20} MB.")
            return {}
        return dict(
            self._connection.execute(f"SELECT name, data {condition}", values, binary=True).fetchall()
        )

    def put(self, header: Header, parts: Parts, seen: int | None) -> bool:
        connection, key, content = self._connection, header.key, header.content
        if content and not set(parts) <= set(content.parts):
            return False
        with connection.transaction() as transaction:
            if not self._replace_row(header, seen):
                return False
            connection.execute(
                """INSERT INTO backtrail.marks (source, id, marks) VALUES (%s, %s, %s)
                   ON CONFLICT (owner, source, id) DO UPDATE SET marks = excluded.marks""",
                (*key, msgpack.encode(header.marks)),
            )
            names = content.parts if content else []
            connection.execute(
                f"DELETE FROM backtrail.parts WHERE {_THIS} AND name != ALL(%s)", (*key, names)
            )
            connection.cursor().executemany(
                """INSERT INTO backtrail.parts (source, id, name, data) VALUES (%s, %s, %s, %b)
                   ON CONFLICT DO NOTHING""",
                [(*key, name, data) for name, data in parts.items()],
            )
            ((held,),) = connection.execute(f"SELECT count(*) FROM backtrail.parts WHERE {_THIS}", key)
            if held == len(set(names)):
                return True
            from psycopg import Rollback

            raise Rollback(transaction)  # the session changed here while it was being sent
        return False

    def share(self, machine: str, shared: set[Key]) -> None:
        """Of the sessions that this machine read, let the team see exactly these."""
        execute = self._connection.execute
        query = """SELECT md5(coalesce(string_agg(full_id, ' ' ORDER BY full_id COLLATE "C"), ''))
                   FROM backtrail.sessions, concat(source, ':', id) AS full_id
                   WHERE owner = current_user AND origin = %s AND shared"""
        ((held,),) = execute(query, (machine,))
        full_ids = sorted((":".join(key) for key in shared), key=str.encode)
        if held != md5(" ".join(full_ids).encode(), usedforsecurity=False).hexdigest():
            execute(
                """UPDATE backtrail.sessions SET shared = NOT shared
                   WHERE owner = current_user AND origin = %s
                     AND shared != (source || ':' || id = ANY(%s))""",
                (machine, full_ids),
            )
        while self._index_some():
            pass

    def _replace_row(self, header: Header, seen: int | None) -> bool:
        content = header.content
        path = content and (content.repository or content.facts.cwd)
        values = {
            "source": header.key[0],
            "id": header.key[1],
            "bucket": bucket_of(header.key),
            "version": header.version,
            "content": content and msgpack.encode(content),
            "origin": content and content.origin,
            "parent_id": content.facts.parent_id if content and content.facts.kind != "main" else None,
            "agent_time": content and content.facts.updated_at,
            "project": path and project_name(path),
            "git_address": content and content.git_address,
        }
        settings = ", ".join(f"{name} = excluded.{name}" for name in values)
        cursor = self._connection.execute(
            f"""INSERT INTO backtrail.sessions AS held ({", ".join(values)})
                VALUES ({", ".join(f"%({name})s" for name in values)})
                ON CONFLICT (owner, source, id) DO UPDATE
                SET {settings}, shared = held.shared AND excluded.content IS NOT NULL
                WHERE held.version = %(seen)s""",
            values | {"seen": seen},
        )
        return cursor.rowcount == 1

    def _index_some(self) -> bool:
        """Give words to shared parts that have none. False once there are no more."""
        connection = self._connection
        with connection.transaction():
            found = connection.execute(
                f"""SELECT source, id, name, data FROM backtrail.parts AS p
                    JOIN backtrail.sessions USING (owner, source, id)
                    WHERE owner = current_user AND shared AND NOT EXISTS (
                        SELECT FROM backtrail.words AS w
                        WHERE (w.owner, w.source, w.id, w.name) = (p.owner, p.source, p.id, p.name))
                    LIMIT {_PARTS_AT_ONCE} FOR SHARE""",
                binary=True,
            ).fetchall()
            connection.cursor().executemany(
                """INSERT INTO backtrail.words (source, id, name, words)
                   VALUES (%s, %s, %s, to_tsvector('english', %s)) ON CONFLICT DO NOTHING""",
                [
                    (source, id_, name, self._words((source, id_), name, data))
                    for source, id_, name, data in found
                ],
            )
        return len(found) == _PARTS_AT_ONCE

    def _words(self, key: Key, name: int, data: bytes) -> str:
        try:
            with checking(key):
                return _indexed(unpack_part(name, data))
        except Malformed as error:
            self.refused.append(str(error))
            return ""
