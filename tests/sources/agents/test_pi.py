import json

import pytest

from tests.support.terminal_agents import PiSession, read, said


def test_the_conversation_is_the_chain_to_the_last_entry(home):
    session = PiSession(home).prompt("plan").reply("A or B?")
    fork = session.last
    tip_of_a = session.prompt("try A").edit("a.py").reply("A is in.").last
    assert read(session)["files_edited"] == ["/code/shop/a.py"]

    session.last = fork
    shown = read(session.entry("branch_summary", summary="A was slow").prompt("try B").reply("B is in."))
    assert said(shown) == ["plan", "A or B?", "A was slow", "try B", "B is in."]
    assert said(shown, superseded=True) == ["try A", "a.py", "A is in."]
    assert shown["files_edited"] == []

    session.last = tip_of_a
    shown = read(session.prompt("A after all"))
    assert said(shown) == ["plan", "A or B?", "try A", "a.py", "A is in.", "A after all"]
    assert shown["ending"] == "unanswered"


def test_a_lost_line_does_not_cut_off_what_came_before(home):
    session = PiSession(home).prompt("one").reply("two")
    session.last = "lost"
    assert said(read(session.prompt("three"))) == ["one", "two", "three"]


def test_a_fork_names_its_source_and_inherits_the_copied_entries(home):
    parent = PiSession(home).prompt("one").reply("two").entry("session_info", name="Chosen")
    fork = PiSession(home, ago=60, parentSession=f"C:\\Users\\dev\\{parent.path.name}")
    fork.append(parent.path.read_text().partition("\n")[2]).last = parent.last

    shown = read(fork.prompt("three"))

    assert (shown["forked_from"], shown["native_title"]) == (parent.id, "Chosen")
    assert (said(shown, inherited=True), said(shown, inherited=False)) == (["one", "two"], ["three"])


def test_only_what_was_typed_is_a_prompt(home):
    session = PiSession(home).message("system", content="rules").message("hookMessage", content="hook")
    session.prompt('<skill name="pdf" location="/s/SKILL.md">\nmanual\n</skill>\n\nsplit it')
    session.prompt('<file name="/code/a.txt">\ncontents\n</file>\nexplain')
    session.message("bashExecution", command="git branch", output="main").entry("compaction", summary="s")
    shown = read(session)
    assert (said(shown), shown["warnings"]) == (["/skill:pdf split it", "explain", "!git branch"], [])
    assert said(shown, role="command") == ["!git branch"]


def test_version_one_has_no_ids_and_any_file_name(home):
    header = {"type": "session", "id": "my-job", "timestamp": "2025-01-01T00:00:00Z", "cwd": "/old"}
    messages = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hello"}]
    records = [header, *({"type": "message", "message": m | {"timestamp": 1735689700000}} for m in messages)]
    (folder := home / ".pi/agent/sessions").mkdir(parents=True)
    (folder / "named.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "other.jsonl").write_text('{"not": "a session"}\n')
    (folder / "loop").symlink_to(folder)

    shown = read("my-job")
    assert (said(shown), shown["cwd"], shown["warnings"]) == (["hi", "hello"], "/old", [])


@pytest.mark.parametrize("by_variable", [True, False])
def test_the_sessions_folder_can_be_moved(by_variable, home, monkeypatch):
    session = PiSession(home, home / "elsewhere").prompt("found")
    (home / ".pi/agent").mkdir(parents=True)
    (home / ".pi/agent/settings.json").write_text(
        json.dumps({"sessionDir": "/none" if by_variable else "~/elsewhere"})
    )
    if by_variable:
        monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", str(home / "elsewhere"))
    assert said(read(session)) == ["found"]


def test_a_first_prompt_is_never_taken_for_a_file(workspace):
    assert workspace.sources.owner("pi", None).start_argv("@ops asked") == ["pi", "--", " @ops asked"]
