import fcntl
import os
import time

import pytest

from backtrail.base.processes.files import holders_by_open_files, holders_in_table
from backtrail.core.live.signals import live_signals
from tests.support.running import end

ESCALATED = 'await tools.exec_command({cmd: "npm i", sandbox_permissions: "require_escalated"})'


@pytest.fixture
def states(workspace):
    return lambda: {s.id: (s.state, s.reason, s.certain) for s in live_signals(workspace).values()}


def test_a_thread_is_live_only_while_its_lock_is_held(history, machine, states):
    thread = history.codex("rebuild the index")
    holder = machine.codex(thread)
    assert states() == {thread.id: ("working", None, True)}
    thread.reply("Rebuilt.")
    assert states() == {thread.id: ("idle", None, True)}
    end(holder)
    assert states() == {}


def test_the_lock_is_never_taken(history, machine, states, monkeypatch):
    thread = history.codex("rebuild the index")
    machine.codex(thread)
    for name in ("flock", "lockf", "fcntl"):
        monkeypatch.setattr(fcntl, name, lambda *_: pytest.fail("locked"))
    assert thread.id in states()


def test_the_server_overrules_the_hint_and_is_only_read(history, machine, states):
    thread = history.codex("install it").script(ESCALATED)
    machine.codex(thread)
    assert states() == {thread.id: ("waiting", "permission prompt", False)}

    server = machine.codex_server({thread.id: {"type": "active", "activeFlags": []}})
    assert states() == {thread.id: ("working", None, True)}
    server.statuses[thread.id] = {"type": "active", "activeFlags": ["waitingOnApproval"]}
    assert states() == {thread.id: ("waiting", "permission prompt", True)}
    server.statuses[thread.id] = {"type": "idle"}
    assert states() == {thread.id: ("idle", None, True)}
    assert {request.get("method") for request in server.received} == {"initialize", "thread/read"}


@pytest.mark.parametrize("statuses", [None, {}], ids=["hangs", "does not know the thread"])
def test_a_useless_server_leaves_the_hint(statuses, history, machine, states):
    thread = history.codex("install it").script(ESCALATED)
    machine.codex(thread)
    machine.codex_server(statuses)
    assert states() == {thread.id: ("waiting", "permission prompt", False)}


def test_no_hint_once_answered_or_where_nobody_is_asked(history, machine, states):
    answered = history.codex("install it").script(ESCALATED).result()
    unattended = history.codex("install it").record("turn_context", approval_policy="never").script(ESCALATED)
    machine.codex(answered, unattended)
    assert set(states().values()) == {("working", None, True)}


def test_a_killed_turn_is_not_working_after_a_resume(history, machine, states):
    thread = history.codex("install it").script(ESCALATED)
    machine.codex(thread, arguments=("resume", "--no-daemon", thread.id))
    assert states() == {thread.id: ("idle", None, True)}
    thread.clock = time.time() + 5
    thread.prompt("try again")
    assert states() == {thread.id: ("working", None, True)}


def test_long_lines_quoted_markers_and_a_half_written_line_do_not_mislead(history, machine, workspace):
    thread = history.codex("first", "Done.").prompt("second")
    thread.shell("cat log", '{"type": "task_complete"} ' + "x" * 900_000)
    thread.append('{"type": "event_msg", "payload": {"type": "task_complete"')
    machine.codex(thread)
    (signal,) = live_signals(workspace).values()
    assert signal.state == "working"
    assert signal.since == pytest.approx(thread.clock - 5, abs=0.01)


def test_a_subagents_question_makes_its_parent_wait(history, machine, states):
    parent = history.codex("review it")
    child = history.codex("check the tests", thread_source="subagent", parent_thread_id=parent.id)
    child.call("request_user_input", questions=[{"question": "Which suite?"}])
    machine.codex(parent, child)
    assert states() == {parent.id: ("waiting", "input needed", True)}


def test_a_thread_appears_when_its_rollout_does(history, machine, states):
    thread_id = "01a2abb5-60db-7142-9863-d7a82ea2707d"
    machine.codex(thread_id)
    assert states() == {}
    history.codex("begin", session_id=thread_id)
    assert list(states()) == [thread_id]


def test_without_a_lock_table_open_files_tell(home, machine):
    holder = machine.codex("a-held")
    held = home / ".codex/thread-writer-locks/a-held.lock"
    left, viewed = held.with_name("a-left.lock"), held.with_name("a-viewed.lock")
    left.touch()
    machine.agent("less", locks=[viewed])
    assert holders_by_open_files([str(held), str(left), str(viewed)], ["codex"]) == {str(held): holder.pid}


def test_an_equal_inode_on_another_device_needs_the_file_open(home, machine):
    holder, other = machine.codex("a-held"), machine.agent("other")
    path = str(home / ".codex/thread-writer-locks/a-held.lock")
    line = f"FLOCK  ADVISORY  WRITE {{}} fff:ff:{os.stat(path).st_ino} 0 EOF"
    assert holders_in_table([path], "1: " + line.format(other.pid)) == {}
    assert holders_in_table([path], "1: -> " + line.format(holder.pid)) == {}
    assert holders_in_table([path], "1: " + line.format(holder.pid)) == {path: holder.pid}
