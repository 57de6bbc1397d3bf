import json
import sys
import time
from pathlib import Path

import psutil
import pytest

from backtrail.base.processes import start_ticks
from tests.support.sandbox import copy_writable, raw_bytes, shared
from tests.support.terminal_agents import QwenSession, read, said

TOKEN = "ipc" + "7q" * 12
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def announce(home, session_id, process, started_ago=7200, **fields):
    start = f"{BOOT_ID.read_text().strip()}:{start_ticks(process.pid)}" if sys.platform == "linux" else None
    record = {"pid": process.pid, "procStart": start, "sessionId": session_id, "cwd": "/code/shop"}
    record |= {"startedAt": int((time.time() - started_ago) * 1000), "ipcToken": TOKEN} | fields
    (home / ".qwen/sessions").mkdir(parents=True, exist_ok=True)
    (home / f".qwen/sessions/{process.pid}.json").write_text(json.dumps(record))


def state_of(session):
    live = read(session)["live"]
    return live and (live["state"], live["reason"], live["certain"])


def test_a_rewind_withdraws_turns_and_their_todos(home):
    session = QwenSession(home).prompt("one").reply("two")
    kept = session.last
    listed = {"type": "todo_list", "todos": [{"content": "gone", "status": "pending"}]}
    assert read(session.prompt("wrong").call("todo_write", {}).result("", resultDisplay=listed))["todos"]

    session.last = kept
    shown = read(session.system("rewind"))

    assert (said(shown), shown["todos"], shown["ending"]) == (["one", "two"], [], "finished")
    assert said(shown, superseded=True, role="user") == ["wrong"]


def test_a_record_beside_the_chain_is_not_its_end(home):
    session = QwenSession(home).prompt("one").reply("two")
    session.last = None
    assert said(read(session.system("session_artifact_event"))) == ["one", "two"]


def test_only_what_was_typed_is_a_prompt(home):
    attached = [{"text": "see @a.md"}, {"text": "\n--- Content from referenced files ---"}, {"text": "# a"}]
    session = QwenSession(home).entry("user", *attached)
    session.prompt("a job ended", subtype="notification", provenance="system")
    session.prompt(
        "[prefix] also b", subtype="mid_turn_user_message", systemPayload={"displayText": "also b"}
    )
    session.entry("user", {"text": "<system-reminder>plan mode</system-reminder>"}, {"text": "go on"})
    session.system("slash_command", phase="invocation", rawCommand="/compress")
    session.system("slash_command", phase="result", rawCommand="/compress")
    assert said(read(session)) == ["see @a.md", "also b", "go on", "/compress"]


def test_a_chosen_title_outranks_a_later_automatic_one(home):
    session = QwenSession(home).prompt("hi").system("custom_title", customTitle="Mine", titleSource="manual")
    assert read(session.system("custom_title", customTitle="Auto", titleSource="auto"))["title"] == "Mine"


def test_a_failed_side_request_does_not_end_the_turn(home):
    assert read(QwenSession(home).prompt("a").reply("b").fail("429", "title"))["ending"] == "finished"


def test_archiving_moves_the_same_session(home):
    session = QwenSession(home).prompt("old work")
    assert not read(session)["archived"]
    (archive := session.path.parent / "archive").mkdir()
    session.path.rename(archive / session.path.name)
    shown = read(session)
    assert (shown["archived"], said(shown)) == (True, ["old work"])


def test_the_todo_file_and_the_plan_are_read(home):
    session = QwenSession(home).prompt("plan it").call("exit_plan_mode", {"plan": "# Plan\n1. Do it"})
    assert read(session)["plan"] == "# Plan\n1. Do it"
    (home / ".qwen/todos").mkdir()
    (home / f".qwen/todos/{session.id}.json").write_text(
        '{"todos": [{"content": "a", "status": "completed"}]}'
    )
    assert read(session)["todos"] == [{"text": "a", "status": "done"}]


def test_the_runtime_folder_can_be_set_in_settings_with_comments(home):
    session = QwenSession(home, home / "run//time").prompt("found")
    (home / ".qwen").mkdir()
    (home / ".qwen/settings.json").write_text(
        '{ // mine\n"advanced": {/**/"runtimeOutputDir": "~/run//time",}}'
    )
    assert said(read(session)) == ["found"]


def test_live_state_follows_the_transcript(home, history, state):
    session, process = QwenSession(home).prompt("clean up"), history.process()
    announce(home, session.id, process)
    assert state_of(session) == ("working", None, True)
    assert state_of(session.call("ask_user_question", {})) == ("waiting", "question", True)
    session.result("yes").call("run_shell_command", {"command": "rm -r dist"})
    assert state_of(session) == ("waiting", "permission prompt", False)
    assert read(session)["live"]["detail"] == "rm -r dist"
    assert state_of(session.escape()) == ("idle", None, True)
    assert state_of(session.prompt("again").fail("429")) == ("idle", "usage limit", True)
    assert state_of(session.prompt("again").reply("Done.")) == ("idle", None, True)
    assert TOKEN.encode() not in raw_bytes(state)

    process.kill()
    assert process.wait()
    assert state_of(session) is None


def test_a_command_that_has_started_is_work_not_a_prompt(home, history):
    session = QwenSession(home).prompt("build").call("run_shell_command", {"command": "make"})
    history.process()
    announce(home, session.id, psutil.Process())
    assert state_of(session) == ("working", None, True)


def test_a_call_from_before_a_resume_is_not_pending(home, history):
    session = QwenSession(home).prompt("build").call("run_shell_command", {"command": "make"})
    announce(home, session.id, history.process(), started_ago=0)
    assert state_of(session) == ("idle", None, True)


@pytest.mark.parametrize("start", ["{boot}:1", "another-boot:{ticks}", None])
def test_a_reused_pid_is_not_live(start, home, history):
    session, process = QwenSession(home).prompt("hi"), history.process()
    start = start and start.format(boot=BOOT_ID.read_text().strip(), ticks=start_ticks(process.pid))
    announce(home, session.id, process, procStart=start)
    assert state_of(session) is None


def test_the_real_clients_permission_prompt_is_waiting(home, history):
    copy_writable(shared("samples/qwen/home"), home)
    left = json.loads((home / ".qwen/sessions/533.json").read_text())
    announce(home, left["sessionId"], history.process(), startedAt=left["startedAt"])
    assert state_of(left["sessionId"]) == ("waiting", "permission prompt", False)
