from backtrail.core.live.signals import live_signals
from tests.support.editors import write, write_lines
from tests.support.history import iso
from tests.support.recorded_agents import VibeSession, text_block
from tests.support.running import end
from tests.support.terminal_agents import CWD, read, said


def message(key, role, text):
    return {"type": "message", "id": key, "createdAt": 1.7e12, "role": role, "content": [text_block(text)]}


def test_the_journal_is_replayed_over_the_snapshot_and_a_lost_chunk_costs_only_itself(home):
    chunks = [message("1", "user", "first")], [message("2", "user", "lost")], [message("3", "user", "gone")]
    session = VibeSession(home).snapshot(*chunks).change("remove_entry", id="3").prompt("latest")
    (session.store / "chunks/1.json").unlink()

    shown = read(session)

    assert said(shown) == ["first", "latest"]
    assert "chunk" in shown["warnings"][0]


def test_the_person_s_own_shell_line_is_a_command(home):
    session = VibeSession(home).prompt("hi").reply("Hello.")
    session.entry("effect", turnId=None, detail={"toolName": "shell", "input": {"command": "ls"}})
    assert said(read(session), role="command") == ["!ls"]


def test_live_state_follows_the_lock_s_process_and_its_questions(home, machine, workspace):
    session, process = VibeSession(home, ago=0).prompt("clean").run("rm -rf build"), machine.agent("server")
    lock = {"process_id": process.pid, "acquired_at": iso(session.clock)}
    write(session.store.parents[1] / f"active/{session.id}.lock.json", lock)

    def states():
        return [(signal.state, signal.reason) for signal in live_signals(workspace).values()]

    assert states() == [("working", None)]
    session.add({"type": "callback_registered", "payload": {"callback_id": "1", "kind": "approval"}})
    assert states() == [("waiting", "permission prompt")]
    session.add({"type": "callback_resolved", "payload": {"callback_id": "1"}})
    assert states() == [("working", None)]
    session.result("").reply("Removed.")
    assert states() == [("idle", None)]
    end(process)
    assert states() == []


def test_version_2_s_files_in_the_folder_that_the_settings_name(home):
    write(home / ".vibe/config.toml", '[session_logging]\nsave_dir = "~/logs"\n')
    folder = home / "logs/session_20260301_abcd1234"
    write(folder / "meta.json", {"session_id": "abcd1234-5", "environment": {"working_directory": CWD}})
    call = {"id": "1", "function": {"name": "bash", "arguments": '{"command": "rm -rf build"}'}}
    records = [
        {"role": "user", "content": "clean"},
        {"role": "user", "content": "A reminder", "injected": True},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "<user_cancellation>No.</user_cancellation>"},
    ]
    write_lines(folder / "messages.jsonl", records)

    shown = read("abcd1234-5")

    assert (said(shown), said(shown, refused=True)) == (["clean", "rm -rf build"], ["rm -rf build"])
