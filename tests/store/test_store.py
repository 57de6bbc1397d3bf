import stat

import apsw
import pytest
import zstandard

from backtrail.base.scrub import REDACTED
from backtrail.core.workspace import Workspace
from backtrail.errors import StoreError
from backtrail.store import derived, marks, outputs
from backtrail.store.database import Store
from backtrail.store.sessions import session_by_id
from tests.support.sandbox import raw_bytes
from tests.support.secrets import tokens


def everything_kept(state):
    """The raw files, and what is compressed inside them."""
    store = Store(state / "store.db")
    blocks = b"".join(zstandard.decompress(data) for (data,) in store.rows("SELECT data FROM output_blocks"))
    store.close()
    return raw_bytes(state) + blocks


def plant(history, word):
    session = history.claude(f"Use {word}", f"Using {word}").title(f"About {word}")
    session.shell(f"deploy {word}", f"sent {word}").plan(f"## Next steps\n- Rotate {word}")
    session.call("TodoWrite", todos=[{"content": f"Revoke {word}"}]).result()
    session.api_error(f"Rejected {word}").reply(f"Again {word}", stop="tool_use")
    # These two are open, so they are in the checkpoint as well.
    session.call("TaskCreate", subject=f"Track {word}").call("Bash", command=f"echo {word}")
    history.run_claude(session, "waiting", "permission prompt", name=word)
    history.codex(f"Use {word}").script(f'tools.exec_command({{cmd: "echo {word}"}})')
    return session


def test_no_secret_reaches_the_store_the_page_or_the_output(history, cli, state):
    secret = tokens()["github"]
    session = plant(history, secret)
    printed = cli.run("recap", "--no-open").stdout + cli.run("show", session.id, "--tools", "--json").stdout
    assert REDACTED in printed
    assert secret[4:] not in printed
    assert secret[4:].encode() not in everything_kept(state)


def test_a_secret_is_redacted_before_the_text_is_cut(history, cli):
    secret = tokens()["github"]
    session = history.claude("word " * 13 + secret).shell(
        "cat log", "." * 23_985 + f" {secret} " + "." * 50_000
    )
    printed = cli.run("show", session.id, "--tools").stdout
    assert "characters left out" in printed
    assert secret[:10] not in printed


def test_a_new_pattern_scrubs_and_purges_what_is_stored_already(history, cli, state, configure):
    session = plant(history, "acme-48151623")
    cli.run("recap", "--no-open")
    with Workspace() as workspace:
        number = session_by_id(workspace.store, "claude-code", session.id).pk
        marks.pin(workspace.store, number, "see acme-48151623")
        marks.choose_name(workspace.store, number, "acme-48151623 work")
        derived.ensure_derived(workspace.store, "test", "1", "CREATE VIRTUAL TABLE d_test USING fts5(text)")
        workspace.store.rows("INSERT INTO d_test VALUES ('acme-48151623')")
    session.path.unlink()
    assert b"48151623" in everything_kept(state)

    configure(r"redact = ['acme-\d+']")

    assert cli.show(session)["title"] == f"{REDACTED} work"
    assert b"48151623" not in everything_kept(state)


def test_files_are_private(history, cli, state):
    history.claude("Hello there")
    cli.run("recap", "--no-open")
    assert {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [state, *state.rglob("*")]} == {
        (True, 0o700),
        (False, 0o600),
    }


def test_the_store_alone_can_be_moved(history, cli, state, tmp_path, monkeypatch):
    history.claude("Hello there")
    monkeypatch.setenv("BACKTRAIL_DB", str(tmp_path / "elsewhere/my.db"))
    cli.run("recap", "--no-open")
    assert (tmp_path / "elsewhere/my.db").exists()
    assert (state / "recap.html").exists()
    assert not (state / "store.db").exists()


def store_files(state):
    return {path.name: path.read_bytes() for path in state.glob("store.db*")}


def test_a_store_from_a_newer_version_is_refused_untouched(cli, state):
    cli.run("index")
    with apsw.Connection(str(state / "store.db")) as connection:
        connection.execute("PRAGMA user_version = 999")
    connection.close()
    before = store_files(state)
    assert "Upgrade backtrail" in cli.json("list", code=1)["error"]
    assert store_files(state) == before


def test_a_running_process_notices_that_the_format_moved_on(workspace, state):
    workspace.refresh()
    other = apsw.Connection(str(state / "store.db"))
    other.execute("PRAGMA user_version = 999")
    other.close()
    with pytest.raises(StoreError, match="restart"):
        workspace.refresh()


def test_another_programs_database_is_left_alone(cli, state):
    state.mkdir()
    connection = apsw.Connection(str(state / "store.db"))
    connection.execute("CREATE TABLE theirs (a)")
    connection.close()
    before = store_files(state)
    assert "another program's database" in cli.json("list", code=1)["error"]
    assert store_files(state) == before


def test_a_derived_group_is_rebuilt_when_its_version_changes(workspace):
    store, schema = (
        workspace.store,
        "CREATE VIRTUAL TABLE d_words USING fts5(text); CREATE TABLE d_words_seen (a)",
    )
    assert derived.ensure_derived(store, "words", "1", schema)
    store.rows("INSERT INTO d_words_seen VALUES (1)")
    assert not derived.ensure_derived(store, "words", "1", schema)
    assert derived.ensure_derived(store, "words", "2", schema)
    assert store.rows("SELECT * FROM d_words_seen") == []


def test_reading_again_does_not_store_output_twice(history, cli, workspace):
    history.claude("Run it").shell("ls", "a.py")
    for _ in range(3):
        cli.run("index", "--full")
    assert [
        list(outputs.unpack(data).values())
        for (data,) in workspace.store.rows("SELECT data FROM output_blocks")
    ] == [["a.py"]]
