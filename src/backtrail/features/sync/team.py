"""Teammates' shared sessions. They stay on the hub.

Each function asks the hubs for what one question needs, and gives a workspace whose store is in memory and
holds just that. The usual operation then runs on it, so it answers in the usual shape.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import msgpack

from backtrail.base.git.address import repository_address
from backtrail.base.git.history import added_lines
from backtrail.base.git.layout import find_checkout
from backtrail.base.paths import expand, project_name
from backtrail.base.regexes import regex
from backtrail.base.scrub import repair
from backtrail.core.remotes import hub
from backtrail.core.remotes.listing import RemoteError, load_remotes
from backtrail.core.sessions.filters import NO_FILTERS, Filters
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.sync.arrivals import (
    MAX_SESSION_BYTES,
    Malformed,
    check_content,
    checking,
    unpack_part,
)
from backtrail.features.sync.hub_side import commit_word, file_word, plain_words
from backtrail.store.bundles import Content, Key
from backtrail.store.database import Store
from backtrail.store.merging import Merge, Placement, restore_summary
from backtrail.store.sessions import session_by_id

if TYPE_CHECKING:
    from backtrail.core.remotes.hub import Connection

MOST_LISTED = 500
MOST_BLAMED = 30
_PARTS_SEARCHED = 24
_PARTS_OF_A_SESSION = 2
# Ranking reads each match, so a word that is everywhere must not bring them all.
_MOST_RANKED = 600
_MOST_RELATIVES = 200
_MOST_FILES = 40
_HASH = regex(r"[0-9a-fA-F]{7,64}")
# An exclusion or a filter, which the search here applies to what the hub found.
_NOT_WORDS = regex(r"""(?<!\S)(?:-(?:"[^"]*"|\w{3,}\S*)|(?:project|source|since|until|branch):\S+)""")
_FILTERED = """s.shared
    AND (%(project)s::text IS NULL OR lower(s.project) = lower(%(project)s) OR s.git_address = %(address)s)
    AND (%(sources)s::text[] = '{}' OR s.source = ANY(%(sources)s))
    AND (%(since)s::float IS NULL OR s.agent_time >= %(since)s)"""


class _Wanted(NamedTuple):
    """`parts` None stands for all of the session's."""

    owner: str
    source: str
    id: str
    parts: Sequence[int] | None


Choose = Callable[["Connection", dict[str, Any]], list[_Wanted]]


def for_listing(workspace: Workspace, filters: Filters) -> Workspace:
    def choose(connection: "Connection", values: dict[str, Any]) -> list[_Wanted]:
        query = f"""SELECT owner, source, id FROM backtrail.sessions AS s WHERE {_FILTERED}
                    ORDER BY agent_time DESC LIMIT {MOST_LISTED}"""
        return [_Wanted(owner, source, id_, ()) for owner, source, id_ in connection.execute(query, values)]

    return _gather(workspace, filters, choose)


def for_session(workspace: Workspace, typed: str) -> Workspace:
    """With its subagents. `typed` is an id, or a prefix of one."""
    prefix = repair(typed).strip().replace("\0", "")

    def choose(connection: "Connection", values: dict[str, Any]) -> list[_Wanted]:
        found = connection.execute(
            """SELECT owner, source, id FROM backtrail.sessions
               WHERE shared AND (starts_with(id, %s) OR source = %s AND starts_with(id, %s)) LIMIT 6""",
            (prefix, *prefix.partition(":")[::2]),
        ).fetchall()
        # Of an ambiguous prefix only the ids are needed, for the error.
        parts = None if len({row[1:] for row in found}) == 1 else ()
        wanted = [_Wanted(owner, source, id_, parts) for owner, source, id_ in found]
        return wanted + (_relatives(connection, wanted, "parent_id", "id", None) if parts is None else [])

    return _gather(workspace, NO_FILTERS, choose)


