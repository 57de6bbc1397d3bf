"""A store of the first format, through a kill, a sandbox and damage."""

import os
import shutil
from contextlib import closing

import pytest

from backtrail.base.config import Settings
from backtrail.base.scrub import REDACTED
from backtrail.core.workspace import Workspace
from backtrail.errors import StoreError
from backtrail.features.upkeep.forget import forget
from backtrail.features.upkeep.prune import prune
from backtrail.features.upkeep.repair import repair
from backtrail.store import database
from backtrail.store.database import Store
from backtrail.store.integrity import find_damage
from backtrail.store.work import load_commits, load_edits
from tests.support.history import DAY
from tests.support.sandbox import REPOSITORY

PAGE = 4096
WORK = ("edits", "commits", "requests")


@pytest.fixture
def old_store(state):
    state.mkdir(mode=0o700)
    return shutil.copyfile(REPOSITORY / "tests" / "fixtures" / "store-v1.db", state / "store.db")


def working_session(history, **options):
    session = history.claude("cache the rates", **options)
    path = f"{session.cwd}/rates.py"
    session.call("Write", file_path=path, content="TTL = 60\n")
    session.result("Done", toolUseResult={"type": "create", "filePath": path, "content": "TTL = 60\n"})
    session.shell("git commit -m 'Cache the rates'", "[main 1a2b3c4] Cache the rates")
    row = session.assistant_row({"type": "text", "text": "Cached."})
    row["message"]["usage"] = {"input_tokens": 10, "output_tokens": 5}
    return session.write(row)


def content(store, tables=("sessions", "turns", "pins", *WORK)):
    return {table: store.rows(f"SELECT * FROM {table}") for table in tables}


@pytest.mark.parametrize("statements", [1, 8, 20])
def test_a_kill_in_the_middle_of_the_migration_loses_nothing(statements, old_store):
    with closing(Store(old_store, version=1)) as store:
        before = store.rows("SELECT text FROM turns")
    if not (child := os.fork()):
        try:
            store, left = Store(old_store, version=1), iter(range(statements, -1, -1))
            store.rows("PRAGMA cache_size = 1")  # so that half of the change reaches the disk

            def trace(_cursor, sql, _values):
                if "CREATE" in sql or "ALTER" in sql:
                    return next(left) or os.kill(os.getpid(), 9)
                return True

            store._connection.exec_trace = trace
            store.migrate()
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -9

    with closing(Store(old_store)) as store:
        assert (find_damage(store), store.rows("SELECT text FROM turns")) == (None, before)


def test_a_read_only_one_says_how_to_upgrade_it(old_store, monkeypatch):
    monkeypatch.setattr(database.os, "access", lambda *_: False)

    with pytest.raises(StoreError, match=r"read-only here, so it cannot be upgraded.*backtrail index"):
        Store(old_store)


def test_a_session_whose_transcript_exists_is_filled_in(old_store, history):
    with closing(Store(old_store, version=1)) as store:
        [(session_id,)] = store.rows("SELECT id FROM sessions WHERE id LIKE '1111%' AND kind = 'main'")
    working_session(history, session_id=session_id)

    with Workspace() as workspace:
        workspace.refresh()
        assert workspace.store.rows("SELECT id FROM sessions WHERE has_work") == [(session_id,)]
        assert all(content(workspace.store, WORK).values())


@pytest.mark.parametrize("remove", [forget, lambda workspace, _: prune(workspace)])
def test_edits_commits_and_requests_go_with_their_session(remove, history, workspace):
    session = working_session(history, ago=100 * DAY)
    workspace.refresh()
    assert all(content(workspace.store, WORK).values())

    remove(workspace, session.id)

    assert not any(content(workspace.store, WORK).values())


@pytest.mark.parametrize("is_vacuumed", [False, True])
@pytest.mark.parametrize("lost", ["header", "schema", "first page of turns"])
def test_a_migrated_store_is_salvaged(lost, is_vacuumed, old_store, history):
    with closing(Store(old_store, version=1)) as store:
        store.run_many(
            """INSERT INTO turns (session, number, position, key, revision, role, text)
               VALUES ((SELECT min(pk) FROM sessions), ?1, ?1, ?1, 1, 'user', ?2)""",
            [(number, "an old turn " * 20) for number in range(1000, 1100)],
        )
        if is_vacuumed:
            store.rows("VACUUM")
    working_session(history)
    with Workspace() as workspace:
        workspace.store.set_meta("scrubber", workspace.clean.version)  # or it would be vacuumed again
        workspace.refresh()
        before = content(workspace.store, ("turns", "pins", *WORK))
        root = workspace.store.value("SELECT rootpage FROM sqlite_schema WHERE name = 'turns'")
    data = old_store.read_bytes()
    pages = [data[start : start + PAGE] for start in range(0, len(data), PAGE)]
    for number, page in enumerate(pages, 1):
        is_schema = number == 1 or b"CREATE " in page
        if {"header": number == 1, "schema": is_schema, "first page of turns": number == root}[lost]:
            pages[number - 1] = b"\xff" * PAGE
    old_store.write_bytes(b"".join(pages))

    with Workspace() as workspace:
        result = repair(workspace)
        assert content(workspace.store, before) == before
        assert lost != "header" or result.incomplete == []


def test_a_first_format_store_with_a_search_index_and_no_header_is_salvaged_without_a_loss(old_store):
    with closing(Store(old_store, version=1)) as store:
        # As wide as a table that the next format widens.
        store.rows("CREATE TABLE d_wide AS SELECT 1, 2, 3, 4, 5, 6")
        before = store.rows("SELECT cwd, agent_title FROM sessions")
    old_store.write_bytes(b"\xff" * PAGE + old_store.read_bytes()[PAGE:])

    with Workspace() as workspace:
        assert repair(workspace).incomplete == []
        assert workspace.store.rows("SELECT cwd, agent_title FROM sessions") == before


def test_a_new_pattern_reaches_the_diffs_and_commits_of_an_only_copy(history, workspace):
    session = working_session(history)
    workspace.refresh()
    session.path.unlink()

    with Workspace(settings=Settings(redact=("TTL", "rates"))) as scrubbing:
        scrubbing.refresh()
        [edit], [commit] = load_edits(scrubbing.store, [1]), load_commits(scrubbing.store, [1])

    assert edit.path.endswith(f"{REDACTED}.py")
    assert edit.patch.endswith(f"+{REDACTED} = 60\n")
    assert commit.subject == f"Cache the {REDACTED}"
