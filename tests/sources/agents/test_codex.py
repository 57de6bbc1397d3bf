import json
import time
import uuid

import apsw
import pytest
import zstandard

from backtrail.sources.agents.codex.script import tool_calls
from tests.support.history import iso
from tests.support.sandbox import snapshot, texts


def state_database(home, version, columns, *rows):
    connection = apsw.Connection(str(home / f".codex/state_{version}.sqlite"))
    connection.execute(f"PRAGMA journal_mode = WAL; CREATE TABLE threads ({', '.join(columns)})").fetchall()
    connection.executemany(f"INSERT INTO threads VALUES ({', '.join('?' * len(columns))})", rows)
    return connection


def calls(shown):
    return [(turn["text"], turn["status"], turn["output"]) for turn in shown["turns"] if turn["kind"]]


def test_text_logged_twice_is_one_message_and_injected_text_is_none(history, cli):
    session = history.codex().message("user", "<environment_context>x</environment_context>")
    session.message("user", "Some new kind of injected text")
    session.prompt(
        "# Context from my IDE setup:\n## Open tabs:\n- a.py\n\n## My request for Codex:\nFix the cart"
    ).reply("Fixed.")
    shown = cli.show(session)
    assert [(turn["role"], turn["text"]) for turn in shown["turns"]] == [
        ("user", "Fix the cart"),
        ("assistant", "Fixed."),
    ]


def test_a_rollout_from_before_turn_events(history, cli):
    session = history.codex(history_mode=None).message(
        "user", "# AGENTS.md instructions for /x\n<INSTRUCTIONS>y</INSTRUCTIONS>"
    )
    for prompt in ("One", "One"):
        session.message("user", prompt).event("user_message", message=prompt)
        session.event("agent_message", message="Done.").message("assistant", "Done.")
    shown = cli.show(session)
    assert (texts(shown, "user"), texts(shown, "assistant")) == (["One", "One"], ["Done.", "Done."])


def test_the_oldest_rollouts_have_no_envelope(history, cli):
    session = history.codex()
    session.path.write_text("")
    session.write({"id": session.id, "timestamp": "2025-08-01T10:00:00Z"}).write({"record_type": "state"})
    session.write({"type": "message", "role": "user", "content": [{"text": "Old prompt"}]})
    assert (texts(cli.show(session), "user"), cli.show(session)["updated_at"]) == (
        ["Old prompt"],
        "2025-08-01T10:00:00Z",
    )


def test_commands_get_their_outcome_once_in_every_shape(history, cli):
    session = history.codex("Test it").shell("pytest", "1 failed", failed=True)
    session.call("exec_command", cmd="ls").result("Wall time: 1\nProcess exited with code 0\nOutput:\na.py")
    session.call("shell", command=["bash", "-lc", "make"]).result(
        json.dumps({"output": "no", "metadata": {"exit_code": 2}})
    )
    session.call("exec_command", cmd="cargo test").result(
        "Process running with session ID 7\nOutput:\nCompiling"
    )
    session.call("write_stdin", session_id=7, chars="").result(
        "Process exited with code 101\nOutput:\nFAILED"
    )
    session.script('await tools.exec_command({cmd: "sleep 9"})').result().reply("Started.")
    session.item("CommandExecution", command=["sh", "-c", "sleep 9"], exit_code=0, aggregated_output="late")

    shown = cli.show(session, "--tools")

    assert calls(shown) == [
        ("pytest", "failed", "1 failed"),
        ("ls", "ok", "a.py"),
        ("make", "failed", "no"),
        ("cargo test", "failed", "Compiling"),
        ("", "failed", "FAILED"),
        ("sleep 9", "ok", "late"),
    ]
    assert not shown["stopped_mid_task"]


@pytest.mark.parametrize(
    "script",
    [
        "await tools.update_plan({plan: [{step: 'It\\'s \\ud83d\\ude00', status: `pending`,},],"
        " /* } */ note: f(1, 2)})",
        "// tools.nothing(1)\nconst plan = [{'step': \"It's 😀\", status: 'pending'}];"
        "\ntools.update_plan({plan, note})",
    ],
)
def test_scripts_need_not_be_json(script):
    assert list(tool_calls(script)) == [
        ("update_plan", {"plan": [{"step": "It's 😀", "status": "pending"}], "note": None})
    ]


