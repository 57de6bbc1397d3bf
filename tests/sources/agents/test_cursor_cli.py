import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.sources.agents.cursor_cli.protobuf import Message
from tests.support.database_writer import Writer
from tests.support.editors import (
    CliSession,
    CursorApp,
    answer,
    cursor_transcript,
    field,
    query,
    said,
    source_of,
    sql,
    stored,
    todo_states,
    tool_result,
    tools,
    window,
    write,
)
from tests.support.sandbox import snapshot, texts


@pytest.fixture
def session(home, history):
    return CliSession(home / ".cursor", history.project("my shop"))


def test_session_is_read_from_its_latest_root(session, home, cli):
    session.save(query("An abandoned branch"))
    todo = session.blob(field(1, "a") + field(2, "Alert") + field(3, 2))
    session.save(
        {"role": "system", "content": "You are an agent"},
        {"role": "user", "content": "<user_info>\nOS Version: linux\n</user_info>\n<other>x</other>"},
        query("Retry the webhooks"),
        answer(
            "Looking.", ("c1", "StrReplace", {"path": "hooks.py"}), ("c2", "Shell", {"command": "pytest"})
        ),
        tool_result("c1", "Updated"),
        tool_result("c2", "Exit code: 1\n\n1 failed"),
        {"role": "user", "content": "<system_reminder>Carry on</system_reminder>"},
        answer("One test fails."),
        extra=field(3, todo)
        + field(5, field(1, 50_000) + field(2, 200_000))
        + field(7, session.blob(field(1, "# Plan"))),
        name="Webhook retries",
        lastUsedModel="example-model",
    ).describe(createdAtMs=1_780_000_000_000, updatedAtMs=1_780_000_600_000)
    before = snapshot(home)

    shown = cli.show(session)

    assert (shown["source"], shown["title"], shown["cwd"]) == ("cursor-cli", "Webhook retries", session.cwd)
    assert (shown["created_at"], shown["updated_at"]) == ("2026-05-28T20:26:40Z", "2026-05-28T20:36:40Z")
    assert (texts(shown, "user"), texts(shown, "assistant")) == (
        ["Retry the webhooks"],
        ["Looking.", "One test fails."],
    )
    assert tools(shown) == [("edit", "hooks.py", "ok"), ("shell", "pytest", "failed")]
    assert shown["files_edited"] == [f"{session.cwd}/hooks.py"]
    assert (todo_states(shown), shown["plan"]) == ([("Alert", "in_progress")], "# Plan")
    assert shown["metadata"] == {"model": "example-model", "context_percent": 25}
    assert shown["resume_command"] == f"cd '{session.cwd}' && cursor-agent --resume {session.id}"
    assert snapshot(home) == before


