"""Connecting to a PostgreSQL hub. Passwords and TLS follow libpq's own conventions."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from backtrail.base.text.prose import clip
from backtrail.core.remotes import hub_schema
from backtrail.core.remotes.listing import Remote, RemoteError

if TYPE_CHECKING:
    import psycopg

    Connection = psycopg.Connection[tuple[Any, ...]]

_SETTING_UP = 0x626B7472
# A connection that is cut without a word must not hang a sync.
_PATIENCE = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}
_VARIABLES = {"PGPASSWORD": "password", "PGPASSFILE": "passfile"}


class NeedsAdministrator(RemoteError):
    """The role may not create the hub's tables. `hub_schema.SQL` is what an administrator must run."""


@contextmanager
def connected(remote: Remote, env: Mapping[str, str], *, set_up: bool = False) -> Iterator["Connection"]:
    """With `set_up`, the tables are created if they are missing."""
    try:
        import psycopg
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise RemoteError(
            "PostgreSQL's driver is missing. Install backtrail with its extra: backtrail[postgres]."
        ) from None
    # libpq reads the process's own variables, which `env` may stand in for.
    given = {
        key: env[name]
        for name, key in _VARIABLES.items()
        if env.get(name, "") != os.environ.get(name, "") and name in env
    }
    try:
        options: dict[str, Any] = _PATIENCE | given | conninfo_to_dict(remote.url)
        with psycopg.connect(autocommit=True, **options) as connection:
            _check_format(connection, set_up=set_up)
            yield connection
    except psycopg.Error as error:
        said = clip(" ".join(str(error).split()), 400).rstrip(".")
        raise RemoteError(f"{said}. Check that `psql` reaches the same address.") from None


def _check_format(connection: "Connection", *, set_up: bool) -> None:
    from psycopg import errors

    try:
        ((version,),) = connection.execute("SELECT max(version) FROM backtrail.format")
    except (errors.UndefinedTable, errors.InvalidSchemaName):
        if not set_up:
            raise RemoteError("the hub has no tables yet. `backtrail remote add` creates them.") from None
        _create_tables(connection)
        return
    if version != hub_schema.VERSION:
        raise RemoteError(
            f"the hub has format {version}, and this backtrail knows {hub_schema.VERSION}. Upgrade backtrail."
        )


def _create_tables(connection: "Connection") -> None:
    from psycopg import errors

    try:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", (_SETTING_UP,))
            # Another machine may have got there first.
            if not connection.execute("SELECT FROM pg_namespace WHERE nspname = 'backtrail'").fetchall():
                connection.execute(hub_schema.SQL.encode())
    except errors.InsufficientPrivilege:
        raise NeedsAdministrator(
            "this role may not create the hub's tables. Have an administrator run the SQL that "
            "`backtrail remote schema` prints, in that database, and try again."
        ) from None
