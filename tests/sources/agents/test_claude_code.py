import json

import pytest

from tests.support.sandbox import texts


def test_only_what_the_person_typed_is_a_prompt(history, cli):
    session = history.claude()
    session.prompt('<system-reminder id="r1">Be careful</system-reminder>\nFix the cart')
    session.prompt(
        [
            {"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"},
            {"type": "text", "text": "and a test"},
        ]
    )
    session.prompt("<system-reminder>Only a reminder</system-reminder>")
    session.prompt("Expanded skill text", isMeta=True)
    session.prompt("Summary of earlier work", isCompactSummary=True)
    session.prompt("Agent finished", origin={"kind": "task-notification"})
    session.prompt(
        "<command-message>x</command-message>\n<command-name>/review</command-name><command-args>12</command-args>"
    )
    session.prompt("<local-command-stdout>\x1b[2mDone\x1b[0m</local-command-stdout>")
    session.prompt("<bash-input>ls</bash-input>").prompt(
        "<bash-stdout>a.py</bash-stdout><bash-stderr></bash-stderr>"
    )
    session.shell("make", "tool output")
    session.write(session.row("attachment", attachment={"type": "queued_command", "prompt": "also lint"}))
    note = {"type": "queued_command", "prompt": "Shell exited", "commandMode": "task-notification"}
    session.write(session.row("attachment", attachment=note))
    session.write({"type": "api-request-blob", "message": {"role": "user", "content": "Fix the cart"}})
    session.prompt("What does the <system-reminder> tag do in <b>this</b> file?")

    shown = cli.show(session)

    assert texts(shown, "user") == [
        "Fix the cart",
        "and a test",
        "also lint",
        "What does the <system-reminder> tag do in <b>this</b> file?",
    ]
    assert texts(shown, "command") == ["/review 12", "!ls"]


def test_a_reply_in_several_records_is_one_message(history, cli):
    session = (
        history.claude("Explain the cache").reply("First.", message_id="m1").reply("Second.", message_id="m1")
    )
    shown = cli.show(session)
    assert texts(shown, "assistant") == ["First.\n\nSecond."]
    assert shown["message_count"] == 2


def test_title_precedence(history, cli):
    session = history.claude("yes").prompt("push it").prompt("Cache the rates endpoint")
    assert cli.show(session)["title"] == "Cache the rates endpoint"
    assert cli.show(session)["native_title"] is None
    assert cli.show(session.title("Rates cache"))["title"] == "Rates cache"
    assert cli.show(session.title("Mine", by_user=True).title("Later guess"))["title"] == "Mine"


def test_a_summary_of_another_session_is_not_the_title(history, cli):
    session = history.claude()
    row = session.user_row("Fix the cart")
    session.write({"type": "summary", "summary": "Ours", "leafUuid": row["uuid"]})
    session.write({"type": "summary", "summary": "Another session's", "leafUuid": "elsewhere"}).write(row)
    assert cli.show(session)["title"] == "Ours"


@pytest.mark.parametrize(
    ("finish", "ending"),
    [
        (lambda s: s, "unanswered"),
        (lambda s: s.call("Bash", command="sleep 9"), "open"),
        (lambda s: s.shell("ls"), "open"),
        (lambda s: s.reply("Let me look.", stop="tool_use"), "open"),
        (
            lambda s: s.prompt("[Request interrupted by user]").write(
                s.row("system", subtype="turn_duration")
            ),
            "interrupted",
        ),
        (lambda s: s.api_error("Overloaded", "server_error"), "error"),
        (lambda s: s.api_error("Rate limit reached"), "limit"),
        (lambda s: s.reply("No response requested.", model="<synthetic>"), "unanswered"),
        (lambda s: s.call("Bash", command="sleep 9").prompt("go on").reply("Done."), "finished"),
        (
            lambda s: s.todos(More="pending").reply("Done.").prompt("<command-name>/exit</command-name>"),
            "finished",
        ),
    ],
)
def test_how_a_session_ended(history, cli, finish, ending):
    shown = cli.show(finish(history.claude("Do the work")))
    assert (shown["ending"], shown["stopped_mid_task"]) == (ending, ending != "finished")


def test_only_its_own_successful_edits_count(history, cli, home):
    session = (
        history.claude("Edit")
        .edit("good.py")
        .edit("bad.py", failed=True)
        .edit(str(home / ".claude/plans/p.md"))
    )
    session.subagent("Help").edit("theirs.py")
    session.call("Write", file_path="pending.py")
    assert cli.show(session)["files_edited"] == [f"{session.cwd}/good.py"]


