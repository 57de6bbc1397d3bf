import json
import os
import shutil
import time

import pytest

from backtrail.sources.agents.cursor import Cursor, stamps
from backtrail.sources.base import Root
from tests.support.database_writer import Writer
from tests.support.editors import (
    CursorApp,
    agent_bubble,
    cursor_transcript,
    milliseconds,
    put,
    said,
    source_of,
    sql,
    stored,
    todo_states,
    tool_bubble,
    tools,
    user_bubble,
    window,
)
from tests.support.history import DAY, HOUR, iso
from tests.support.sandbox import raw_bytes, snapshot, texts

PLAN = """---
name: "Retry: failed webhooks"
todos:
  - id: backoff
    content: "Add backoff: five tries"
    status: completed
  - id: alert
    content: No
    status: pending
---
# The plan
"""


@pytest.fixture
def app(home):
    return CursorApp(home)


def test_conversation_is_read_in_the_order_of_its_headers(app, history, cli, state):
    shop = history.project()
    chat = app.chat(
        user_bubble("Retry the failed webhooks"),
        agent_bubble("", thinking={"text": "private reasoning"}),
        agent_bubble("Looking."),
        tool_bubble("edit_file_v2", {"relativeWorkspacePath": "hooks.py"}),
        tool_bubble("search_replace", {"file_path": "refused.py"}, userDecision="rejected"),
        tool_bubble(
            "run_terminal_command_v2", {"command": "pytest"}, {"output": "1 failed", "exitCodeV2": 1}
        ),
        agent_bubble("Backoff is in."),
        agent_bubble("One test fails."),
        cwd=shop,
        header={"name": "Webhook retries", "createdOnBranch": "retries", "contextUsagePercent": 41.5},
        modelConfig={"modelName": "example-model"},
        todos=[{"content": "Back off", "status": "completed"}, {"content": "Alert", "status": "cancelled"}],
    )
    app.put(f"bubbleId:{chat}:leftover", agent_bubble("A regenerated answer"))
    put(app.database, "ItemTable", "cursorAuth/accessToken", "logintoken")

    shown = cli.show(chat)

    assert (shown["source"], shown["title"]) == ("cursor", "Webhook retries")
    assert (shown["cwd"], shown["branch"], shown["ending"]) == (str(shop), "retries", "finished")
    assert texts(shown, "user") == ["Retry the failed webhooks"]
    assert texts(shown, "assistant") == ["Looking.", "Backoff is in.\n\nOne test fails."]
    assert tools(shown) == [
        ("edit", "hooks.py", "ok"),
        ("edit", "refused.py", "failed"),
        ("shell", "pytest", "failed"),
    ]
    assert shown["files_edited"] == [str(shop / "hooks.py")]
    assert todo_states(shown) == [("Back off", "done"), ("Alert", "cancelled")]
    assert shown["metadata"] == {"model": "example-model", "context_percent": 41.5}
    assert not shown["resumable"]
    kept = raw_bytes(state)
    assert not [word for word in (b"logintoken", b"opaquekey", b"private reasoning") if word in kept]


def test_every_generation_of_the_list_gives_its_project_and_unused_chats_are_hidden(app, history, cli):
    old, newer, newest, tab, tracked = map(history.project, ("old", "newer", "newest", "tab", "tracked"))
    migrated = window(app.user, tab)
    expected = {
        app.chat(listed=window(app.user, old)): str(old),
        app.chat(listed="item", cwd=newer): str(newer),
        app.chat(header={"workspaceId": window(app.user, newest).name}): str(newest),
        app.chat(listed=None, chat_id="only-a-tab"): str(tab),
        app.chat(listed=None, trackedGitRepos=[{"repoPath": str(tracked)}]): str(tracked),
        app.chat(header={"workspaceId": "empty-window"}): None,
    }
    put(
        migrated / "state.vscdb",
        "ItemTable",
        "composer.composerData",
        {"selectedComposerIds": ["only-a-tab"]},
    )
    app.chat(header={"isDraft": True}, fullConversationHeadersOnly=[])
    app.list("item", {"composerId": "never-saved"})
    app.put("composerData:deleted", None)

    assert {session["id"]: session["cwd"] for session in cli.sessions()} == expected


