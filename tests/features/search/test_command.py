import os
import pty
import subprocess

from backtrail.store.marks import choose_name
from backtrail.store.sessions import session_by_id


def on_a_terminal(cli, *arguments):
    ours, theirs = pty.openpty()
    with cli.start(*arguments, stdout=theirs, stderr=subprocess.DEVNULL):
        os.close(theirs)
    with open(ours, "rb", buffering=0) as screen:
        return screen.read(65536).decode()


def test_json_has_the_promised_shape(history, cli):
    session = history.codex("Cache the rates endpoint")
    found = cli.json("search", "rates")
    assert (found["mode"], found["total"], found["complete"]) == ("keyword", 1, True)
    promised = {
        "kind": "session",
        "id": session.id,
        "title": "Cache the rates endpoint",
        "project": "shop",
        "snippet": "Cache the rates endpoint",
        "highlights": [[10, 15]],
        "turn": 1,
        "matched_in": "prompt",
        "source": "codex",
    }
    assert promised.items() <= found["hits"][0].items()


def test_a_hit_explains_itself(history, cli):
    session = history.codex("Begin", "I cached the rates.", ago=3 * 86_400 + 60)
    assert cli.run("search", "rates").stdout.splitlines() == [
        "Begin",
        "  I cached the rates.",
        "  Codex · shop · 3 days ago · in reply",
        f"  backtrail show {session.id[:8]} --turn 2 --around 5",
    ]


def test_the_agents_own_title_is_struck_through_where_it_differs(history, cli, workspace, monkeypatch):
    session = history.claude("Cache the rates").title("Quick question")
    assert "\x1b[9m" not in on_a_terminal(cli, "search", "rates")
    choose_name(workspace.store, session_by_id(workspace.store, "claude-code", session.id).pk, "Quick")
    shown = on_a_terminal(cli, "search", "rates")
    assert "\x1b[9mQuick question" in shown
    assert "\x1b[33m\x1b[1mrates" in shown
    assert "Quick  (was: Quick question)" in cli.run("search", "rates").stdout
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in on_a_terminal(cli, "search", "rates")


def test_a_dashed_word_excludes_rather_than_being_an_option(history, cli):
    plain = history.claude("Set up the proxy")
    history.claude("Set up the proxy with nginx and vite on heroku")
    for word in ("-nginx", "-vite", "-heroku"):
        assert [hit["id"] for hit in cli.json("search", "proxy", word, "-n5")["hits"]] == [plain.id]
    assert "No such option" in cli.run("search", "proxy", "--limt", "3", code=2).stderr


def test_a_pasted_line_may_begin_with_dashes(history, cli):
    session = history.claude("Test it").shell("go test", "--- FAIL: TestRounding", failed=True)
    assert cli.json("search", "--- FAIL: TestRounding")["hits"][0]["id"] == session.id


def test_finding_nothing_is_a_success_that_says_what_to_try(history, cli):
    assert "no sessions to search" in cli.run("search", "rates").stdout
    history.claude("Cache the rates")
    assert "Nothing found. Try other words" in cli.run("search", "zqzqzq").stdout
    assert "is not a source" in cli.json("search", "rates", "--source", "nope", code=2)["error"]
