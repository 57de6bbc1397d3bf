import json
import os
import pty
import random

import apsw
import pytest

from backtrail.core.workspace import Workspace
from backtrail.store import outputs
from tests.support.sandbox import raw_bytes, snapshot, texts

WORDS = ("zanzibarq", "quokkafish", "xylobrand", "wombatoid", "yttriumz", "jabberwok", "kumquatix")


def secret_session(history, **options):
    """One distinctive word in each kind of place."""
    session = history.claude("plan the zanzibarq merger", **options).shell("grep quokkafish", "xylobrand: 3")
    session.todos(call_wombatoid="pending").plan("## Next steps\n1. Write `yttriumz.py`").title(
        "Project jabberwok"
    )
    session.subagent("look into kumquatix", "It is kumquatix all right.")
    return session.reply("The zanzibarq merger is planned, and it closes on the first of the month.")


def traces(state):
    """The words that the data folder still holds. An index keeps a word without its first letters."""
    content = raw_bytes(state).lower()
    with Workspace() as workspace:
        blocks = workspace.store.rows("SELECT data FROM output_blocks")
    content += repr([outputs.unpack(data) for (data,) in blocks]).encode()
    return [word for word in WORDS if word[2:-1].encode() in content]


def ids(cli):
    return {session["id"] for session in cli.sessions("--all")}


def holders(result, kind):
    return [holder["place"] for holder in result["still_held_by"] if holder["kind"] == kind]


def test_nothing_of_a_forgotten_session_is_left_in_the_data_folder(history, state, cli):
    secret, other = secret_session(history), history.codex("fix the build", "Fixed.")
    cli.run("pin", secret.id, "-m", "about zanzibarq")
    cli.run("recap", "--no-open")
    cli.run("snooze", secret.id, "--until", "3d")
    assert cli.json("search", "xylobrand")["hits"]
    (state / "logs").mkdir()
    (state / "logs" / "hourly.log").write_text("Project jabberwok\n")
    assert traces(state) == list(WORDS)
    before = snapshot(history.home)

    result = cli.json("forget", secret.id[:8], "--yes")

    assert (result["deleted"], result["purged"], result["sessions"][0]["subagents"]) == (True, True, 1)
    assert str(secret.path) in holders(result, "transcript")
    assert traces(state) == []
    assert snapshot(history.home) == before
    assert [hit["id"] for hit in cli.json("search", "build")["hits"]] == [other.id]


def test_vectors_written_summaries_and_answers_go_too(model_server, configure, history, state, cli):
    def vectors():
        with Workspace() as workspace:
            return {vector for (vector,) in workspace.store.rows("SELECT vector FROM d_search_vectors")}

    def write_cards(call):
        card = {"summary": "You planned the ocelotish deal. It went well.", "next_step": "Call narwhalix."}
        return dict.fromkeys(json.loads(call.messages[-1]["content"]), card)

    def embed(call):
        return {"embeddings": [list(random.Random(text).randbytes(64)) for text in call.body["input"]]}

    configure('embed_model = "embedder"')
    model_server.routes["/api/embed"] = embed
    model_server.description = {"capabilities": ["completion", "embedding"]}
    # In the same project and newer, so that the card is filed under the session that stays.
    other = history.codex("fix the build", "Fixed.", ago=60)
    cli.run("index")
    others_vectors = vectors()
    secret = secret_session(history)
    cli.run("index")
    own_vectors = vectors() - others_vectors
    model_server.default = write_cards
    cli.run("recap", "--no-open")
    model_server.default = "It closes with pangolinz [1]."
    cli.run("ask", "when does the zanzibarq merger close?")
    assert cli.json("search", "ocelotish", "--mode", "keyword")["hits"]
    written = [b"ocelotish", b"narwhalix", b"pangolinz", *own_vectors]
    assert len(written) > 3
    assert all(part in raw_bytes(state) for part in written)

    cli.run("forget", secret.id, "--yes")

    assert traces(state) == []
    assert [part for part in written if part[2:-1] in raw_bytes(state)] == []
    assert others_vectors <= vectors()
    assert [hit["id"] for hit in cli.json("search", "build")["hits"]] == [other.id]


def test_a_session_indexed_piecemeal_among_others_leaves_no_trace_and_no_free_pages(
    history, state, workspace
):
    from backtrail.features.search.indexing import catch_up
    from backtrail.features.upkeep.forget import forget

    chance = random.Random(1)
    sessions = [history.claude("start", "Started.") for _ in range(6)]
    for _ in range(40):
        for session in sessions:
            word = "zanzibarq " if session is sessions[0] else "ordinary "
            session.prompt(word * chance.randint(1, 90)).call("Bash", command=word * chance.randint(1, 40))
        workspace.refresh()
        catch_up(workspace)
        for session in sessions:
            session.result("done")

    forget(workspace, sessions[0].id)

    assert workspace.store.value("PRAGMA freelist_count") == 0
    workspace.close()
    assert traces(state) == []


