"""What Gemini CLI, OpenCode, Copilot CLI, Pi and Qwen Code must all get right."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail.core.workspace import Workspace
from backtrail.sources.readers import jsonl
from tests.support.sandbox import snapshot
from tests.support.terminal_agents import (
    AGENTS,
    CWD,
    LINE_BASED,
    CopilotSession,
    GeminiSession,
    OpenCodeSession,
    PiSession,
    QwenSession,
    read,
    said,
    with_one_value_replaced,
)

every_agent = pytest.mark.parametrize("agent", AGENTS)
line_based = pytest.mark.parametrize("agent", LINE_BASED)


def source_of(agent, workspace):
    return workspace.sources.owner(agent.source, None)


@every_agent
def test_a_session_gives_its_messages_commands_and_edits(agent, home, cli):
    session = agent(home).prompt("fix the cart").shell("pytest", "1 failed", 1).edit("cart.py")
    session.edit("README.md", ok=False).shell("pytest", "1 passed").reply("Fixed.")
    before = snapshot(home)

    shown = cli.show(session, "--tools")

    assert [(t["role"], t["kind"], t["text"], t["status"], t["output"]) for t in shown["turns"]] == [
        ("user", None, "fix the cart", None, None),
        ("tool", "shell", "pytest", "failed", "1 failed"),
        ("tool", "edit", "cart.py", "ok", None),
        ("tool", "edit", "README.md", "failed", "no match"),
        ("tool", "shell", "pytest", "ok", "1 passed"),
        ("assistant", None, "Fixed.", None, None),
    ]
    assert (shown["source"], shown["cwd"], shown["ending"]) == (agent.source, CWD, "finished")
    assert (shown["title"].lower(), shown["native_title"]) == ("fix the cart", None)
    assert shown["files_edited"] == [f"{CWD}/cart.py"]
    assert shown["metadata"]["model"] == "m1"
    assert snapshot(home) == before


@every_agent
def test_the_ending_follows_the_last_turn(agent, home):
    session = agent(home).prompt("deploy")
    assert read(session)["ending"] == "unanswered"
    assert read(session.call(agent.shell_tool, {"command": "make"}))["ending"] == "open"
    assert read(session.escape())["ending"] == "interrupted"
    assert read(session.prompt("again").fail("500 the server broke"))["ending"] == "error"
    limited = read(session.prompt("and again").fail("You exceeded your current quota"))
    assert (limited["ending"], said(limited)[-1]) == ("limit", "You exceeded your current quota")
    assert read(session.prompt("now").reply("Deployed."))["ending"] == "finished"


@every_agent
def test_a_call_left_by_a_kill_does_not_outlast_the_next_answer(agent, home):
    session = agent(home).prompt("build").call(agent.shell_tool, {"command": "make"})
    assert not read(session.prompt("never mind").reply("Fine."))["stopped_mid_task"]


@every_agent
def test_awkward_text_survives(agent, home):
    session = agent(home).prompt("half \ud83d pair, 抹茶\u2028and more").reply("ok")
    assert said(read(session))[0].split() == ["half", "\ufffd", "pair,", "抹茶", "and", "more"]


@line_based
def test_a_broken_unknown_or_half_written_line_costs_only_itself(agent, home):
    session = agent(home).prompt("first").append("{not json\n").write({"type": "hologram"}).reply("second")
    whole = session.prompt("third").path.read_bytes()
    session.path.write_bytes(whole[:-15])

    shown = read(session)
    assert said(shown) == ["first", "second"]
    assert "1 broken" in shown["warnings"][0]
    assert "1 of unknown type 'hologram'" in shown["warnings"][0]
    assert said(read(session.append(whole[-15:]))) == ["first", "second", "third"]


@line_based
@pytest.mark.parametrize("odd", [None, True, 7, "text", [[]], {"text": {}}])
def test_a_field_of_any_type_never_costs_the_session(agent, odd, home):
    session = agent(home).prompt("first").shell("ls").edit("a.py").fail("boom").reply("last")
    records = [json.loads(line) for line in session.path.read_text().splitlines()]
    for record in records[1:]:
        for changed in with_one_value_replaced(record, odd):
            session.write(changed)
    session.prompt("still here")

    shown = read(session)
    assert said(shown)[-1] == "still here"
    assert not [warning for warning in shown["warnings"] if "cannot read" in warning]


@line_based
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_saved_by_a_windows_editor_reads_the_same(agent, encoding, home):
    session = agent(home).prompt("café").reply("crème")
    session.path.write_bytes(session.path.read_text().replace("\n", "\r\n").encode(encoding))
    shown = read(session)
    assert (said(shown), shown["cwd"], shown["warnings"]) == (["café", "crème"], CWD, [])


@pytest.mark.parametrize("agent", [PiSession, QwenSession])
def test_going_back_to_before_the_first_prompt_keeps_the_folder_and_the_error(agent, home):
    session = agent(home).prompt("first try").fail("overloaded")
    session.last = None

    shown = read(session.prompt("second try"))

    assert (shown["cwd"], said(shown)) == (CWD, ["second try"])
    assert said(shown, superseded=True) == ["first try", "overloaded"]


STEPS = st.lists(st.sampled_from(["prompt", "reply", "shell", "edit", "fail", "back", "back"]), max_size=12)


@pytest.mark.parametrize("agent", [CopilotSession, PiSession, QwenSession])
@settings(max_examples=15)
@given(steps=STEPS, data=st.data())
def test_reading_in_pieces_equals_reading_the_whole(agent, monkeypatch, steps, data):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        session, places = agent(scratch / "home").prompt("start"), [None]
        for number, step in enumerate(steps):
            places.append(session.last)
            if step == "back":
                session.last = data.draw(st.sampled_from(places))
            else:
                getattr(session, step)(f"{step} {number}")
        content = session.path.read_bytes()
        cuts = sorted(data.draw(st.lists(st.integers(1, len(content)), max_size=4)))

        def env(state):
            return {**os.environ, "HOME": str(scratch / "home"), "BACKTRAIL_HOME": str(scratch / state)}

        whole = read(session, env("whole"))
        monkeypatch.setattr(jsonl, "PART_BYTES", data.draw(st.sampled_from([300, 1 << 20])))
        session.path.write_bytes(b"")
        for start, end in zip([0, *cuts], [*cuts, len(content)], strict=True):
            session.append(content[start:end])
            with Workspace(env("pieces")) as workspace:
                workspace.refresh()

        assert read(session, env("pieces")) == whole
        monkeypatch.setattr(jsonl, "PART_BYTES", 16 << 20)


@pytest.mark.parametrize(
    ("agent", "variable", "below"),
    [
        (GeminiSession, "GEMINI_CLI_HOME", ".gemini"),
        (OpenCodeSession, "XDG_DATA_HOME", "opencode"),
        (CopilotSession, "COPILOT_HOME", ""),
        (PiSession, "PI_CODING_AGENT_DIR", ""),
        (QwenSession, "QWEN_HOME", ""),
        (QwenSession, "QWEN_RUNTIME_DIR", ""),
    ],
)
def test_a_variable_replaces_the_default_folder_unless_blank(agent, variable, below, home, cli, monkeypatch):
    usual, moved = agent(home).prompt("usual"), agent(home, home / "other" / below).prompt("moved")
    monkeypatch.setenv(variable, str(home / "other"))
    assert [session["id"] for session in cli.sessions()] == [moved.id]
    monkeypatch.setenv(variable, " ")
    assert read(usual)["resumable"]


@pytest.mark.parametrize(
    ("agent", "resume", "profile", "start"),
    [
        (GeminiSession, "gemini --resume {id}", "GEMINI_CLI_HOME={work}", ["--prompt-interactive=-x"]),
        (OpenCodeSession, "opencode --session {id}", "OPENCODE_DB={path}", ["--prompt=-x"]),
        (CopilotSession, "copilot --resume={id}", "COPILOT_HOME={work}/.gemini", ["--interactive=-x"]),
        (PiSession, "pi --session {id}", "PI_CODING_AGENT_DIR={work}/.gemini", ["--", "-x"]),
        (QwenSession, "qwen --resume {id}", "QWEN_HOME={work}/.gemini", ["--prompt-interactive=-x"]),
    ],
)
def test_commands_to_resume_and_to_start(agent, resume, profile, start, home, configure):
    work = home / "work"
    usual, second = agent(home).prompt("one"), agent(home, work / ".gemini").prompt("two")
    configure(f'[[roots]]\npath = "{work}/.gemini"\nsource = "{agent.source}"\n')

    assert read(usual)["resume_command"] == f"cd {CWD} && {resume.format(id=usual.id)}"
    variable = profile.format(work=work, path=second.path)
    assert read(second)["resume_command"] == f"cd {CWD} && env {variable} {resume.format(id=second.id)}"
    with Workspace() as workspace:
        assert source_of(agent, workspace).start_argv("-x") == [resume.split()[0], *start]


@every_agent
def test_another_home_on_this_machine_is_resumed_with_its_own_folder(agent, home, configure):
    session = agent(home / "second").prompt("hello")
    configure(f'[[roots]]\npath = "{home}/second"\n')
    assert f"={home}/second" in read(session)["resume_command"]


@every_agent
def test_a_deleted_session_is_kept_but_cannot_be_resumed(agent, home):
    session = agent(home).prompt("remember me")
    read(session)
    shutil.rmtree(session.path.parent)
    shown = read(session)
    assert (said(shown), shown["resumable"]) == (["remember me"], False)


@pytest.mark.parametrize(
    ("agent", "field", "named"),
    [
        (GeminiSession, "args", "`args`"),
        (CopilotSession, "toolName", "`data.toolName`"),
        (PiSession, "cwd", "`cwd`"),
        (QwenSession, "parts", "`message.parts`"),
    ],
)
def test_doctor_names_the_field_that_moved(agent, field, named, home, workspace):
    source = source_of(agent, workspace)
    assert list(source.checks()) == []
    session = agent(home).prompt("hi").shell("ls").reply("hello")
    assert {check.status for check in source.checks()} == {"ok"}

    session.path.write_text(session.path.read_text().replace(f'"{field}"', '"renamed"'))

    failed = next(check for check in source.checks() if check.status == "fail")
    assert named in failed.detail
    assert str(session.path) in failed.detail
    assert failed.fix


def test_no_reader_is_imported_for_an_agent_that_is_not_installed():
    script = (
        "import sys; from backtrail.core.workspace import Workspace\n"
        "for source in Workspace().sources.present(): list(source.scan(print)), list(source.live() or ())\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert [name for name in loaded.split() if name.startswith("backtrail.sources.agents.")] == []
