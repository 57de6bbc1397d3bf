import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.support.history import HOUR


def test_ids_by_prefix_or_source_and_shortened_only_while_unique(history, cli):
    history.claude("One", session_id="01a2abb2-aaaa")
    history.claude("Two", session_id="01a2abb2-bbbb")
    history.claude("Three", session_id="ffffffff-cccc")
    assert sorted(session["short_id"] for session in cli.sessions()) == [
        "01a2abb2-a",
        "01a2abb2-b",
        "ffffffff",
    ]
    assert cli.show("01a2abb2-b")["title"] == cli.show("claude-code:01a2abb2-b")["title"] == "Two"
    assert "Type more" in cli.json("show", "01a2", code=2)["error"]


@pytest.mark.parametrize("typed", ["nothing", "%", "_", "' OR 1=1 --", "codex:", " ", "\udcff"])
def test_an_unknown_id_is_an_error_with_a_fix(history, cli, typed):
    history.claude("One")
    assert "backtrail list" in cli.json("show", typed, code=2)["error"]


def test_list_filters_and_pages(history, cli):
    for number in range(3):
        history.claude(f"Shop {number}", ago=(number + 1) * HOUR)
    history.codex("Blog", cwd=history.project("blog/posts"), ago=9 * HOUR)

    def titles(*arguments, **options):
        return [session["title"] for session in cli.json("list", *arguments, **options)["sessions"]]

    assert titles("--limit", 2, "--offset", 1) == ["Shop 1", "Shop 2"]
    assert cli.json("list", "--limit", 1)["total"] == 4
    assert titles("--source", "codex") == titles("--project", "posts") == titles("--until", "5h") == ["Blog"]
    assert titles("--cwd", cwd=history.project("blog")) == ["Blog"]
    assert titles("--since", "90m") == ["Shop 0"]


def test_days_begin_in_the_local_zone(history, cli, monkeypatch):
    session = history.claude()
    session.clock = datetime(2026, 3, 1, 20, tzinfo=UTC).timestamp()
    session.prompt("Morning of the 2nd in Auckland")
    day = ("--since", "2026-03-02", "--until", "2026-03-02")
    assert cli.sessions(*day) == []
    monkeypatch.setenv("TZ", "NZST-12")
    assert cli.sessions(*day)[0]["updated_at"] == "2026-03-01T20:00:01Z"


def test_show_can_start_at_a_turn(history, cli):
    session = history.claude("First", "Second").shell("ls", "the output").prompt("Fourth")
    printed = cli.run("show", session.id, "--turn", 3).stdout
    assert ("Second" in printed, "the output" in printed, "Fourth" in printed) == (False, True, True)
    assert "Its last is 4" in cli.json("show", session.id, "--turn", 5, code=2)["error"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--days", "0"], "--days"),
        (["lst"], "Did you mean 'list'"),
        (["--source", "clod"], "claude-code"),
        (["list", "--since", "x"], "2026-03-31"),
        (["done"], "--project"),
    ],
)
def test_bad_usage_exits_2_in_words_or_json(cli, arguments, says):
    assert says in cli.run(*arguments, code=2).stderr
    assert says in cli.json(*arguments, code=2)["error"]


def test_json_is_alone_on_stdout_whatever_else_is_said(history, cli):
    history.claude("One").append("broken\n")
    done = cli.run("-v", "--json", "list")
    assert json.loads(done.stdout)["total"] == 1
    assert "scanned 1 sessions" in done.stderr
    assert "skipped 1 record" in done.stderr


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_is_not_an_error(history, cli, form):
    session = history.claude("line\n" * 100_000)
    process = cli.start("show", session.id, *form)
    process.stdout.read(10)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_a_terminal_that_is_not_utf_8_still_gets_its_answer(history, cli, monkeypatch):
    history.claude("抹茶 latte")
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    assert "?? latte" in cli.run("list").stdout
    assert cli.sessions()[0]["title"] == "抹茶 latte"


def test_a_data_folder_that_cannot_be_made_is_explained(cli, state):
    state.write_text("a file")
    assert "BACKTRAIL_HOME" in cli.json("list", code=1)["error"]


def test_everyday_commands_load_no_heavy_library(history, cli):
    history.claude("One")
    for command in ("list", "recap"):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "backtrail", command, "--json"],
            capture_output=True,
            text=True,
            check=True,
        )
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "apsw" in loaded
        assert not loaded & {"numpy", "onnxruntime", "rich", "textual", "starlette", "mcp", "sqlite3", "yaml"}


@pytest.mark.parametrize("command", [("index", "--no-embed"), ("search", "--mode", "keyword", "one")])
def test_a_quick_command_with_nothing_new_loads_only_what_it_uses(history, cli, command):
    history.claude("One")
    cli.run("index", "--no-embed")

    done = cli.run(*command, "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})

    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "apsw" in loaded
    assert not loaded & {"numpy", "jinja2", "psutil", "logging", "shutil", "subprocess"}
