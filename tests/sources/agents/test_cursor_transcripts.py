import shutil
from datetime import datetime

import pytest

from backtrail.sources.readers.cursor_common.messages import sent_at
from tests.support.editors import (
    CliSession,
    CursorApp,
    cursor_transcript,
    said,
    stored,
    todo_states,
    tools,
    transcript_folder,
    window,
    write,
    write_lines,
)
from tests.support.sandbox import shared, texts

TEXT_FORM = """user:
<user_query>
Fix the hooks
</user_query>

assistant:
[Thinking] private
  reasoning
Looking now.
[Tool call] StrReplace
  path: /srv/shop/hooks.py
  old_string: a

  new_string: b
[Tool result] StrReplace
  secret file content
Fixed:

    indented code
"""


def test_public_transcript_reads_correctly(home, cli):
    project = "/Users/aidancunniffe/Desktop/testing-gitflows-git-ai"
    shutil.copyfile(
        shared("samples/public/cursor/cursor-session-simple.jsonl"), cursor_transcript(home, project, "hbo")
    )

    shown = cli.show("hbo")

    assert texts(shown, "user") == ["Generate a file with all the HBO shows from the 90's in it"]
    assert [reply[:15] for reply in texts(shown, "assistant")] == [
        "Creating a file",
        "Creating `hbo-s",
        "Here’s what I a",
    ]
    assert "REDACTED" not in str(shown["turns"])
    assert (shown["cwd"], shown["files_edited"]) == (project, [f"{project}/hbo-shows-1990s.txt"])
    assert (len(tools(shown)), shown["stopped_mid_task"]) == (10, False)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_form(home, workspace, newline):
    write(transcript_folder(home, "/srv/shop") / "old.txt", TEXT_FORM.replace("\n", newline))
    shown = stored(workspace, "old")
    assert [turn["text"] for turn in shown["turns"]] == [
        "Fix the hooks",
        "Looking now.",
        "/srv/shop/hooks.py",
        "Fixed:\n\n    indented code",
    ]
    assert (shown["cwd"], shown["files_edited"]) == ("/srv/shop", ["/srv/shop/hooks.py"])


def test_todo_calls_merge_and_patches_name_their_files(home, workspace):
    first = {
        "todos": [{"id": "a", "content": "Back off", "status": "pending"}, {"id": "b", "content": "Alert"}]
    }
    calls = [
        ("TodoWrite", first),
        ("ApplyPatch", "*** Begin Patch\n*** Update File: /shop/a.py\n*** Add File: /shop/b.py\n"),
        ("TodoWrite", {"merge": True, "todos": [{"id": "a", "content": "", "status": "completed"}]}),
        ("Shell", None),
    ]
    cursor_transcript(home, "/shop", "chat", said("user", "Go"), said("assistant", "[REDACTED]", *calls))
    shown = stored(workspace, "chat")
    assert todo_states(shown) == [("Back off", "done"), ("Alert", "open")]
    assert shown["files_edited"] == ["/shop/a.py", "/shop/b.py"]
    assert (texts(shown, "assistant"), shown["ending"]) == ([], "finished")


@pytest.mark.parametrize(
    ("record", "ending"),
    [
        ({"type": "turn_ended", "status": "success"}, "finished"),
        ({"type": "turn_ended", "status": "error", "error": "User aborted request"}, "interrupted"),
        ({"type": "error", "error": "Connection failed"}, "error"),
        (said("user", "More"), "unanswered"),
    ],
)
def test_endings(home, workspace, record, ending):
    cursor_transcript(
        home, "/shop", "chat", said("user", "Go"), said("assistant", "On it", ("Read", {})), record
    )
    assert stored(workspace, "chat")["ending"] == ending


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("Thursday, May 28, 2026, 10:26 PM (UTC+2)", "2026-05-28T20:26Z"),
        ("Sunday, Nov 1, 2026, 12:05\u202fAM (UTC-3:30)", "2026-11-01T03:35Z"),
        ("Monday, September 7, 2026, 12:00 PM (UTC)", "2026-09-07T12:00Z"),
        ("Monday, Feb 30, 2026, 1:00 PM (UTC)", None),
    ],
)
def test_time_of_a_prompt(stamp, expected):
    at = sent_at(f"<timestamp>{stamp}</timestamp>\n<user_query>Go</user_query>")
    assert at == (expected and datetime.fromisoformat(expected).timestamp())


def test_slug_is_matched_only_when_one_known_folder_fits(home, history, workspace):
    app = CursorApp(home)
    for name in ("a-b", "a_b", "my.shop"):
        window(app.user, history.project(name))
    for name, chat in (("a-b", "either"), ("my.shop", "known"), ("x_y", "trusted")):
        cursor_transcript(home, history.project(name), chat, said("user", "Go"))
    write(
        transcript_folder(home, history.project("x_y")).parent / ".workspace-trusted",
        {"workspacePath": "/x_y"},
    )
    found = [stored(workspace, chat)["cwd"] for chat in ("either", "known", "trusted")]
    assert found == [None, str(history.project("my.shop")), "/x_y"]


def test_each_conversation_is_listed_once_and_its_database_is_preferred(home, history, cli):
    app, shop = CursorApp(home), history.project()
    app.chat(chat_id="desktop")
    app.chat(chat_id="emptied", name="Kept title", fullConversationHeadersOnly=[])
    app.list("table", {"composerId": "unsaved", "name": "Listed title"})
    app.chat(chat_id="terminal")
    CliSession(home / ".cursor", shop, session_id="terminal").save().describe()
    for chat in ("desktop", "emptied", "unsaved", "terminal", "alone"):
        path = cursor_transcript(home, shop, chat, said("user", "From the transcript"))
        write_lines(path.parent / "subagents" / f"{chat}-child.jsonl", [said("user", "Explore")])
    write(transcript_folder(home, shop) / "alone.txt", "user:\nAn older copy, and a longer one" + "." * 500)
    write(transcript_folder(home, shop) / "empty.jsonl", "")

    found = sorted((s["id"], s["source"], s["title"], s["subagent_ids"]) for s in cli.sessions())

    assert found == [
        ("alone", "cursor", "From the transcript", ["alone-child"]),
        ("desktop", "cursor", "Retry the webhooks", ["desktop-child"]),
        ("emptied", "cursor", "Kept title", ["emptied-child"]),
        ("terminal", "cursor-cli", "Retry the webhooks", ["terminal-child"]),
        ("unsaved", "cursor", "Listed title", ["unsaved-child"]),
    ]


def test_conversation_stays_the_clis_whenever_its_store_is_in_sight(home, tmp_path, cli, monkeypatch):
    session = CliSession(tmp_path / "profile", "/shop").save()
    cursor_transcript(home, "/shop", session.id, said("user", "Retry the webhooks"))
    assert [found["source"] for found in cli.sessions()] == ["cursor"]
    monkeypatch.setenv("CURSOR_CONFIG_DIR", str(tmp_path / "profile"))
    assert [found["source"] for found in cli.sessions()] == ["cursor-cli"]
    shutil.rmtree(session.folder)
    assert [found["source"] for found in cli.sessions()] == ["cursor-cli"]