def test_plain_meta_openai_shapes_and_a_pending_call(session, workspace):
    call = {"id": "c1", "function": {"name": "Write", "arguments": '{"path": "/a.py"}'}}
    session.save(
        query("Write the file for me"),
        {"role": "assistant", "content": "Writing.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "Wrote it"},
        extra=field(4, json.dumps(answer("", ("c2", "Shell", {"command": "make"})))),
        is_hex=False,
    )
    shown = stored(workspace, session.id)
    assert tools(shown) == [("edit", "/a.py", "ok"), ("shell", "make", None)]
    assert (shown["title"], shown["native_title"], shown["ending"]) == ("Write the file for me", None, "open")


@pytest.mark.parametrize("clue", ["uri", "user_info", "sibling", "tool", "trusted", "editor", None])
def test_folder_is_recovered_from_any_clue_that_the_hash_confirms(session, home, history, workspace, clue):
    cwd = history.project("my shop")
    write(home / ".cursor/projects/other/.workspace-trusted", {"workspacePath": "/elsewhere"})
    messages, extra = [query("Go"), answer("", ("c0", "Read", {"path": "/etc/hosts"}))], b""
    match clue:
        case "uri":
            extra = field(9, "file:///second/root") + field(9, cwd.as_uri())
        case "user_info":
            messages.insert(
                0, {"role": "user", "content": f"<user_info>\nWorkspace Path: {cwd}\n</user_info>"}
            )
        case "sibling":
            CliSession(home / ".cursor", cwd).describe()
        case "tool":
            messages.append(answer("", ("c1", "Read", {"path": str(cwd / "src/a.py")})))
        case "trusted":
            write(home / ".cursor/projects/shop/.workspace-trusted", {"workspacePath": f"{cwd}/"})
        case "editor":
            window(CursorApp(home).user, cwd)
    session.save(*messages, extra=extra)
    shown = stored(workspace, session.id)
    assert (shown["cwd"], shown["resumable"]) == ((str(cwd), True) if clue else (None, False))


def test_history_before_a_compaction_comes_from_the_transcript(session, home, workspace):
    summary = {"role": "user", "content": "So far: one", "providerOptions": {"cursor": {"isSummary": True}}}
    run = answer("Testing.", ("c1", "Shell", {"command": "pytest"}))
    session.save(summary, query("Two"), answer("2"), query("Three"), run, tool_result("c1", "Exit code: 1"))
    lines = [said("user", "One"), said("assistant", "1"), said("user", "Two")]
    lines += [said("assistant", "Editing.", ("Write", {"path": "/a.py"})), said("assistant", "2")]
    cursor_transcript(home, session.cwd, session.id, *lines)

    shown = stored(workspace, session.id)

    assert texts(shown, "user") == ["One", "Two", "Three"]
    assert texts(shown, "assistant") == ["1", "Editing.", "2", "Testing."]
    assert tools(shown) == [("edit", "/a.py", "ok"), ("shell", "pytest", "failed")]


def test_without_a_transcript_it_comes_from_the_turns(session, workspace):
    def turn(prompt, reply, flags=b""):
        step = session.blob(field(1, field(1, reply)))
        return field(
            8, session.blob(field(1, field(1, session.blob(field(1, prompt) + flags)) + field(2, step)))
        )

    turns = turn("One", "1") + turn("A task finished", "Noted", field(5, 1)) + turn("Two", "2")
    session.save(query("Two"), answer("2"), extra=turns + field(6, session.blob(b"summary")))
    assert [t["text"] for t in stored(workspace, session.id)["turns"]] == ["One", "1", "Noted", "Two", "2"]


def test_missing_and_broken_blobs_are_counted_and_the_rest_is_read(session, workspace):
    session.save(
        query("Go"), b"\x0a\xff", {"role": "critic"}, answer("Done."), extra=field(1, b"x" * 32) + b"\x0a\x7f"
    )
    assert stored(workspace, session.id)["message_count"] == 2
    assert "1 broken, 1 of unknown role 'critic', 1 missing from the store" in workspace.warnings[0]


def test_session_whose_root_is_gone_keeps_its_title_and_says_so(session, workspace):
    session.save(latestRootBlobId="ab" * 32, name="Lost")
    assert stored(workspace, session.id)["title"] == "Lost"
    assert "1 missing from the store, 1 whose messages cannot be found" in str(workspace.warnings)


def test_session_that_lost_its_store_is_read_from_its_transcript(session, home, cli):
    session.describe(title="No store").database.unlink()
    cursor_transcript(home, session.cwd, session.id, said("user", "Go"))
    (found,) = cli.sessions()
    assert (found["source"], found["title"], found["cwd"]) == ("cursor-cli", "No store", session.cwd)
    assert (found["message_count"], found["resumable"]) == (1, False)


@given(st.binary(max_size=64))
def test_bytes_after_a_sound_field_never_cost_it(tail):
    assert Message(field(1, "kept") + tail).repeated(1)[0] == b"kept"


def test_every_config_folder_is_searched_unless_one_is_chosen(home, tmp_path, cli, monkeypatch):
    places = (home / ".cursor", home / ".config/cursor", tmp_path / "xdg/cursor")
    ids = {CliSession(place, "/shop").save().id for place in places}
    ids.add(CliSession(home / ".cursor", "/acp", acp=True).save().describe().id)
    CliSession(home / ".cursor", "/shop").save().describe(isSubagent=True)
    write(home / ".cursor/chats/hash/unused/meta.json", {"hasConversation": False})
    chosen = CliSession(tmp_path / "chosen", "/shop").save()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("CURSOR_CONFIG_DIR", " ")
    assert {found["id"] for found in cli.sessions()} == ids

    monkeypatch.setenv("CURSOR_CONFIG_DIR", str(tmp_path / "chosen"))
    monkeypatch.setenv("BACKTRAIL_HOME", str(tmp_path / "fresh"))
    assert [found["id"] for found in cli.sessions()] == [chosen.id]


def test_second_profile_is_resumed_with_its_own_folder(tmp_path, configure, cli):
    session = CliSession(tmp_path / "work", "/shop").save().describe()
    configure(f"[[roots]]\npath = '{tmp_path / 'work'}'\nsource = 'cursor-cli'")
    assert (
        f"env CURSOR_CONFIG_DIR={tmp_path / 'work'} cursor-agent --resume"
        in cli.show(session)["resume_command"]
    )


def test_running_session_is_followed_through_its_log(session, workspace):
    session.save()
    with Writer(session.database) as agent:
        agent.run("SELECT * FROM meta")
        assert [workspace.refresh().changed for _ in range(2)] == [1, 0]
        session.save(query("Retry the webhooks"), answer("Done."), query("Now alert"))
        assert (session.folder / "store.db-wal").stat().st_size
        assert texts(stored(workspace, session.id), "user") == ["Retry the webhooks", "Now alert"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("DROP TABLE blobs", "no table `blobs`"),
        ("UPDATE meta SET key = 'main'", "no row '0'"),
        ("UPDATE meta SET value = '{\"root\": 1}'", "no `latestRootBlobId`"),
        ("UPDATE blobs SET data = x'7801'", "no messages under field 1 or 8"),
    ],
)
def test_check_names_what_moved(session, workspace, change, named):
    source = source_of(workspace, "cursor-cli")
    session.save()
    assert [check.status for check in source.checks()] == ["ok"]
    sql(session.database, change)
    (check,) = source.checks()
    assert (check.status, named in check.detail, bool(check.fix)) == ("fail", True, True)
