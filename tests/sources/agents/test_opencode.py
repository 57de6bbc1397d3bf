import json
import subprocess
import sys

import pytest

from tests.support.sandbox import copy_writable, shared, snapshot
from tests.support.terminal_agents import OpenCodeSession, read, said

WRITER = """
import apsw, sys
connection = apsw.Connection(sys.argv[1])
for statement in sys.stdin:
    connection.execute(statement).fetchall()
    print(flush=True)
"""


def older_session(home, key, *texts, created=1_700_000_000_000, first_message=None):
    storage = home / ".local/share/opencode/storage"
    files = {
        f"session/p/{key}": {"id": key, "directory": "/old", "title": "Old", "time": {"created": created}}
    }
    for number, text in enumerate(texts):
        at = (first_message or created) + number * 1000
        files[f"message/{key}/msg_{key}{number}"] = {"role": "user", "time": {"created": at}}
        files[f"part/msg_{key}{number}/prt_{key}{number}"] = {"type": "text", "text": text}
    for name, content in files.items():
        (storage / name).parent.mkdir(parents=True, exist_ok=True)
        (storage / f"{name}.json").write_text(json.dumps(content, indent=2))
    return storage


def test_rows_still_in_the_log_of_a_running_client_are_read(home):
    session = OpenCodeSession(home).prompt("hi")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITER, session.path], **pipes) as writer:
        for statement in (
            "UPDATE session SET title = 'Committed'",
            "BEGIN; UPDATE session SET title = 'Not yet'",
        ):
            print(statement, file=writer.stdin, flush=True)
            writer.stdout.readline()
        before = snapshot(home)
        assert read(session)["title"] == "Committed"
        assert snapshot(home) == before


def test_only_the_changed_session_is_read_again(home, workspace):
    quiet = OpenCodeSession(home).prompt("quiet").reply("ok")
    busy = OpenCodeSession(home).prompt("busy").call("bash", {"command": "make"})
    assert [workspace.refresh().changed for _ in range(2)] == [2, 0]
    busy.exited("built", 0)
    assert workspace.refresh().changed == 1
    quiet.sql("INSERT INTO todo VALUES (?, 'ship', 'pending', 0)", quiet.id)
    assert workspace.refresh().changed == 1
    assert (read(busy)["turns"][-1]["output"], read(quiet)["todos"][0]["text"]) == ("built", "ship")


def test_undo_and_redo(home):
    session = OpenCodeSession(home).prompt("one").reply("two").prompt("wrong")
    target = session.last
    session.edit("a.py").set("revert", json.dumps({"messageID": target}))
    shown = read(session)
    assert (said(shown), said(shown, superseded=True)) == (["one", "two"], ["wrong", "a.py"])
    assert said(read(session.set("revert", None))) == ["one", "two", "wrong", "a.py"]


def test_only_what_was_typed_is_a_prompt(home):
    session = OpenCodeSession(home).prompt('"say \\"hi\\" twice"').prompt('"a" or "b"')
    session.message(
        "user", {"type": "text", "text": "The following tool was executed by the user", "synthetic": True}
    )
    session.shell("git branch").message("user", {"type": "compaction", "auto": False})
    session.message("assistant", {"type": "text", "text": "Summary"}, summary=True)
    assert said(read(session)) == ['say "hi" twice', '"a" or "b"', "!git branch", "/compact"]


def test_a_patch_names_its_files(home):
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n*** End Patch"
    session = OpenCodeSession(home).prompt("go").call("apply_patch", {"patchText": patch}).result("ok")
    assert read(session)["files_edited"] == ["/code/shop/a.py", "/code/shop/b.py"]


def test_archived_sessions_and_subagents_are_hidden(home, cli):
    parent, archived = OpenCodeSession(home).prompt("a"), OpenCodeSession(home).prompt("b")
    archived.set("time_archived", archived.tick())
    child = OpenCodeSession(home).prompt("c").set("parent_id", parent.id)
    assert [(listed["id"], listed["subagent_ids"]) for listed in cli.sessions()] == [(parent.id, [child.id])]


def test_a_broken_row_costs_only_itself(home):
    session = OpenCodeSession(home).prompt("one").reply("lost")
    session.sql("UPDATE part SET data = CAST(x'ff7b' AS TEXT) WHERE id = ?", session.part_id).prompt("three")
    shown = read(session.sql("UPDATE session SET title = CAST(x'41ff' AS TEXT)"))
    assert (said(shown), shown["title"]) == (["one", "three"], "A\ufffd")
    assert "1 broken" in shown["warnings"][0]


def test_a_real_fork_is_traced_to_its_source_by_its_times(home):
    copy_writable(shared("samples/opencode/home"), home)
    fork = read("ses_d54544a7effeg0W0y1TMWjO22Y")
    assert (fork["forked_from"], fork["message_count"]) == ("ses_d5455a674ffehtWNHM9Yhqmzop", 2)
    assert read(fork["forked_from"])["forked_from"] is None


