import stat

import apsw
import pytest

from tests.support.sandbox import texts


def test_a_backup_is_private_and_works_as_a_store(history, tmp_path, monkeypatch, cli):
    session = history.claude("cache the rates", "Added Redis.")
    cli.run("pin", session.id, "-m", "keep")

    made = cli.json("backup", f"{tmp_path}/new folder/")

    [copy] = (tmp_path / "new folder").iterdir()
    assert (made["path"], made["sessions"], stat.S_IMODE(copy.stat().st_mode)) == (str(copy), 1, 0o600)
    session.path.unlink()
    monkeypatch.setenv("BACKTRAIL_DB", str(copy))
    shown = cli.show(session)
    assert (shown["pin_note"], texts(shown, "assistant")) == ("keep", ["Added Redis."])
    assert len(cli.json("search", "redis")["hits"]) == 1


def test_it_holds_what_is_committed_to_the_log_and_nothing_half_written(history, workspace, tmp_path):
    from backtrail.features.upkeep.backup import backup

    history.claude("cache the rates", "Added Redis.")
    workspace.refresh()
    assert workspace.paths.store.with_name("store.db-wal").stat().st_size
    writer = apsw.Connection(str(workspace.paths.store))
    writer.execute("BEGIN IMMEDIATE; DELETE FROM turns")
    workspace.store._patience = 0.1

    backup(workspace, tmp_path / "copy.db")

    assert apsw.Connection(str(tmp_path / "copy.db")).execute("SELECT count(*) FROM turns").get == 2


def test_an_existing_file_is_replaced_only_with_force(tmp_path, cli):
    (target := tmp_path / "thesis.txt").write_text("years of work")

    assert "--force" in cli.json("backup", target, code=2)["error"]
    assert target.read_text() == "years of work"
    cli.run("backup", target, "--force")
    assert target.read_bytes().startswith(b"SQLite")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("../state/store.db", "store itself"), ("../state/store.db/x", "Cannot write"), ("", "usable")],
)
def test_a_path_that_cannot_take_it_is_refused(path, cause, cli):
    assert cause in cli.json("backup", path, "--force", code=2)["error"]
