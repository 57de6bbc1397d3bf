"""What follows from declaring a table: scrubbing again, forgetting and salvage."""

from contextlib import closing

import pytest

from backtrail.base.scrub import REDACTED
from backtrail.core.workspace import Workspace
from backtrail.features.upkeep.repair import repair
from backtrail.store import schema
from backtrail.store.database import Store
from backtrail.store.tables import ARCHIVE, CACHED, TABLES


def test_every_kept_table_and_text_column_is_classified(workspace):
    store = workspace.store
    query = "SELECT name FROM pragma_table_info(?) WHERE type NOT IN ('INTEGER', 'REAL')"
    kept = [name for name in store.table_names() if not name.startswith(("d_", "sqlite_"))]

    assert {table.name: set(table.columns) for table in TABLES} == {
        name: {column for (column,) in store.rows(query, (name,))} for name in kept
    }


def test_only_a_cache_has_columns_that_are_emptied_instead_of_scrubbed():
    assert [table.name for table in ARCHIVE if any(each is CACHED for each in table.columns.values())] == []


def test_every_table_with_rows_of_a_session_loses_them_with_it(workspace):
    """Tombstones outlive their session on purpose, and the others are about none."""
    query = "SELECT 1 FROM pragma_foreign_key_list(?) WHERE on_delete = 'CASCADE'"
    left = [table.name for table in TABLES if not (table.erase or workspace.store.rows(query, (table.name,)))]

    assert left == ["meta", "limits", "tombstones", "notes"]


def test_a_new_pattern_reaches_the_projects_of_marks_and_tombstones(history, cli, configure):
    kept, gone = (history.claude("Ship it", cwd=history.project(f"okapi-{name}")) for name in "ab")
    cli.run("done", kept.id, "--project")
    cli.run("forget", gone.id, "--yes")
    configure('redact = ["okapi"]')
    with Workspace() as workspace:
        workspace.refresh()
        places = workspace.store.rows("SELECT target FROM set_aside UNION ALL SELECT project FROM tombstones")

    assert [place.rpartition("/")[2] for (place,) in places] == [f"{REDACTED}-a", f"{REDACTED}-b"]


@pytest.mark.parametrize("destroyed", [slice(0, 100), slice(-4096, None)], ids=["header", "last page"])
def test_a_damaged_store_of_an_older_format_is_salvaged_and_migrated(destroyed, state, monkeypatch):
    path = state / "store.db"
    with closing(Store(path, version=1)) as old:
        old.rows("INSERT INTO sessions (source, id, agent_title) VALUES ('pi', 'one', 'Rates')")
        old.rows(
            """INSERT INTO turns (session, number, position, key, revision, role, text)
               VALUES (1, 1, 1, 7, 1, 'user', 'Cache the rates')"""
        )
    content = bytearray(path.read_bytes())
    content[destroyed] = b"\xff" * len(content[destroyed])
    path.write_bytes(content)
    later = (*schema.MIGRATIONS, "ALTER TABLE turns ADD COLUMN weight INTEGER NOT NULL DEFAULT 3")
    for module in ("database", "damaged_file"):
        monkeypatch.setattr(f"backtrail.store.{module}.MIGRATIONS", later)
    with Workspace() as workspace:
        assert repair(workspace).damaged_copy
        assert workspace.store.rows("SELECT text, weight FROM turns") == [("Cache the rates", 3)]
