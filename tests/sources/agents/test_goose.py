import json

from tests.support.editors import todo_states, write_lines
from tests.support.recorded_agents import GooseSession, text_block
from tests.support.terminal_agents import read, said, work


def test_the_same_id_in_another_home_is_another_session(home, configure, tmp_path):
    own = GooseSession(home).prompt("here").reply("One.")
    GooseSession(tmp_path / "mounted", session_id=own.id).prompt("there").reply("Two.")
    configure(f'[[roots]]\npath = "{tmp_path}/mounted"\nhost = "laptop"\n')

    other = read(f"{own.id}@laptop")

    assert (said(read(own)), said(other)) == (["here", "One."], ["there", "Two."])
    assert "@laptop" not in other["resume_command"]
    assert f"--session-id {own.id}" in other["resume_command"]
    assert work(own)[1]["output"] == 10


def test_a_slash_command_and_the_client_s_answer_are_not_conversation(home):
    session = GooseSession(home).message("user", text_block("hi"), agentVisible=False)
    session.message("user", text_block("/compact"), agentVisible=False)
    shown = read(session.message("assistant", text_block("Compaction complete"), agentVisible=False))
    assert [(turn["role"], turn["text"]) for turn in shown["turns"]] == [
        ("user", "hi"),
        ("command", "/compact"),
    ]


def test_todos_subagents_and_tokens_from_before_the_ledger(home):
    session = GooseSession(home).prompt("plan").reply("Planned.").set("accumulated_output_tokens", 12)
    session.set("extension_data", json.dumps({"todo.v0": {"content": "- [x] Fold\n- [ ] Test"}}))
    child = GooseSession(home).prompt("count").set("session_type", "sub_agent")
    child.set("parent_session_id", session.id)

    shown = read(session)

    assert (todo_states(shown), shown["subagent_ids"]) == ([("Fold", "done"), ("Test", "open")], [child.id])
    assert work(session)[1]["output"] == 12


def test_the_older_files_are_read_unless_the_database_has_the_session(home):
    moved = GooseSession(home).prompt("from the database")
    view = {"name": "developer__text_editor", "arguments": {"command": "view", "path": "a.py"}}
    for name in (moved.id, "20250101_120000"):
        records = [
            {"working_dir": "/code/old", "description": "Old work"},
            {"role": "user", "created": 1735732800, "content": [text_block("from the file")]},
            {
                "role": "assistant",
                "content": [{"type": "toolRequest", "id": "1", "toolCall": {"value": view}}],
            },
        ]
        write_lines(moved.path.with_name(f"{name}.jsonl"), records)

    older = read("20250101_120000")

    assert said(read(moved)) == ["from the database"]
    assert (said(older, role="user"), said(older, kind="edit")) == (["from the file"], [])
    assert (older["cwd"], older["native_title"]) == ("/code/old", "Old work")