def for_search(workspace: Workspace, query: str, filters: Filters) -> Workspace:
    """Search it by keywords. The parts that hold every word come first, and then those that hold any."""
    from backtrail.features.search.indexing import index_sessions

    words = plain_words(_NOT_WORDS.sub(" ", workspace.clean.path(query[:2000]))).split()[:48]

    def choose(connection: "Connection", values: dict[str, Any]) -> list[_Wanted]:
        found: dict[tuple[str, str, str], list[int]] = {}
        for joiner in (" ", " or ")[: len(words)]:
            for *session, name in _matching_parts(
                connection, values, joiner.join(words), _PARTS_SEARCHED * 4
            ):
                held = found.setdefault((session[0], session[1], session[2]), [])
                is_wanted = len(held) < _PARTS_OF_A_SESSION and name not in held
                if is_wanted and sum(map(len, found.values())) < _PARTS_SEARCHED:
                    held.append(name)
            if sum(map(len, found.values())) >= _PARTS_SEARCHED // 2:
                break
        wanted = [_Wanted(*session, parts) for session, parts in found.items() if parts]
        return wanted + _relatives(connection, wanted, "id", "parent_id", ())

    team = _gather(workspace, filters, choose)
    index_sessions(team.store)
    return team


def for_blame(workspace: Workspace, target: str, filters: Filters) -> Workspace:
    """`target` is a file, `file:line` or a commit's hash."""
    path = re.sub(r":\d+(?::\d*)?$", "", repair(target))
    is_hash = _HASH.fullmatch(path)
    words = [file_word(path), *([commit_word(path)] if is_hash else [])]

    def choose(connection: "Connection", values: dict[str, Any]) -> list[_Wanted]:
        found = _matching_parts(connection, values, " or ".join(words), _MOST_RANKED, order="agent_time")
        # A squash, or a commit that printed no hash, is known only by the files that it changed.
        if not found and is_hash and (files := list(added_lines(".", path))[:_MOST_FILES]):
            words_of_files = " or ".join(map(file_word, files))
            found = _matching_parts(connection, values, words_of_files, _MOST_RANKED, order="agent_time")
        sessions = list(dict.fromkeys(row[:3] for row in found))[:MOST_BLAMED]
        wanted = [_Wanted(owner, source, id_, None) for owner, source, id_ in sessions]
        return wanted + _relatives(connection, wanted, "id", "parent_id", None)

    return _gather(workspace, filters, choose, near=str(expand(path.replace("\0", ""), workspace.paths.home)))


def _matching_parts(
    connection: "Connection", values: dict[str, Any], words: str, limit: int, order: str = "rank"
) -> list[tuple[Any, ...]]:
    return connection.execute(
        f"""SELECT owner, source, id, name FROM (
                SELECT owner, source, id, name, agent_time, ts_rank(words, query, 1) AS rank
                FROM websearch_to_tsquery('english', %(words)s) AS query, backtrail.words
                JOIN backtrail.sessions AS s USING (owner, source, id)
                WHERE words @@ query AND {_FILTERED} LIMIT {_MOST_RANKED}
            ) AS matches ORDER BY {order} DESC LIMIT {limit}""",
        values | {"words": words},
        prepare=False,
    ).fetchall()


def _relatives(
    connection: "Connection", of: list[_Wanted], theirs: str, ours: str, parts: Sequence[int] | None
) -> list[_Wanted]:
    """The sessions whose column `theirs` equals the column `ours` of one of these: parents, or subagents."""
    found = connection.execute(
        f"""SELECT DISTINCT r.owner, r.source, r.id
            FROM unnest(%s::text[], %s::text[], %s::text[]) AS k(owner, source, id)
            JOIN backtrail.sessions AS s USING (owner, source, id)
            JOIN backtrail.sessions AS r ON (r.owner, r.source, r.{theirs}) = (s.owner, s.source, s.{ours})
            WHERE r.shared LIMIT {_MOST_RELATIVES}""",
        [[each[place] for each in of] for place in range(3)],
    )
    return [_Wanted(owner, source, id_, parts) for owner, source, id_ in found]