def test_messages_kept_inline_or_only_as_a_preview_are_read(app, history, workspace):
    timing = {"clientRpcSendTime": 51_000, "clientEndTime": 1_780_000_000_000.5}
    inline = [user_bubble("inline"), agent_bubble("answer", timingInfo=timing)]
    app.put("composerData:inline", json.dumps({"conversation": inline}).encode())
    app.list(window(app.user, history.project()), {"composerId": "oldest", "conversation": inline})
    headers = [
        {"bubbleId": "a", "type": 1},
        {"bubbleId": "gone", "type": 2},
        {"bubbleId": "b", "type": 2, "grouping": {"textPreview": "cut sho"}},
    ]
    app.put(
        "composerData:mapped",
        {"fullConversationHeadersOnly": headers, "conversationMap": {"a": {"text": "hi"}}},
    )

    assert stored(workspace, "inline")["updated_at"].startswith("2026-05-28T20:26:40")
    assert texts(stored(workspace, "oldest"), "user") == ["inline"]
    assert [turn["text"] for turn in stored(workspace, "mapped")["turns"]] == ["hi", "cut sho"]
    assert workspace.warnings == ["cursor: skipped 2 records (2 listed but missing); the rest was read."]


def test_bad_rows_cost_only_themselves(app, workspace):
    chat = app.chat(
        user_bubble("half \ud83d a pair"),
        agent_bubble("x", bubbleId="broken"),
        agent_bubble("x", bubbleId="latin"),
        {"type": 7},
        tool_bubble("edit_file", {}, rawArgs='{"target_file": "/a.py"}') | {"modelInfo": 3},
        agent_bubble(["not text"], toolFormerData={"name": "grep", "params": "{not json", "result": 5}),
        user_bubble("task 7 finished", isSimulatedMsg=True),
        todos={"not": "a list"},
        contextUsagePercent=True,
        contextTokensUsed=50,
        contextTokenLimit=200,
    )
    app.put(f"bubbleId:{chat}:broken", b'{"type": 2, "te')
    app.put(f"bubbleId:{chat}:latin", b'{"type": 2, "text": "caf\xe9"}')
    app.put("composerData:garbage", b"\xff\x00")

    shown = stored(workspace, chat)

    assert (texts(shown, "user"), texts(shown, "assistant")) == (["half \ufffd a pair"], ["caf\ufffd"])
    assert (shown["files_edited"], shown["metadata"]) == (["/a.py"], {"context_percent": 25})
    assert "2 broken, 1 of unknown type 7" in workspace.warnings[0]


@pytest.mark.parametrize(
    ("last", "data", "ending"),
    [
        (tool_bubble("read_file", {}), {}, "finished"),
        (tool_bubble("read_file", {}, status="loading"), {}, "open"),
        (agent_bubble("Half"), {"status": "aborted"}, "interrupted"),
        (agent_bubble("Half"), {"generatingBubbleIds": ["x"]}, "open"),
        (user_bubble("And then?"), {}, "unanswered"),
        (agent_bubble("", errorDetails={"message": "You've hit your usage limit"}), {}, "limit"),
    ],
)
def test_how_the_last_turn_ended(app, workspace, last, data, ending):
    assert stored(workspace, app.chat(user_bubble("Go"), last, **data))["ending"] == ending


def test_last_activity_is_the_latest_of_the_header_and_the_messages(app, workspace):
    checkpoint = {
        "lastUpdatedAt": 1_780_000_000_000,
        "conversationCheckpointLastUpdatedAt": 1_780_000_060_000,
    }
    early = user_bubble("Go", createdAt=iso(1_780_000_001))
    late = agent_bubble("", createdAt=iso(1_780_000_120))
    times = {"createdAt": 1_780_000_000_000}
    assert (
        stored(workspace, app.chat(early, header=checkpoint | times, **times))["updated_at"]
        == "2026-05-28T20:27:40Z"
    )
    assert (
        stored(workspace, app.chat(early, late, header=checkpoint | times, **times))["updated_at"]
        == "2026-05-28T20:28:40Z"
    )


