"""An agent's sandbox lets a command read the data folder, and not write to it."""

import subprocess

import pytest

from tests.support.sandbox import Cli, program, snapshot


@pytest.fixture
def sandboxed(state):
    state.mkdir(mode=0o700, exist_ok=True)
    script = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'
    enter = (program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, str(state))
    if subprocess.run([*enter, "true"], capture_output=True).returncode:
        pytest.skip("this system does not let a user mount a file system in a namespace")
    cli = Cli()
    cli.argv = (*enter, *Cli.argv)
    return cli


@pytest.fixture
def stored(history, cli):
    session = history.claude().prompt("cache the rates endpoint").edit("rates.py").reply("Cached it.")
    cli.run("note", "create", "--title", "Expiry", "--input", "-", input="Rates expire after a minute.")
    cli.run("index")
    return session


def test_questions_are_answered_from_a_current_store_without_a_warning(sandboxed, stored, state):
    before = snapshot(state)

    found = sandboxed.json("search", "rates")

    assert {hit["kind"] for hit in found["hits"]} == {"session", "note"}
    assert (found["complete"], found["warnings"]) == (True, [])
    assert [session["id"] for session in sandboxed.sessions()] == [stored.id]
    assert sandboxed.show(stored)["turns"][0]["text"] == "cache the rates endpoint"
    assert "rates.py" in sandboxed.run("handoff", stored.id).stdout
    assert sandboxed.json("blame", "rates.py")["total"] == 1
    assert sandboxed.json("status")["sessions"] == []
    assert sandboxed.json("ask", "when do rates expire?")["retrieved"]
    assert "cache the rates" in sandboxed.run("context", cwd=stored.cwd).stdout
    assert snapshot(state) == before


def test_what_is_new_is_left_out_and_said(sandboxed, stored, history, home):
    history.codex().prompt("rates for the checkout").reply("Done.")
    (home / ".notes" / "by-hand.md").write_text("Rates come from the bank.")

    found = sandboxed.json("search", "rates")

    assert [hit["id"] for hit in found["hits"] if hit["kind"] == "session"] == [stored.id]
    assert not found["complete"]
    assert "what is new in 1 session is left out" in found["warnings"][0]
    assert "not indexed yet" in found["warnings"][1]
    assert "bank" in sandboxed.run("note", "search", "--query", "bank").stdout


def test_a_reader_sees_what_another_process_has_left_in_the_log(sandboxed, stored, workspace):
    workspace.store.rows("UPDATE sessions SET user_title = 'Still in the log'")

    assert sandboxed.sessions()[0]["title"] == "Still in the log"


def test_nothing_is_shown_that_a_new_redaction_rule_has_not_seen(sandboxed, stored, configure):
    configure('redact = ["rates"]')

    assert "redaction rules" in sandboxed.json("list", code=1)["error"]


def test_a_change_names_the_cause(sandboxed, stored):
    assert "permissions" in sandboxed.json("pin", stored.id, code=1)["error"]


def test_a_models_answer_is_given_though_it_cannot_be_kept(sandboxed, stored, model_server):
    model_server.script("After a minute [1].")

    assert sandboxed.json("ask", "when do rates expire?")["answer"] == "After a minute [1]."
