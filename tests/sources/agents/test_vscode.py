import json
import os
import shutil

import pytest

from backtrail.sources.agents.vscode import document
from backtrail.sources.agents.vscode.document import load_document
from backtrail.sources.base import Reading
from tests.support.editors import (
    edit_part,
    file_uri,
    invocation,
    put,
    request,
    source_of,
    stored,
    todo_states,
    tools,
    vscode_chat,
    window,
    write,
    write_lines,
)
from tests.support.history import DAY
from tests.support.sandbox import raw_bytes, shared, snapshot, texts


@pytest.fixture
def user(home):
    return home / ".config/Code/User"


@pytest.fixture
def storage(user, history):
    return window(user, history.project())


def public(storage, name, folder="chatSessions"):
    (storage / folder).mkdir(parents=True)
    shutil.copyfile(shared(f"samples/public/vscode-copilot/{name}"), storage / folder / name)


def todo_call(**statuses):
    items = [{"title": title, "status": status} for title, status in statuses.items()]
    return invocation("manage_todo_list", {"kind": "todoList", "todoList": items})


def test_public_legacy_document(storage, cli):
    public(storage, "copilot_session_simple.json")
    shown = cli.show("331fed7f-cfd6-409c-8502-06a56322b636")
    assert shown["title"] == "Assistance with TypeScript project tasks"
    assert texts(shown, "user") == [
        "What can you help me with?",
        "Change Bonjour World to hello world",
        "Search for any other mentions of Bonjour",
    ]
    assert texts(shown, "assistant")[2].endswith('"hello world" in line 10 of your index.ts file.')
    assert texts(shown, "assistant")[2].startswith("Done!")
    assert "```typescript\nconsole.log('Bonjour');\n```" in texts(shown, "assistant")[-1]
    assert shown["files_edited"] == ["/Users/svarlamov/projects/testing-git/index.ts"]
    assert (shown["updated_at"], shown["stopped_mid_task"]) == ("2025-10-07T15:15:50.757000Z", False)


def test_public_journal(storage, cli):
    public(storage, "copilot_session_multiline.jsonl")
    shown, jokes = cli.show("7de89a80"), "/Users/svarlamov/projects/testing-git/jokes.csv"
    assert texts(shown, "user") == ["Add a joke about 7sadfh32u23gdaWF to jokes.csv", "follow up message"]
    assert texts(shown, "assistant")[0].startswith(
        'I added a joke about "7sadfh32u23gdaWF" to the jokes.csv file.'
    )
    assert tools(shown) == [("other", f"Reading {jokes}", "ok"), ("edit", jokes, "ok")]
    assert (shown["title"], shown["message_count"]) == ("Adding a joke to jokes.csv file", 4)
    assert (shown["metadata"]["model"], shown["updated_at"]) == (
        "copilot/gpt-4o",
        "2026-02-08T20:43:38.690000Z",
    )


def test_public_journal_that_starts_empty(storage, cli, state):
    public(storage, "copilot_session_empty_then_patched.jsonl")
    shown = cli.show("copilot_session_empty_then_patched")
    assert [turn["text"] for turn in shown["turns"]] == [
        "What is the meaning of life?",
        "The meaning of life is 42.",
    ]
    assert b"follow up question" not in raw_bytes(state)


def test_public_event_transcript(storage, cli):
    public(storage, "copilot_vscode_event_stream.jsonl", "GitHub.copilot-chat/transcripts")
    shown, main = cli.show("5fcddc54"), "/Users/test/project/src/main.ts"
    assert texts(shown, "user") == ["Add a comment to the file"]
    assert texts(shown, "assistant") == ["I'll read the file first.", "Now I'll apply the patch."]
    assert (tools(shown), shown["files_edited"]) == ([("other", main, "ok"), ("edit", main, "ok")], [main])


RESPONSE = ["requests", 0, "response"]