def test_worktree_and_remote_chats_keep_their_own_place(app, history, workspace):
    tree = app.chat(cwd=history.project(), gitWorktree={"worktreePath": "/trees/a", "branchName": "try-a"})
    uri = {"scheme": "vscode-remote", "authority": "ssh-remote+buildbox", "path": "/srv/shop"}
    remote = app.chat(header={"workspaceIdentifier": {"uri": uri}})
    assert [stored(workspace, tree)[name] for name in ("cwd", "branch", "host")] == [
        "/trees/a",
        "try-a",
        None,
    ]
    assert [stored(workspace, remote)[name] for name in ("cwd", "host")] == ["/srv/shop", "buildbox"]


def test_subagents_fold_under_their_parent_however_they_are_linked(app, cli):
    by_header = app.chat(header={"isSubagent": 1, "subagentInfo": {"parentComposerId": "parent"}})
    by_list, attempt = app.chat(listed=None, chat_id="task-toolu_1"), app.chat()
    app.chat(header={"isSubagent": 1})
    app.chat(chat_id="parent", subagentComposerIds=[by_list], subComposerIds=[attempt])

    (session,) = cli.sessions()

    assert (session["id"], set(session["subagent_ids"])) == ("parent", {by_header, by_list, attempt})


def test_registry_links_a_plan_and_a_name_is_only_the_fallback(app, workspace):
    builder = app.chat(
        name="Something else", todos=[{"content": "Add backoff: five tries", "status": "pending"}]
    )
    namesake, reader = app.chat(name="Retry: failed webhooks"), app.chat()
    app.plan("retry_1a2b3c4d", PLAN, builtBy={builder: []}, referencedBy=[reader])

    shown = stored(workspace, builder)

    assert shown["plan"] == "# The plan"
    assert todo_states(shown) == [("Add backoff: five tries", "done"), ("No", "open")]
    assert stored(workspace, namesake)["plan"] is None
    assert [stored(workspace, reader)[name] for name in ("plan", "todos")] == ["# The plan", []]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("listed", ["table", None])
def test_unregistered_plan_is_matched_by_name_and_followed(app, workspace, listed, encoding):
    chat = app.chat(listed=listed, name="retry failed Webhooks", header={"name": "retry failed Webhooks"})
    path = app.plan("x_1a2b3c4d", "")
    path.write_text(PLAN, encoding=encoding, newline="\r\n")
    assert todo_states(stored(workspace, chat))[1] == ("No", "open")
    path.write_text(PLAN.replace("pending", "completed"))
    assert todo_states(stored(workspace, chat))[1] == ("No", "done")


def test_plan_without_usable_front_matter_still_gives_its_text(app, workspace):
    bare, broken = app.chat(header={"name": "Bare plan"}), app.chat()
    workspace.refresh()
    app.plan("bare_plan_1a2b3c4d", "# Bare")
    app.plan("broken_1a2b3c4d", "---\nname: a: b: [\n---\n# Broken", createdBy=broken)
    assert [stored(workspace, chat)["plan"] for chat in (bare, broken)] == ["# Bare", "# Broken"]


