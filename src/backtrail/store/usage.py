"""Adding up requests to models, each once, and remembering the prices that were looked up."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec import json

from backtrail.store.database import Store
from backtrail.store.derived import ensure_derived, has_derived

_PRICES = "CREATE TABLE d_prices (model TEXT PRIMARY KEY, rates BLOB NOT NULL) WITHOUT ROWID"
# Every time zone's midnight, and every change of price, falls on a quarter of an hour.
_QUARTER_HOUR = 900

_WANTED = """session IN (SELECT value FROM json_each(:sessions))
    AND (:since IS NULL OR at >= :since) AND (:until IS NULL OR at < :until)"""
_REPEATED_KEYS = """SELECT key FROM requests
    WHERE key IN (SELECT key FROM requests WHERE session IN (SELECT value FROM json_each(:sessions)))
    GROUP BY key HAVING count(*) > 1"""
# A fork's copy is known by its inherited turn or, where the agent left no link, by its key.
_COPIES = f"""
    SELECT request.pk FROM sessions AS fork
    CROSS JOIN requests AS request ON request.session = fork.pk
    JOIN turns ON turns.session = fork.pk AND turns.key = request.turn_key
    WHERE fork.pk IN (SELECT value FROM json_each(:sessions)) AND inherited AND fork.forked_from IS NOT NULL
      AND (:own OR EXISTS (SELECT 1 FROM sessions WHERE id = fork.forked_from AND source = fork.source))
    UNION ALL
    SELECT pk FROM (
        SELECT request.pk, row_number() OVER (
            PARTITION BY source, request.key, input, cache_read, cache_write
            ORDER BY coalesce(inherited, 0), kind_rank, created_at, id) AS place
        FROM requests AS request
        JOIN (SELECT pk, id, source, created_at, kind != 'main' AS kind_rank FROM sessions) AS owner
          ON owner.pk = request.session
        LEFT JOIN turns ON turns.session = request.session AND turns.key = request.turn_key
        WHERE request.key IN ({_REPEATED_KEYS}))
    WHERE place > 1"""


class Spent(NamedTuple):
    """Requests that share a session, a model, a quarter of an hour and a price."""

    session: int
    model: str
    at: float | None
    largest_prompt: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    long_cache_write: int


def models_used(store: Store, sessions: Collection[int]) -> list[str]:
    query = "SELECT DISTINCT model FROM requests WHERE session IN (SELECT value FROM json_each(?))"
    return [model for (model,) in store.rows(query, (json.encode(list(sessions)).decode(),))]


def add_up(
    store: Store,
    sessions: Collection[int],
    thresholds: Collection[int],
    *,
    since: float | None = None,
    until: float | None = None,
    own: bool = False,
) -> list[Spent]:
    """`thresholds` are the sizes of prompt past which a price changes.

    A fork answers for what it copied if its parent is not stored, unless `own`.
    """
    tier = " + ".join(f"(prompt > {int(threshold)})" for threshold in thresholds) or "NULL"
    found = store.rows(
        f"""SELECT session, model, min(at), max(prompt),
                   sum(input), sum(output), sum(cache_read), sum(cache_write), sum(long_cache_write)
            FROM (SELECT pk, session, model, input, output, cache_read, cache_write, long_cache_write,
                         input + cache_read + cache_write AS prompt,
                         coalesce(at, (SELECT updated_at FROM sessions WHERE pk = session)) AS at
                  FROM requests)
            WHERE {_WANTED} AND pk NOT IN ({_COPIES})
            GROUP BY session, model, CAST(at / {_QUARTER_HOUR} AS INTEGER), {tier}""",
        {"sessions": json.encode(list(sessions)).decode(), "since": since, "until": until, "own": own},
    )
    return [Spent(*row) for row in found]


def load_prices(store: Store, edition: str) -> dict[str, bytes]:
    return dict(store.rows("SELECT * FROM d_prices")) if has_derived(store, "prices", edition) else {}


def save_prices(store: Store, edition: str, rates: Mapping[str, bytes]) -> None:
    if not store.is_read_only:
        with store.transaction():
            ensure_derived(store, "prices", edition, _PRICES)
            store.run_many("INSERT OR REPLACE INTO d_prices VALUES (?, ?)", list(rates.items()))
