import os
import subprocess
import sys

import apsw
import pytest

from backtrail.errors import SourceError
from backtrail.sources.readers.sqlite import database_fingerprint, query_database, query_when_changed
from tests.support.database_writer import Writer
from tests.support.sandbox import snapshot

# Both rows change in one transaction, so a consistent view always sums to zero.
CHURN = """
import apsw, sys, time
print(flush=True)
while True:
    connection = apsw.Connection(sys.argv[1])
    connection.set_busy_timeout(10_000)
    for _ in range(int(sys.argv[2])):
        connection.execute("BEGIN; UPDATE pair SET n = n + 1 WHERE rowid = 1;"
                           "UPDATE pair SET n = n - 1 WHERE rowid = 2; COMMIT")
        time.sleep(0.002)
    connection.close()
    time.sleep(0.005)
"""
# Root ignores permissions, so the reader gives that up once it has imported everything.
READ_UNPRIVILEGED = """
import os, sys, urllib.parse
from backtrail.errors import SourceError
from backtrail.sources.readers.sqlite import query_database
if os.getuid() == 0:
    os.chroot(sys.argv[1]); os.chdir("/"); os.setuid(65534)
else:
    os.chdir(sys.argv[1])
try:
    print(query_database("state.db", lambda c: c.execute("SELECT word FROM words").fetchall()))
except SourceError as error:
    print(error)
"""


def words(connection):
    return [word for (word,) in connection.execute("SELECT word FROM words")]


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "an agent's 100% #1 café?" / "state.db"
    path.parent.mkdir()
    with Writer(path) as writer:
        writer.run("PRAGMA journal_mode = WAL; CREATE TABLE words (word); INSERT INTO words VALUES ('old')")
    return path


def read_leaving_no_trace(database):
    before = snapshot(database.parent), database.parent.stat().st_mtime_ns
    try:
        return query_database(database, words)
    finally:
        assert (snapshot(database.parent), database.parent.stat().st_mtime_ns) == before


def crash_after_a_write(database):
    with Writer(database) as writer:
        writer.run("INSERT INTO words VALUES ('new')")
        writer.kill()


def side_files(database):
    return sorted(path.name.removeprefix(database.name) for path in database.parent.iterdir())[1:]


def read_unprivileged(database):
    command = [sys.executable, "-c", READ_UNPRIVILEGED, database.parent]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_closed_wal_database_gains_no_side_files(database):
    assert read_leaving_no_trace(database) == ["old"]
    assert side_files(database) == []


def test_committed_rows_in_a_live_writers_log_are_seen_and_uncommitted_ones_are_not(database):
    before = database_fingerprint(database)
    with Writer(database) as writer:
        writer.run("INSERT INTO words VALUES ('new'); BEGIN; INSERT INTO words VALUES ('unsure')")
        assert side_files(database) == ["-shm", "-wal"]
        assert read_leaving_no_trace(database) == ["old", "new"]
        assert database_fingerprint(database) != before


def test_log_of_a_killed_writer_is_read_without_recovering_it(database):
    crash_after_a_write(database)
    assert side_files(database) == ["-shm", "-wal"]
    assert read_leaving_no_trace(database) == ["old", "new"]


@pytest.mark.parametrize("index", [None, b"", b"\xff" * 32768], ids=["missing", "empty", "damaged"])
def test_log_is_read_whatever_became_of_its_index(database, index):
    crash_after_a_write(database)
    shm = database.with_name("state.db-shm")
    shm.unlink() if index is None else shm.write_bytes(index)
    assert read_leaving_no_trace(database) == ["old", "new"]


def test_writer_in_exclusive_mode_has_a_log_and_no_index(database):
    with Writer(database) as writer:
        writer.run("PRAGMA locking_mode = EXCLUSIVE; INSERT INTO words VALUES ('new')")
        assert side_files(database) == ["-wal"]
        assert read_leaving_no_trace(database) == ["old", "new"]


@pytest.mark.parametrize("suffixes", [["-wal"], ["-shm"], ["-wal", "-shm"], ["-journal"]])
def test_empty_side_files_are_left_alone(database, suffixes):
    for suffix in suffixes:
        database.with_name(database.name + suffix).touch()
    assert read_leaving_no_trace(database) == ["old"]


def test_log_beside_an_empty_database_is_not_deleted(database):
    crash_after_a_write(database)
    database.write_bytes(b"")
    with pytest.raises(SourceError, match="no such table"):
        read_leaving_no_trace(database)


def test_log_that_vanishes_as_we_open_is_not_created_again(database, monkeypatch):
    exists, stale = os.path.exists, [True, True]
    monkeypatch.setattr(os.path, "exists", lambda path: stale.pop() if stale else exists(path))
    assert read_leaving_no_trace(database) == ["old"]
    assert not stale