def test_it_stays_forgotten_when_it_grows_until_the_tombstone_is_lifted(history, state, cli):
    secret = secret_session(history)
    cli.run("forget", secret.id, "--yes")
    secret.prompt("more on zanzibarq").subagent("another kumquatix", "Done.")
    cli.run("index", "--full")
    assert (ids(cli), traces(state)) == (set(), [])

    assert cli.json("forget", "--undo", secret.id[:8])["restored"] == [f"claude-code:{secret.id}"]

    shown = cli.show(secret)
    assert texts(shown, "user") == ["plan the zanzibarq merger", "more on zanzibarq"]
    assert len(shown["subagent_ids"]) == 2
    assert "No forgotten" in cli.json("forget", "--undo", secret.id, code=2)["error"]


def test_a_project_is_forgotten_across_agents_and_can_come_back(history, cli):
    gone = [history.claude("one", "One."), history.codex("two", "Two.")]
    other = history.claude("three", "Three.", cwd=history.project("shop-front"))

    assert "Forgot 2 sessions" in cli.run("forget", "--project", "SHOP", "--yes").stdout
    assert ids(cli) == {other.id}

    gone[1].path.unlink()
    assert f"codex:{gone[1].id} is not back" in cli.run("forget", "--undo", "--project", "~/code/shop").stdout
    assert ids(cli) == {other.id, gone[0].id}


@pytest.mark.parametrize(
    ("answer", "code", "words"), [("", 2, "--yes"), ("n\n", 1, "Nothing"), ("\n", 1, "Nothing")]
)
def test_nothing_goes_without_a_yes(answer, code, words, history, cli):
    session = history.claude("plan the merger", "Planned.")

    assert words in cli.json("forget", session.id, input=answer, code=code)["error"]
    assert not cli.json("forget", session.id, "--dry-run", "--yes")["deleted"]
    assert ids(cli) == {session.id}


def test_the_question_on_a_terminal_says_what_cannot_come_back(history, cli):
    session = history.claude("plan the merger", "Planned.")
    cli.run("pin", session.id)
    session.path.unlink()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"Y\n")

    done = cli.run("forget", session.id, input=None, stdin=terminal)

    assert "plan the merger  (pinned, the only copy)" in done.stderr
    assert ids(cli) == set()


@pytest.mark.parametrize("arguments", [(), ("abc", "--project", "shop"), ("--project", ""), (" ",)])
def test_it_takes_exactly_one_target(arguments, history, cli):
    session = history.claude("plan the merger", "Planned.")

    assert "either" in cli.json("forget", *arguments, "--yes", code=2)["error"]
    assert ids(cli) == {session.id}


def test_forks_notes_and_backups_that_still_hold_it_are_named(history, tmp_path, cli):
    def note(text):
        return json.loads(cli.run("note", "create", "--input", "-", input=text).stdout)["path"]

    history.claude("something else", "Done.")
    cli.run("backup", tmp_path / "before.db")
    secret = secret_session(history)
    fork = secret.fork().prompt("another way").reply("Done.")
    for name in ("after.db", "deleted.db"):
        cli.run("backup", tmp_path / name)
    (tmp_path / "deleted.db").unlink()
    quoting = note("It said: the zanzibarq merger is planned, and it closes on the first.")
    naming = note(f"See session {secret.id}.")
    note("The merger is none of this note's business.")

    result = cli.json("forget", secret.id, "--yes")

    assert holders(result, "fork") == [f"claude-code:{fork.id}"]
    assert sorted(holders(result, "note")) == sorted([quoting, naming])
    assert holders(result, "backup") == [str(tmp_path / "after.db")]
    assert fork.id in [hit["id"] for hit in cli.json("search", "zanzibarq")["hits"]]


def test_forgetting_a_fork_or_subagent_names_its_parent(history, cli):
    parent = history.claude("plan the merger", "Planned.")
    for child in (parent.fork().prompt("another way"), parent.subagent("look it up", "Found.")):
        assert holders(cli.json("forget", child.id, "--yes"), "parent") == [f"claude-code:{parent.id}"]
    assert ids(cli) == {parent.id}


def test_with_a_reader_holding_the_log_it_says_so_and_the_next_command_finishes(history, state, cli):
    secret = secret_session(history)
    cli.run("search", "zanzibarq")
    reader = apsw.Connection(str(state / "store.db"))
    reader.execute("BEGIN; SELECT count(*) FROM turns").fetchall()

    result = cli.json("forget", secret.id, "--yes")

    assert not result["purged"]
    assert "still in its files" in result["warnings"][0]
    reader.execute("COMMIT")
    cli.run("list")
    assert b"zanzibar" not in (state / "store.db-wal").read_bytes()
    reader.close()
    assert traces(state) == []


def test_a_forget_that_was_cut_short_is_purged_by_the_next_command(
    history, state, workspace, monkeypatch, cli
):
    from backtrail.features.upkeep.forget import forget

    secret = secret_session(history)
    cli.run("search", "zanzibarq")
    monkeypatch.setattr("backtrail.features.upkeep.forget.purge_store", lambda _: False)
    forget(workspace, secret.id)
    workspace.close()
    assert traces(state)

    cli.run("list")

    assert traces(state) == []
