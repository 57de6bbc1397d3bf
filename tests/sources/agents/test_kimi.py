from hashlib import md5

from tests.support.editors import write, write_lines
from tests.support.recorded_agents import KimiSession, text_block
from tests.support.terminal_agents import CWD, read, said, work


def test_words_typed_with_a_refusal_are_a_prompt(home):
    session = KimiSession(home).prompt("clean").run("rm -rf build")
    shown = read(session.result(f"{session.refusal} Reason: keep the folder", False))
    assert said(shown, role="user") == ["clean", "keep the folder"]


def test_an_undo_withdraws_its_turns_and_a_shell_line_is_a_command(home):
    session = KimiSession(home).prompt("one").reply("1").prompt("a mistake").reply("2")
    line = {"content": [text_block("<bash-input>\nls\n</bash-input>")], "origin": {"kind": "shell_command"}}
    shown = read(session.record("context.undo", count=1).record("context.append_message", message=line))
    assert (said(shown), said(shown, superseded=True)) == (["one", "1", "!ls"], ["a mistake", "2"])


def test_a_fork_s_copies_are_inherited_and_their_tokens_count_once(home):
    parent = KimiSession(home).prompt("one").reply("1")
    fork = KimiSession(home, ago=60).describe(forkedFrom=parent.id).add(*parent.records).prompt("two")
    shown = read(fork)
    assert (shown["forked_from"], said(shown, inherited=False)) == (parent.id, ["two"])
    assert work(fork)[1]["output"] == 5


def test_a_session_of_the_python_client_keeps_its_id_and_turns_when_it_is_migrated(home):
    messages = [
        ("TurnBegin", {"user_input": "list"}),
        ("ToolCall", {"id": "1", "function": {"name": "Shell", "arguments": '{"comm'}}),
        ("ToolCallPart", {"arguments_part": 'and": "ls"}'}),
        ("ToolResult", {"tool_call_id": "1", "return_value": {"output": "a.py"}}),
        ("ContentPart", {"text": "One "}),
        ("ContentPart", {"text": "file."}),
    ]
    records = [{"timestamp": 1.7e9, "message": {"type": kind, "payload": data}} for kind, data in messages]
    write(home / ".kimi/kimi.json", {"work_dirs": [{"path": CWD}]})
    write_lines(home / f".kimi/sessions/{md5(CWD.encode()).hexdigest()}/abcd1234/wire.jsonl", records)
    before = read("abcd1234")
    assert (said(before), before["cwd"]) == (["list", "ls", "One file."], CWD)

    migrated = KimiSession(home, session_id="ses_abcd1234")
    migrated.record("context.append_message", message={"role": "user", "content": "list"}).prompt("more")

    after = read("abcd1234")
    assert (after["turns"][:3], said(after)[3:]) == (before["turns"], ["more"])
    assert after["resume_command"].endswith("kimi --session ses_abcd1234")