def test_log_is_found_through_a_link_to_the_database(database, tmp_path):
    link = tmp_path / "link.db"
    link.symlink_to(database)
    before = database_fingerprint(link)
    crash_after_a_write(database)
    assert query_database(link, words) == ["old", "new"]
    assert database_fingerprint(link) != before


@pytest.mark.parametrize(
    "locking",
    [
        "PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE; INSERT INTO words VALUES ('new')",
        "SELECT * FROM words; PRAGMA locking_mode = EXCLUSIVE; INSERT INTO words VALUES ('new')",
    ],
    ids=["rollback", "wal"],
)
def test_locked_database_is_an_error_that_says_so(database, locking):
    with Writer(database) as writer:
        writer.run(locking)
        with pytest.raises(SourceError, match=r"state\.db: it is locked\. Try again"):
            read_leaving_no_trace(database)


def test_half_done_write_of_a_killed_writer_is_neither_read_nor_rolled_back(database):
    with Writer(database) as writer:
        writer.run("PRAGMA journal_mode = DELETE; PRAGMA cache_size = 1; BEGIN")
        writer.run("UPDATE words SET word = 'torn'; INSERT INTO words VALUES (zeroblob(500000))")
        writer.kill()
    with pytest.raises(SourceError, match="Start the agent"):
        read_leaving_no_trace(database)


@pytest.mark.parametrize("is_crashed", [False, True])
def test_read_only_folder_is_enough(database, is_crashed):
    if is_crashed:
        crash_after_a_write(database)
    for path in database.parent.iterdir():
        path.chmod(0o444)
    database.parent.chmod(0o555)
    assert read_unprivileged(database) == f"{[('old',), ('new',)] if is_crashed else [('old',)]}\n"
    database.parent.chmod(0o755)


@pytest.mark.parametrize("name", ["state.db", "state.db-wal"])
def test_unreadable_file_is_an_error_and_not_an_older_view(database, name):
    crash_after_a_write(database)
    database.with_name(name).chmod(0)
    assert "permissions" in read_unprivileged(database)


def test_what_is_not_a_database_is_named(database):
    database.write_text("not a database, but long enough to be taken for one. " * 20)
    with pytest.raises(SourceError, match=r"not a database.*Restore it"):
        read_leaving_no_trace(database)
    database.unlink()
    with pytest.raises(SourceError, match="Check that it exists"):
        read_leaving_no_trace(database)
    os.mkfifo(database)
    with pytest.raises(SourceError, match="not a regular file"):
        query_database(database, words)


@pytest.mark.parametrize("side", [[], ["-wal"], ["-shm", "-wal"]], ids=str)
@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO words VALUES ('ours')",
        "DELETE FROM words",
        "CREATE TABLE ours (n)",
        "DROP TABLE words",
        "PRAGMA user_version = 7",
        "PRAGMA query_only = OFF; UPDATE words SET word = 'ours'",
    ],
)
def test_our_connection_rejects_writes_and_ddl(database, side, statement):
    if side:
        crash_after_a_write(database)
    if side == ["-wal"]:
        database.with_name("state.db-shm").unlink()
    before = snapshot(database.parent)

    def write(connection):
        with pytest.raises(apsw.ReadOnlyError):
            connection.execute(statement).fetchall()

    query_database(database, write)
    assert side_files(database) == side
    assert snapshot(database.parent) == before


def test_unlocked_view_is_read_again_if_a_writer_came_meanwhile(database):
    views = []

    def read_while_one_write_happens(connection):
        views.append(words(connection))
        if len(views) == 1:
            crash_after_a_write(database)
        return views[-1]

    assert query_database(database, read_while_one_write_happens) == ["old", "new"]


@pytest.mark.parametrize("writes_per_connection", [3, 100_000])
def test_every_view_is_consistent_while_another_process_writes(database, writes_per_connection):
    with Writer(database) as writer:
        writer.run("CREATE TABLE pair (n, filler); INSERT INTO pair VALUES (0, ?1), (0, ?1)", "x" * 3000)

    def both(connection):
        return [connection.execute("SELECT n FROM pair WHERE rowid = ?", (row,)).get for row in (1, 2)]

    command = [sys.executable, "-c", CHURN, database, str(writes_per_connection)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as churn:
        try:
            churn.stdout.readline()
            newest = 0
            while newest < 150:
                assert churn.poll() is None, "our reading made the writer fail"
                up, down = query_database(database, both)
                assert up == -down >= newest
                newest = up
        finally:
            churn.kill()


def test_answer_is_kept_only_while_the_database_is_unchanged(database):
    os.utime(database, (1e9, 1e9))
    first = query_when_changed(database, words)
    assert query_when_changed(database, words) is first
    crash_after_a_write(database)
    assert query_when_changed(database, words) == ["old", "new"]