@pytest.mark.parametrize(
    ("operation", "response"),
    [
        ({"kind": 2, "k": RESPONSE, "v": ["d"]}, ["a", "b", "c", "d"]),
        ({"kind": 2, "k": RESPONSE, "v": ["d"], "i": 1}, ["a", "d"]),
        ({"kind": 2, "k": RESPONSE, "v": ["d"], "i": 0}, ["d"]),
        ({"kind": 2, "k": RESPONSE, "i": 2}, ["a", "b"]),
        ({"kind": 2, "k": RESPONSE, "v": ["d"], "i": 9}, ["a", "b", "c", "d"]),
        ({"kind": 1, "k": [*RESPONSE, 1], "v": "d"}, ["a", "d", "c"]),
        ({"kind": 1, "k": [*RESPONSE, 3], "v": "d"}, ["a", "b", "c", "d"]),
        ({"kind": 1, "k": RESPONSE}, None),
        ({"kind": 1, "k": [], "v": {}}, ["a", "b", "c"]),
        ({"kind": 3, "k": [*RESPONSE, 0]}, [None, "b", "c"]),
        ({"kind": 0, "v": {"requests": [{"response": ["z"]}]}}, ["z"]),
    ],
)
def test_each_journal_operation(storage, operation, response):
    path, reading = vscode_chat(storage, {"response": ["a", "b", "c"]}, operations=[operation]), Reading()
    assert load_document(str(path), reading)["requests"][0]["response"] == response
    assert not reading.skipped


def test_bad_operations_are_counted_and_a_torn_last_line_is_not(storage):
    path, reading = storage / "chat.jsonl", Reading()
    push = {"kind": 2, "k": RESPONSE, "v": ["kept"]}
    bad = [
        {"kind": 9},
        {"kind": 1, "k": ["requests", 5, "response"]},
        {"kind": 3, "k": ["requests", -1]},
        [1],
    ]
    write_lines(path, [push, {"kind": 0, "v": {"requests": [{}]}}, *bad, push])
    with path.open("a") as file:
        file.write('\n{"kind": 2, "k": ["requests", 0, "resp')
    assert load_document(str(path), reading) == {"requests": [{"response": ["kept"]}]}
    assert reading.skipped == {
        "before the journal's first state": 1,
        "of unknown kind 9": 1,
        "with a path that does not resolve": 2,
        "broken": 1,
    }


def test_overlong_line_is_skipped_and_later_answers_keep_their_requests(storage, workspace, monkeypatch):
    monkeypatch.setattr(document, "MAX_RECORD_BYTES", 1000)
    operations = [
        {"kind": 2, "k": ["requests"], "v": [request("Huge", "x" * 5000)]},
        {"kind": 2, "k": ["requests"], "v": [request("Next")]},
        {"kind": 2, "k": ["requests", 1, "response"], "v": [{"value": "Its answer"}]},
    ]
    shown = stored(workspace, vscode_chat(storage, operations=operations).stem)
    assert [turn["text"] for turn in shown["turns"]] == ["Next", "Its answer"]
    assert "1 over 256 MB" in workspace.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("suffix", [".json", ".jsonl"])
def test_file_reads_alike_however_it_was_saved(storage, workspace, encoding, suffix):
    chat = {"requests": [request("caf\u00e9\u2028 HALF", "ok")]}
    content = json.dumps(chat if suffix == ".json" else {"kind": 0, "v": chat}, ensure_ascii=False)
    path = write(storage / "chatSessions" / f"chat{suffix}", "")
    path.write_bytes((content.replace("HALF", "\\ud83d") + "\r\n").encode(encoding))
    assert texts(stored(workspace, "chat"), "user") == ["caf\u00e9\u2028 \ufffd"]
    assert workspace.warnings == []


def test_undone_request_goes_and_typing_a_draft_is_not_activity(storage, workspace):
    first = request("Fix login", "Fixed.", timestamp=1_780_000_000_000)
    second = request("Undo it", "Undone.")
    chat = vscode_chat(storage, first, second).stem
    assert stored(workspace, chat)["message_count"] == 4
    typing = {"kind": 1, "k": ["inputState", "inputText"], "v": "dra"}
    for operation in (
        {"kind": 2, "k": ["requests"], "i": 1},
        {"kind": 1, "k": ["requests", 1, "shouldBeRemovedOnSend"], "v": {"requestId": "r"}},
    ):
        vscode_chat(storage, first, second, chat_id=chat, operations=[operation, typing], inputState={})
        shown = stored(workspace, chat)
        assert (texts(shown, "user"), shown["updated_at"]) == (["Fix login"], "2026-05-28T20:26:40Z")