def _gather(workspace: Workspace, filters: Filters, choose: Choose, near: str = ".") -> Workspace:
    """Sessions in the repository that holds `near` are placed in that checkout."""
    hubs = [remote for remote in load_remotes(workspace.paths) if remote.is_hub]
    if not hubs:
        raise InputError("--team needs a hub. Add one with `backtrail remote add NAME postgresql://...`.")
    team = Workspace(workspace.env, workspace.settings, freshness=None)
    team.store, team.warnings = Store.in_memory(), workspace.warnings
    team.store.set_meta("scrubber", workspace.clean.version)
    checkouts, values = _checkout_at(workspace, near), _filter_values(workspace, filters)
    for remote in hubs:
        try:
            with hub.connected(remote, workspace.env) as connection, team.store.transaction():
                for wanted, content, parts in _download(connection, choose(connection, values)):
                    _take(team, wanted, content, parts, checkouts)
        except RemoteError as error:
            if len(hubs) == 1:
                raise RemoteError(workspace.clean.path(f"{remote.name}: {error}")) from None
            workspace.warn(f"{remote.name}: {error}")
            team.complete = False
    return team


def _checkout_at(workspace: Workspace, place: str) -> dict[str, str]:
    checkout = find_checkout(str(Path(place).absolute()), workspace.paths.home)
    address = checkout and repository_address(checkout.repository)
    return {address: checkout.repository} if checkout and address else {}


def _filter_values(workspace: Workspace, filters: Filters) -> dict[str, Any]:
    project, address = filters.project and filters.project.replace("\0", ""), None
    if project and (project == "." or "/" in project):
        folder = str(expand(project, workspace.paths.home))
        project, address = project_name(folder), next(iter(_checkout_at(workspace, folder)), None)
    return {"project": project, "address": address, "sources": list(filters.sources), "since": filters.since}


def _download(
    connection: "Connection", chosen: list[_Wanted]
) -> Iterator[tuple[_Wanted, bytes, dict[int, bytes]]]:
    """In two queries, however many sessions there are."""
    wanted = {each[:3]: each for each in reversed(chosen)}
    keys = [[key[place] for key in wanted] for place in range(3)]
    among = """JOIN unnest(%s::text[], %s::text[], %s::text[]) AS k(owner, source, id)
               USING (owner, source, id)"""
    whole = [[key[place] for key, each in wanted.items() if each.parts is None] for place in range(3)]
    some = [(*key, name) for key, each in wanted.items() for name in each.parts or ()]
    parts: dict[tuple[str, ...], dict[int, bytes]] = {}
    size = 0
    for *key, name, data in connection.cursor(binary=True).stream(
        f"""SELECT owner, source, id, name, data FROM backtrail.parts {among}
            UNION ALL SELECT owner, source, id, name, data FROM backtrail.parts
            JOIN unnest(%s::text[], %s::text[], %s::text[], %s::bigint[]) AS k(owner, source, id, name)
            USING (owner, source, id, name)""",
        [*whole, *([each[place] for each in some] for place in range(4))],
    ):
        if (size := size + len(data)) > MAX_SESSION_BYTES:
            raise RemoteError(f"these sessions are over the limit of {MAX_SESSION_BYTES >> 20} MB.")
        parts.setdefault(tuple(key), {})[name] = data
    query = f"SELECT owner, source, id, content FROM backtrail.sessions {among} WHERE shared"
    for owner, source, id_, content in connection.execute(query, keys, binary=True).fetchall():
        yield wanted[owner, source, id_], content or b"", parts.get((owner, source, id_), {})


def _take(
    team: Workspace, wanted: _Wanted, encoded: bytes, parts: dict[int, bytes], checkouts: dict[str, str]
) -> None:
    store, clean = team.store, team.clean
    try:
        with checking((repair(wanted.source), repair(wanted.id))), store.transaction():
            key = msgspec.convert((wanted.source, wanted.id), Key)
            content = msgpack.decode(encoded, type=Content)
            check_content(content)
            if session_by_id(store, *key):
                return  # two people shared one session
            merge = Merge(store, clean, key, content, prevails=True)
            for name in content.parts:
                if name in parts:
                    merge.add(unpack_part(name, parts[name]), keep_diffs=True)
            checkout = checkouts.get(content.git_address or "")
            merge.finish((), Placement(content.origin, content.machine, checkout, repair(wanted.owner)))
            restore_summary(store, clean, merge.session, content)
    except Malformed as error:
        team.warn(str(error))