def test_names_come_from_the_newest_database_and_then_the_index(history, cli, home):
    named, indexed, unnamed = (history.codex(f"Prompt {number}") for number in range(3))
    state_database(home, 9, ["id", "name"], (named.id, "Outdated")).close()
    state_database(home, 10, ["id", "name"], (named.id, "From the database"), (unnamed.id, None)).close()
    lines = [(named.id, "Loses"), (indexed.id, "First"), (indexed.id, "From the index")]
    (home / ".codex/session_index.jsonl").write_text(
        "".join(json.dumps({"id": i, "thread_name": n}) + "\n" for i, n in lines)
    )
    before = snapshot(home)

    titles = {session["id"]: session["title"] for session in cli.sessions()}

    assert titles == {named.id: "From the database", indexed.id: "From the index", unnamed.id: "Prompt 2"}
    assert snapshot(home) == before


def test_a_name_that_is_still_in_the_log_is_seen(history, cli, home):
    session = history.codex("Prompt")
    writer = state_database(home, 5, ["id", "name"], (session.id, "Before"))
    assert cli.show(session)["title"] == "Before"
    writer.execute("UPDATE threads SET name = 'After'")
    assert cli.show(session)["title"] == "After"
    writer.close()


def test_a_damaged_database_costs_only_the_names(history, cli, home):
    history.codex("Prompt")
    (home / ".codex/state_5.sqlite").write_bytes(b"not a database" * 100)
    listed = cli.json("list")
    assert [session["title"] for session in listed["sessions"]] == ["Prompt"]
    assert "state_5.sqlite" in listed["warnings"][0]


def test_compressing_and_archiving_is_a_move_not_a_deletion(history, cli, home):
    session = history.codex("Old work", "Done.")
    turns = cli.show(session)["turns"]
    compressed = session.path.with_suffix(".jsonl.zst")
    compressed.write_bytes(zstandard.compress(session.path.read_bytes()))
    assert len(cli.sessions()) == 1
    session.path.unlink()
    assert cli.show(session)["turns"] == turns

    (home / ".codex/archived_sessions").mkdir()
    compressed.rename(home / ".codex/archived_sessions" / compressed.name)
    assert cli.sessions() == []
    [listed] = cli.sessions("--all")
    assert (listed["archived"], listed["resumable"], listed["message_count"]) == (True, True, 2)


def test_an_unreadable_compressed_rollout_is_reported(history, cli):
    session = history.codex("Good")
    session.path.with_name(f"rollout-{uuid.uuid4()}.jsonl.zst").write_bytes(b"not zstd")
    listed = cli.json("list")
    assert listed["total"] == 1
    assert "cannot decompress" in listed["warnings"][0]


@pytest.mark.parametrize(
    ("meta", "setting"),
    [
        ({"thread_source": "automation"}, "show_scheduled"),
        ({"thread_source": "guardian_review"}, "show_reviews"),
        ({"thread_source": "subagent", "source": {"subagent": {"other": "guardian"}}}, "show_reviews"),
        ({"source": {"subagent": {"thread_spawn": {"parent_thread_id": "p"}}}}, "show_subagents"),
    ],
)
def test_automated_threads_are_hidden_each_with_its_own_setting(history, cli, configure, meta, setting):
    history.codex("Automatic", "Done.", **meta)
    others = {"show_scheduled", "show_reviews", "show_subagents", "show_archived"} - {setting}
    configure("\n".join(f"{name} = true" for name in others))
    assert cli.sessions() == []
    configure(f"{setting} = true")
    assert len(cli.sessions()) == 1


def test_a_fork_that_copied_and_restamped_its_parent(history, cli):
    parent = history.codex("Debounce it", ago=9000).edit("a.js").reply("Done.")
    fork = history.codex(forked_from_id=parent.id)
    for line in parent.path.read_text().splitlines():
        fork.write(json.loads(line) | {"timestamp": iso(fork.clock)})
    fork.clock = time.time() - 60
    shown = cli.show(fork.prompt("Throttle instead").reply("No."))
    assert [(t["text"], t["inherited"]) for t in shown["turns"] if t["role"] == "user"] == [
        ("Debounce it", True),
        ("Throttle instead", False),
    ]
    assert (shown["id"], shown["forked_from"], shown["files_edited"]) == (fork.id, parent.id, [])


def test_a_rollback_returns_to_how_the_session_stood(history, cli):
    session = history.codex("First").event("turn_aborted").prompt("Second").reply("Done.")
    assert cli.show(session.event("thread_rolled_back", num_turns=1))["ending"] == "interrupted"


def test_rolled_back_turns_are_kept_but_leave_the_state(history, cli):
    session = history.codex("Keep", "Kept.").prompt("Regret").edit("a.js")
    cli.show(session)
    shown = cli.show(session.event("thread_rolled_back", num_turns=1))
    assert (texts(shown, "user"), shown["files_edited"], shown["stopped_mid_task"]) == (["Keep"], [], False)
    assert texts(cli.show(session, "--superseded"), "user") == ["Keep", "Regret"]