def test_tasks_follow_the_transcript_and_then_the_task_files(history, cli, home):
    session = history.claude("Track it")
    for number, subject in enumerate(["One", "Two", "Three"], 1):
        session.call("TaskCreate", subject=subject).result(toolUseResult={"task": {"id": str(number)}})
    session.call("TaskUpdate", taskId="1", status="completed").result()
    session.call("TaskUpdate", taskId="2", status="deleted").result()
    session.call("TaskUpdate", taskId="3", status="completed").result("No", failed=True)
    assert cli.show(session)["todos"] == [
        {"text": "One", "status": "done"},
        {"text": "Three", "status": "open"},
    ]

    folder = home / ".claude/tasks" / session.id
    folder.mkdir(parents=True)
    (folder / "3.json").write_text(json.dumps({"subject": "Three", "status": "in_progress"}))
    assert cli.show(session)["todos"] == [{"text": "Three", "status": "in_progress"}]


def test_a_changed_plan_or_title_file_is_noticed(history, cli, home):
    session = history.claude("Plan it")
    session.write(
        session.row("attachment", attachment={"type": "plan_mode", "planFilePath": "/elsewhere/plans/p.md"})
    )
    assert cli.show(session)["plan"] is None

    (home / ".claude/plans").mkdir()
    (home / ".claude/plans/p.md").write_bytes("## Next steps\r\n- Café\r\n".encode("utf-16"))
    assert cli.show(session)["plan_steps"] == [{"text": "Café", "status": "unverified"}]

    session.path.with_suffix("").mkdir()
    (session.path.with_suffix("") / "custom-title.json").write_text('{"customTitle": "Named"}')
    assert cli.show(session)["title"] == "Named"


def test_subagents_fold_under_their_parent_unless_asked_for(history, cli, configure):
    parent = history.claude("Delegate", "Done.")
    child = parent.subagent("Find the images", "Two found.")
    parent.prompt("An old inline subagent task", isSidechain=True)

    [listed] = cli.sessions("--all")
    assert (listed["id"], listed["subagent_ids"], listed["stopped_mid_task"]) == (
        parent.id,
        [child.id],
        False,
    )
    shown = cli.show(child)
    assert (shown["title"], shown["parent_id"], shown["resumable"]) == ("Find the images", parent.id, False)
    assert texts(shown, "user") == []

    configure("show_subagents = true")
    assert {session["id"] for session in cli.sessions()} == {parent.id, child.id}


@pytest.mark.parametrize(
    "how", [{"marked": True}, {"marked": False}, {"marked": False, "keep_session_id": True}]
)
def test_a_forks_copied_history_counts_once(history, cli, how):
    parent = history.claude("Fix the cart").edit("cart.js").reply("Fixed.")
    fork = parent.fork(**how).prompt("Try cents instead").edit("money.js").reply("Tried.")

    shown = cli.show(fork)

    assert (shown["forked_from"], shown["message_count"], shown["title"]) == (
        parent.id,
        2,
        "Try cents instead",
    )
    assert [turn["inherited"] for turn in shown["turns"]] == [True] * 3 + [False] * 3
    assert shown["files_edited"] == [f"{fork.cwd}/money.js"]
    assert (cli.show(parent)["forked_from"], cli.show(parent)["message_count"]) == (None, 2)


def test_the_project_is_the_first_cwd_and_never_the_folder_name(history, cli):
    dashed, nested = history.claude("One", cwd="/srv/a-b"), history.claude("Two", cwd="/srv/a/b")
    assert dashed.path.parent == nested.path.parent
    dashed.prompt("Later", cwd="/srv/a-b/deeper")
    assert {s["id"]: s["cwd"] for s in cli.sessions()} == {dashed.id: "/srv/a-b", nested.id: "/srv/a/b"}


def test_a_set_variable_replaces_the_default_and_a_blank_one_does_not(history, cli, home, monkeypatch):
    other = history.claude("In the other profile")
    (home / ".claude").rename(home / "profile")
    default = history.claude("In the default folder")

    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~/profile")
    assert other.id in [session["id"] for session in cli.sessions()]
    assert len(cli.sessions()) == 1
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", " ")
    assert cli.sessions()[0]["id"] == default.id