def test_response_parts(storage, workspace):
    symbol = {
        "kind": "inlineReference",
        "inlineReference": {"name": "login", "location": {"uri": file_uri("/a.py")}},
    }
    run = {"kind": "terminal", "commandLine": {"original": "pytest"}, "terminalCommandState": {"exitCode": 1}}
    parts = [
        {"kind": "thinking", "value": "private"},
        "See ",
        symbol,
        ":",
        "\n```\n",
        "code",
        "\n```\n",
        {"kind": "somethingNew", "value": "unknown"},
        invocation("run_in_terminal", run | {"terminalCommandOutput": {"text": "1 failed"}}),
        invocation("run_in_terminal", {"command": "rm -r build"}, isConfirmed=False),
        {"kind": "codeblockUri", "uri": file_uri("/only-quoted.py")},
        {"kind": "notebookEditGroup", "uri": {"scheme": "file", "path": "/c:/src/n.ipynb"}},
        {"kind": "markdownVuln", "content": {"value": "Done."}},
    ]
    chat = vscode_chat(
        storage,
        request("Go", *parts, result={"metadata": {"promptTokens": 30_000, "renderedUserMessage": "x"}}),
        request("[Terminal finished]", isSystemInitiated=True),
        {"message": "Bare", "response": "strings", "result": "odd"},
        inputState={"selectedModel": {"metadata": {"maxInputTokens": 120_000}}},
    )
    shown = stored(workspace, chat.stem)
    assert texts(shown, "user") == ["Go", "Bare"]
    assert texts(shown, "assistant") == ["See login:\n```\ncode\n```", "Done.", "strings"]
    assert tools(shown) == [
        ("shell", "pytest", "failed"),
        ("shell", "rm -r build", "failed"),
        ("edit", "C:\\src\\n.ipynb", "ok"),
    ]
    assert (shown["turns"][2]["output"], shown["metadata"]) == ("1 failed", {"context_percent": 25})


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({"state": 0}, "open"),
        ({"state": 4}, "open"),
        ({"state": 2}, "interrupted"),
        ({"modelState": None, "isCanceled": True}, "interrupted"),
        ({"state": 3, "result": {"errorDetails": {"message": "Server error"}}}, "error"),
        ({"state": 3, "result": {"errorDetails": {"message": "Sorry", "isQuotaExceeded": True}}}, "limit"),
    ],
)
def test_how_the_last_request_ended(storage, workspace, fields, ending):
    assert stored(workspace, vscode_chat(storage, request("Go", "Half", **fields)).stem)["ending"] == ending


def test_last_todo_call_is_the_state_and_the_database_only_fills_gaps(storage, home, workspace):
    first = request(
        "Go", todo_call(a="not-started"), todo_call(a="completed", b="in-progress", c="not-started")
    )
    vscode_chat(storage, first, chat_id="listed", customTitle="Own title")
    vscode_chat(storage, first, request("Clear it", todo_call()), chat_id="cleared")
    vscode_chat(storage, request("Go on", "ok"), chat_id="widget", customTitle=None)
    titles = {
        "listed": {"title": "Stale"},
        "cleared": {"title": "New Chat"},
        "widget": {"title": "From the index"},
    }
    put(storage / "state.vscdb", "ItemTable", "chat.ChatSessionStore.index", {"entries": titles})
    widgets = {chat: [{"title": "w", "status": "not-started"}] for chat in titles}
    put(storage / "state.vscdb", "ItemTable", "memento/chat-todo-list", widgets)
    before = snapshot(home)

    found = [
        (shown["native_title"], todo_states(shown)) for shown in (stored(workspace, chat) for chat in titles)
    ]

    assert found == [
        ("Own title", [("a", "done"), ("b", "in_progress"), ("c", "open")]),
        (None, []),
        ("From the index", [("w", "open")]),
    ]
    assert snapshot(home) == before