@pytest.mark.parametrize("is_large", [False, True])
def test_only_the_changed_conversation_is_read_again(app, workspace, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(stamps, "_SMALL_DATABASE_BYTES", 0)
    old, _ = app.chat(ago=9 * DAY), app.chat(ago=9 * DAY)
    recent = app.chat(user_bubble("Go"), agent_bubble("old answer"))
    assert workspace.refresh().changed == 3

    put(app.database, "ItemTable", "unrelated", 1)
    assert workspace.refresh().changed == 0

    app.put(f"bubbleId:{old}:998-{old}", agent_bubble("Saved anew"))
    assert workspace.refresh().changed == 1
    assert texts(stored(workspace, old), "assistant") == ["Saved anew"]

    sql(
        app.database,
        "UPDATE cursorDiskKV SET value = replace(value, 'old ', 'new ') WHERE value LIKE '%old ans%'",
    )
    assert workspace.refresh().changed == 1
    assert texts(stored(workspace, recent), "assistant") == ["new answer"]

    app.list(
        "table", {"composerId": old, "name": "Renamed", "isArchived": 1, "createdAt": milliseconds(9 * DAY)}
    )
    assert workspace.refresh().changed == 1
    assert [stored(workspace, old)[name] for name in ("title", "archived")] == ["Renamed", True]


def test_large_database_is_surveyed_from_where_the_last_scan_stopped(app, home, state, monkeypatch):
    monkeypatch.setattr(stamps, "_SMALL_DATABASE_BYTES", 0)
    state.mkdir()
    cursor = Cursor(Root(home=home, cache=state / "cache"))

    def changed():
        now = {ref.id: ref.fingerprint for ref in cursor.scan(pytest.fail)}
        found = {chat for chat in now | seen if now.get(chat) != seen.get(chat)}
        seen.clear()
        seen.update(now)
        return found

    seen, (one, other) = {}, [app.chat(name="Private title", ago=9 * DAY) for _ in range(2)]
    os.utime(app.database, (1e9, 1e9))
    assert [changed(), changed()] == [{one, other}, set()]
    app.put(f"bubbleId:{one}:998-{one}", agent_bubble("Saved anew"))
    assert changed() == {one}
    sql(app.database, "DELETE FROM cursorDiskKV WHERE key = ?", f"bubbleId:{one}:998-{one}")
    assert changed() == {one}
    sql(app.database, "UPDATE cursorDiskKV SET value = value || ' ' WHERE key = ?", f"composerData:{other}")
    assert changed() == {other}

    (memo,) = (state / "cache").iterdir()
    assert b"Private" not in memo.read_bytes()
    memo.write_text("damaged")
    assert changed() == set()


def test_reverted_turns_are_superseded(app, workspace):
    chat = app.chat(user_bubble("One"), agent_bubble("1"), user_bubble("Two"), agent_bubble("2"))
    workspace.refresh()
    app.chat(user_bubble("One"), agent_bubble("1"), chat_id=chat)
    assert texts(stored(workspace, chat), "user") == ["One"]


def test_rows_in_a_running_cursors_log_are_seen_and_nothing_changes(app, home, cli):
    chat = app.chat()
    with Writer(app.database) as cursor:
        cli.run("index")
        bubble = json.dumps(agent_bubble("Only in the log"))
        cursor.run("INSERT INTO cursorDiskKV VALUES (?, ?)", f"bubbleId:{chat}:998-{chat}", bubble)
        before = snapshot(home)
        assert texts(cli.show(chat), "assistant") == ["Only in the log"]
        assert snapshot(home) == before


def test_locked_database_is_a_warning_and_its_sessions_stay_as_they_were(app, home, workspace):
    chat = app.chat()
    cursor_transcript(home, "/shop", chat, said("user", "The thinner copy"))
    workspace.refresh()
    with Writer(app.database) as cursor:
        cursor.run("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE; DELETE FROM cursorDiskKV")
        assert texts(stored(workspace, chat), "user") == ["Retry the webhooks"]
    assert workspace.warnings == [
        f"cursor: cannot read {app.database}: it is locked. Try again when the agent has finished with it."
    ]
    assert workspace.store.value("SELECT present FROM sessions") == 1


def test_one_damaged_workspace_database_costs_nothing_else(app, history, workspace):
    chat = app.chat()
    (window(app.user, history.project()) / "state.vscdb").write_text("damaged " * 100)
    assert stored(workspace, chat)["message_count"] == 2
    assert "not a database" in workspace.warnings[0]


@pytest.mark.parametrize("user", ["Library/Application Support/Cursor/User", "AppData/Roaming/Cursor/User"])
def test_another_systems_home_is_read_as_a_root(tmp_path, configure, cli, user):
    app = CursorApp(tmp_path / "laptop", user)
    chat = app.chat(header={"workspaceIdentifier": {"uri": {"scheme": "file", "path": "/c:/src/shop"}}})
    app.plan("p", "# Plan", createdBy=chat, uri={"fsPath": "C:\\Users\\ana\\.cursor\\plans\\p.plan.md"})
    configure(f"[[roots]]\npath = '{app.home}'\nhost = 'laptop'")
    shown = cli.show(chat)
    assert [shown[name] for name in ("host", "cwd", "project", "plan")] == [
        "laptop",
        "C:\\src\\shop",
        "shop",
        "# Plan",
    ]


def test_user_data_dir_is_read_as_a_root(tmp_path, configure, cli):
    chat = CursorApp(tmp_path, "second/User").chat()
    configure(f"[[roots]]\npath = '{tmp_path / 'second'}'\nsource = 'cursor'")
    assert [session["id"] for session in cli.sessions()] == [chat]


def test_recap_card_shows_context_usage_and_a_chat_that_began_long_ago(app, history, cli, state, page):
    today = agent_bubble("Backoff is in.", createdAt=iso(time.time() - HOUR))
    app.chat(
        user_bubble("Retry <b>webhooks</b>"),
        today,
        ago=60 * DAY,
        header={"conversationCheckpointLastUpdatedAt": milliseconds(60 * DAY)},
        cwd=history.project(),
        contextUsagePercent=83.4,
    )
    cli.run("recap", "--no-open")
    page.goto((state / "recap.html").as_uri())
    assert "context 83%" in page.text_content("body")
    assert "Retry <b>webhooks</b>" in page.text_content("body")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("ALTER TABLE cursorDiskKV RENAME TO other", "no table `cursorDiskKV`"),
        ("ALTER TABLE composerHeaders RENAME value TO json", "no column `composerHeaders.value`"),
        ("UPDATE cursorDiskKV SET key = replace(key, 'composerData', 'chat')", "no `composerData:<id>` keys"),
        (
            "UPDATE cursorDiskKV SET key = replace(key, 'bubbleId', 'message')",
            "no `bubbleId:<chat>:<id>` keys",
        ),
        (
            "UPDATE cursorDiskKV SET value = replace(value, 'HeadersOnly', '')",
            "no `fullConversationHeadersOnly`",
        ),
        ("UPDATE cursorDiskKV SET value = replace(value, 'text', 'body')", "no `type` 1 with a `text`"),
    ],
)
def test_check_names_what_moved(app, workspace, change, named):
    cursor = source_of(workspace, "cursor")
    assert list(cursor.checks()) == []
    app.chat()
    assert [check.status for check in cursor.checks()] == ["ok"]
    sql(app.database, change)
    (check,) = cursor.checks()
    assert (check.status, named in check.detail, "Upgrade backtrail" in check.fix) == ("fail", True, True)


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE cursorDiskKV RENAME TO other",
        "UPDATE cursorDiskKV SET key = replace(key, 'composerData', 'chat')",
        "UPDATE cursorDiskKV SET value = replace(value, 'HeadersOnly', '')",
    ],
)
def test_ordinary_run_says_when_chats_are_there_but_cannot_be_read(app, cli, change):
    app.chat(header={"name": "Webhooks"})
    sql(app.database, change)
    assert "cursor: " in cli.run("list").stderr


def test_editor_with_no_chats_gives_no_warning(app, history, cli):
    put(app.database, "ItemTable", "theme", "dark")
    window(app.user, history.project())
    shutil.copytree(app.user, app.home / ".config/Code/User")
    assert cli.run("list").stderr == ""
