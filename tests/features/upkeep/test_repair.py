import random
import shutil
from pathlib import Path

import apsw
import pytest

from backtrail.core.workspace import Workspace
from backtrail.features.doctor import diagnose as diagnose_in_process
from backtrail.features.search.indexing import catch_up
from backtrail.features.upkeep.forget import forget
from backtrail.features.upkeep.pins import pin
from backtrail.features.upkeep.repair import repair, store_damage
from tests.support.doctor import diagnose, said
from tests.support.sandbox import snapshot

PAGE = 4096


@pytest.fixture
def archive(history, state):
    """A store whose 30 sessions have no transcript any more, one of them pinned."""
    sessions = [history.claude() for _ in range(30)]
    for number, session in enumerate(sessions):
        for turn in range(6):
            session.prompt(f"task{number} step {turn} " + "words " * 60).shell(
                "make", " ".join(map(str, random.Random(turn).sample(range(9999), 30)))
            ).reply("Done.")
    with Workspace() as workspace:
        workspace.refresh()
        catch_up(workspace)
        pin(workspace, sessions[0].id, "keep")
    shutil.rmtree(history.home / ".claude")
    return state / "store.db"


def kept():
    with Workspace() as workspace:
        rows = workspace.store.rows
        return set(rows("SELECT id, number, text FROM turns JOIN sessions ON session = sessions.pk")), rows(
            "SELECT note FROM pins"
        )


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def page_holding(path, content):
    return path.read_bytes().index(content) // PAGE * PAGE


def test_repair_rebuilds_a_search_index_that_lost_its_rows(archive, cli):
    before = kept()
    apsw.Connection(str(archive)).execute("DELETE FROM d_search_chunks").connection.close()
    assert cli.json("search", "task7", "--mode", "keyword")["hits"] == []

    assert "30 sessions" in said(diagnose(cli, "--repair"), "repair", "ok")

    assert cli.json("search", "task7", "--mode", "keyword")["hits"][0]["title"].startswith("task7 ")
    assert kept() == before
    assert list(archive.parent.glob("*damaged*")) == []


@pytest.mark.parametrize("vacuumed", [False, True])
@pytest.mark.parametrize("length", [100, PAGE])
def test_a_store_whose_first_page_is_destroyed_is_salvaged_whole(length, vacuumed, archive, cli):
    before = kept()
    if vacuumed:
        apsw.Connection(str(archive)).execute("VACUUM").connection.close()
    overwrite(archive, 0, b"\xff" * length)
    damaged = archive.read_bytes()
    assert "doctor --repair" in cli.json("list", code=1)["error"]

    checks = diagnose(cli, "--repair")

    [old] = archive.parent.glob("store.db.damaged-*")
    assert str(old) in said(checks, "repair: salvage", "ok")
    assert old.read_bytes() == damaged
    assert kept() == before
    assert cli.json("search", "task7")["hits"]


def test_a_bad_page_costs_only_its_own_turns(archive, cli):
    turns, pins = kept()
    with Workspace() as workspace:
        leaves = workspace.store.rows(
            "SELECT pageno, ncell FROM dbstat WHERE name = 'turns' AND pagetype = 'leaf'"
        )
    for page, _ in (leaves[3], leaves[9]):
        overwrite(archive, (page - 1) * PAGE, bytes(PAGE))
    assert "damaged" in said(diagnose(cli, code=1), "store", "fail")

    assert "turns" in said(diagnose(cli, "--repair"), "repair: salvage", "warn")

    assert kept()[0] < turns
    assert (len(turns - kept()[0]), kept()[1]) == (leaves[3][1] + leaves[9][1], pins)


def test_turns_survive_the_loss_of_their_sessions_row(archive):
    before = kept()
    with Workspace() as workspace:
        page = workspace.store.value(
            "SELECT pageno FROM dbstat WHERE name = 'sessions' AND pagetype = 'leaf'"
        )
    overwrite(archive, (page - 1) * PAGE, bytes(PAGE))

    with Workspace() as workspace:
        assert repair(workspace).incomplete == ["sessions"]

    assert kept() == before


@pytest.mark.parametrize("table", ["sessions", "turns", "output_blocks"])
def test_rows_are_found_when_the_page_that_leads_to_them_is_lost(table, archive):
    with Workspace() as workspace:
        before = workspace.store.rows(f"SELECT * FROM {table}")
        page = workspace.store.value(
            "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'internal'", (table,)
        )
    overwrite(archive, (page - 1) * PAGE, bytes(PAGE))

    with Workspace() as workspace:
        repair(workspace)
        assert workspace.store.rows(f"SELECT * FROM {table}") == before


def test_garbled_text_that_sqlite_does_not_notice_is_found(archive, workspace):
    overwrite(archive, archive.read_bytes().index(b"task7 step 3 "), b"\xff\xfe")

    assert store_damage(workspace)
    assert repair(workspace).incomplete == ["turns"]
    assert store_damage(workspace) is None


@pytest.mark.parametrize("seed", range(12))
def test_whatever_is_damaged_repair_leaves_a_working_store(seed, archive):
    chance, size = random.Random(seed), archive.stat().st_size
    turns, _ = kept()
    if seed % 4 == 0:
        archive.write_bytes(archive.read_bytes()[: chance.randrange(size // 2, size)])
    for _ in range(seed % 4):
        overwrite(archive, chance.randrange(size), chance.randbytes(chance.choice([16, 500, 6000])))

    checks = diagnose_in_process(repair=True, only=["claude-code"])

    assert [check for check in checks if check.status == "fail"] == []
    assert len(kept()[0] & turns) > len(turns) // 2


def test_what_the_agents_still_have_is_read_again_but_not_what_was_forgotten(history, state, cli):
    session, forgotten = history.claude("fix the build", "Fixed."), history.claude("a secret", "Noted.")
    with Workspace() as workspace:
        workspace.refresh()
        forget(workspace, forgotten.id)
        page = workspace.store.value("SELECT rootpage FROM sqlite_schema WHERE name = 'turns'")
    overwrite(state / "store.db", (page - 1) * PAGE, bytes(PAGE))

    diagnose(cli, "--repair")

    assert [(each["id"], each["message_count"]) for each in cli.sessions()] == [(session.id, 2)]
    [holder] = [h for h in cli.json("forget", session.id, "--yes")["still_held_by"] if h["kind"] == "backup"]
    assert Path(holder["place"]).name.startswith("store.db.damaged-")


def test_a_damaged_store_is_not_replaced_under_a_program_that_has_it_open(archive, cli):
    overwrite(archive, page_holding(archive, b"task7 step 3 "), bytes(PAGE))

    with Workspace() as server:
        server.store.check_version()
        assert "backtrail serve" in said(diagnose(cli, "--repair", code=1), "repair", "fail")


@pytest.mark.parametrize(
    ("change", "words"),
    [("PRAGMA user_version = 99", "newer backtrail"), ("PRAGMA application_id = 7", "another program")],
)
def test_a_newer_or_foreign_store_is_refused_untouched(change, words, archive, tmp_path, cli):
    apsw.Connection(str(archive)).execute(change).connection.close()
    before = snapshot(archive.parent)[str(archive)]

    assert words in said(diagnose(cli, "--repair", code=1), "store", "fail")
    for command in (("prune",), ("forget", "a", "--yes"), ("backup", tmp_path / "copy.db")):
        assert words in cli.json(*command, code=1)["error"]
    assert snapshot(archive.parent)[str(archive)] == before