def test_damaged_files_are_reported_and_cost_only_themselves(storage, workspace):
    chat = vscode_chat(storage, request("Go", "ok"))
    write(storage / "state.vscdb", "damaged " * 100)
    write(storage / "chatSessions/torn.json", '{"requests": [')
    assert stored(workspace, chat.stem)["message_count"] == 2
    assert "torn.json: its JSON is broken. Restore" in workspace.warnings[0]
    assert "unreadable state.vscdb" in workspace.warnings[1]


def test_of_several_copies_the_newest_journal_is_read(user, storage, history, cli):
    old = vscode_chat(storage, request("Stale copy", "x" * 900))
    os.utime(old, (0, old.stat().st_mtime - DAY))
    saved = window(user, history.project("saved"))
    vscode_chat(saved, request("The journal", "ok"), chat_id=old.stem)
    write(saved / "chatSessions" / f"{old.stem}.json", {"requests": [request("Legacy")]})
    event = {"type": "user.message", "data": {"content": "Transcript"}}
    write_lines(saved / "GitHub.copilot-chat/transcripts" / old.name, [event])
    vscode_chat(user / "globalStorage", request("In transit"), folder="transferredChatSessions")
    vscode_chat(storage)
    assert [(found["title"], found["project"]) for found in cli.sessions()] == [("The journal", "saved")]


def test_every_build_and_kind_of_window_is_found(home, user, cli):
    builds = [".config/Code - Insiders", ".config/VSCodium", ".vscode-server/data"]
    builds.append(".var/app/com.visualstudio.code/config/Code")
    storages = [window(home / build / "User", "file:///shop") for build in builds]
    chats = [
        vscode_chat(place, request("Go")) for place in (*storages, user / "workspaceStorage/no-workspace")
    ]
    chats.append(vscode_chat(user / "globalStorage", request("Go"), folder="emptyWindowChatSessions"))
    expected = dict(zip((chat.stem for chat in chats), ["/shop"] * 4 + [None] * 2, strict=True))
    assert {found["id"]: found["cwd"] for found in cli.sessions()} == expected


def test_multi_root_chat_belongs_to_the_folder_with_most_edits(user, history, workspace):
    api, web = history.project("api"), history.project("web")
    listing = f"""{{ // folders
        "folders": [{{"path": "../api", "name": "a // b,]"}}, /* and */ {{"uri": "{web.as_uri()}"}},],
    }}"""
    storage = window(user, write(history.project("all") / "shop.code-workspace", listing), "workspace")
    edits = [edit_part(path) for path in (api / "a.py", web / "a.js", web / "b.js")]
    gone = window(user, "file:///old/shop/shop.code-workspace", "workspace")
    chats = [
        vscode_chat(storage, request("Go", *edits)),
        vscode_chat(storage, request("Hi")),
        vscode_chat(gone, request("Hi")),
    ]
    assert [stored(workspace, chat.stem)["cwd"] for chat in chats] == [str(web), str(api), "/old/shop"]


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ([{"kind": 0, "v": {"version": 4, "turns": [{}]}}], "no `requests` list"),
        ([{"kind": 0, "v": {"requests": [{"message": {"body": "Go"}}]}}], "no `requests[].message.text`"),
        ([{"kind": 0, "v": {"requests": []}}, {"kind": 4}], "operations of unknown kind 4"),
    ],
)
def test_check_names_what_moved_and_an_ordinary_run_warns(storage, workspace, lines, named):
    source = source_of(workspace, "vscode")
    assert list(source.checks()) == []
    vscode_chat(storage)
    assert [check.status for check in source.checks()] == ["ok"]
    assert workspace.refresh().warnings == []
    write_lines(storage / "chatSessions/new.jsonl", lines)
    (check,) = source.checks()
    assert (check.status, named in check.detail, bool(check.fix)) == ("fail", True, True)
    assert "vscode: skipped" in str(workspace.refresh().warnings)
