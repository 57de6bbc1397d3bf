"""Conversation that is on disk and was not read is reported."""

import json
import time

import apsw
import pytest

from tests.support.doctor import diagnose, said
from tests.support.history import DAY, CodexTranscript, iso
from tests.support.reading import warnings

LOST = "holds newer conversation than could be read"


def test_turns_in_a_file_of_a_new_kind_are_reported_by_doctor_and_an_ordinary_run(history, cli):
    session = history.codex("start", "Started.", ago=DAY).backdate()
    moved = CodexTranscript(session.path.with_suffix(".2.ndjson"), session.id, session.cwd, 600).prompt(
        "go on"
    )
    for number in range(100):
        moved.shell(f"make {number}")
    moved.reply("Done.")

    assert f"{moved.path} {LOST}" in cli.run("list").stderr
    assert str(moved.path) in said(diagnose(cli, "--source", "codex", code=1), "codex: sessions", "fail")


def test_turns_of_a_new_shape_in_a_known_file_are_reported(history):
    session = history.codex("start", "Started.", ago=DAY).later()
    session.event("said", role="user", words="go on").event("said", role="assistant", words="Done.")

    [warning] = warnings()
    assert f"{session.path} {LOST}" in warning


def test_turns_in_a_new_table_are_reported(history, home):
    history.codex("start", "Started.", ago=DAY)
    database = apsw.Connection(str(home / ".codex/sessions/threads.db"))
    database.execute("CREATE TABLE messages (created_at, data)")
    rows = [(time.time() - 600, json.dumps({"role": role})) for role in ("user", "assistant")]
    database.executemany("INSERT INTO messages VALUES (?, ?)", rows)
    database.close()

    [warning] = warnings()
    assert "the table `messages`" in warning


def progress(session):
    for role in ("user", "assistant"):
        said = {"type": role, "timestamp": iso(session.clock), "message": {"role": role}}
        session.write(session.row("progress", data={"type": "agent_progress", "message": said}))


@pytest.mark.parametrize(
    "afterwards",
    [
        lambda s: s.title("Renamed", by_user=True),
        lambda s: s.prompt("<command-name>/exit</command-name>").reply("No response.", model="<synthetic>"),
        lambda s: s.prompt("look around", isSidechain=True).reply("Looked.", isSidechain=True),
        lambda s: s.subagent("look around", "Looked."),
        lambda s: s.prompt("go on").reply("Done."),
        progress,
    ],
)
def test_what_a_client_writes_after_the_last_turn_is_no_alarm(history, afterwards):
    afterwards(history.claude("start", "Started.", ago=DAY).later())
    assert warnings() == []


def test_an_excluded_session_is_no_alarm(history, configure):
    history.claude("start", "Started.", ago=DAY)
    hidden = history.claude("private", "Done.", cwd=history.project("diary"))
    configure(f'exclude = ["{hidden.cwd}"]')

    assert warnings() == []