def test_other_channels_and_a_named_database(home, monkeypatch):
    beta, named = (OpenCodeSession(home, name=name).prompt(name) for name in ("opencode-beta.db", "mine.db"))
    assert f"OPENCODE_DB={beta.path}" in read(beta)["resume_command"]
    monkeypatch.setenv("OPENCODE_DB", "mine.db")
    assert said(read(named)) == ["mine.db"]


def test_the_database_wins_and_older_files_then_cannot_be_resumed(home):
    older_session(home, "ses_old", "\nfrom files")
    assert read("ses_old")["resumable"]
    both = OpenCodeSession(home).prompt("from the database")
    older_session(home, both.id, "stale")
    assert (said(read(both)), said(read("ses_old"))) == (["from the database"], ["from files"])
    assert not read("ses_old")["resumable"]


def test_older_files_are_followed_when_rewritten_in_place_and_when_forked(home):
    storage = older_session(home, "ses_a", "one", "tw")
    read("ses_a")
    (storage / "part/msg_ses_a1/prt_ses_a1.json").write_text('{"type": "text", "text": "two"}')
    assert said(read("ses_a")) == ["one", "two"]
    older_session(
        home, "ses_b", "one", "two", "own", created=1_700_000_001_500, first_message=1_700_000_000_000
    )
    assert (read("ses_b")["forked_from"], said(read("ses_b"), inherited=False)) == ("ses_a", ["own"])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("ALTER TABLE session RENAME directory TO cwd", "`session` has no column `directory`"),
        ("ALTER TABLE part RENAME TO piece", "no table `part`"),
        ("UPDATE part SET data = replace(data, '\"state\"', '\"run\"')", "`state.status`"),
        ("CREATE TABLE session_message AS SELECT 'new' AS session_id, 'user' AS type", "`session_message`"),
    ],
)
def test_doctor_names_what_moved_and_the_sessions_stay(change, named, home, workspace):
    session = OpenCodeSession(home).prompt("kept").shell("ls")
    read(session)
    session.sql(change)
    (check,) = workspace.sources.owner("opencode", None).checks()
    assert (check.status, named in check.detail, bool(check.fix)) == ("fail", True, True)
    assert read(session)["resumable"]


def test_an_unreadable_database_is_a_warning_not_an_empty_source(home):
    session = OpenCodeSession(home).prompt("kept")
    read(session)
    session.path.write_bytes(b"not a database" * 100)
    shown = read(session)
    assert (said(shown), shown["resumable"], str(session.path) in shown["warnings"][0]) == (
        ["kept"],
        True,
        True,
    )


def upgrade(session):
    """As version 2 does: each session is copied to the new tables, and the old ones stay."""
    session.sql("""CREATE TABLE session_v2 AS SELECT * FROM session;
        CREATE TABLE session_message (id, session_id, type, seq, time_created, time_updated, data)""")


def say_in_version_2(session, kind, key=None, **data):
    now = session.tick()
    row = (key or f"msg_{now}", session.id, kind, now, json.dumps({"time": {"created": now}} | data))
    session.sql("INSERT INTO session_message VALUES (?1, ?2, ?3, ?4, ?4, ?4, ?5)", *row)


def test_a_session_goes_on_after_the_upgrade_to_version_2_with_its_turn_numbers(home):
    session = OpenCodeSession(home).prompt("before")
    (first,) = read(session)["turns"]
    upgrade(session)
    say_in_version_2(session, "user", session.last, text="before")
    say_in_version_2(session, "system", text="Not typed")
    say_in_version_2(session, "user", text="after")
    error = {"type": "aborted", "message": "The user declined this tool call"}
    state = {"status": "error", "input": {"command": "rm -rf build"}, "error": error}
    say_in_version_2(session, "assistant", content=[{"type": "tool", "name": "shell", "state": state}])

    shown = read(session)

    assert (said(shown), said(shown, refused=True)) == (["before", "after", "rm -rf build"], ["rm -rf build"])
    assert (shown["turns"][0]["number"], said(shown, superseded=True)) == (first["number"], [])


def test_conversation_in_a_table_that_is_not_read_is_a_warning_and_fails_doctor(home, workspace):
    session = OpenCodeSession(home).prompt("hello")
    upgrade(session)
    say_in_version_2(session, "assistant", "msg_1")
    session.sql(
        "CREATE TABLE session_part (message_id, data); INSERT INTO session_part VALUES ('msg_1', '{}')"
    )

    assert "`session_part`" in read(session)["warnings"][0]
    assert [check.status for check in workspace.sources.owner("opencode", None).checks()] == ["fail"]


def test_kilo_code_has_the_same_tables_under_its_own_name(home):
    shown = read(session := OpenCodeSession(home, home / ".local/share/kilo", name="kilo.db").prompt("hello"))
    assert (shown["source"], said(shown)) == ("kilo", ["hello"])
    assert shown["resume_command"].endswith(f"kilo --session {session.id}")
