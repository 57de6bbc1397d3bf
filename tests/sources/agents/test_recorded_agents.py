"""What Cline, its extensions, Continue, Crush, Droid, Goose, Kimi, OpenHands, Vibe and Zed all get right."""

import json
import os
import re
import time

import pytest

from backtrail.core.workspace import Workspace
from backtrail.features.memory.install.agents import install
from backtrail.sources.base import Root
from tests.support.editors import sql, write_lines
from tests.support.recorded_agents import (
    AGENTS,
    DAMAGED,
    ClineSession,
    ContinueSession,
    CrushSession,
    DroidSession,
    GooseSession,
    KimiSession,
    OpenHandsSession,
    RooTask,
    VibeSession,
    ZedThread,
    lines,
)
from tests.support.sandbox import snapshot
from tests.support.terminal_agents import CWD, read, said, with_one_value_replaced, work

every_agent = pytest.mark.parametrize("agent", AGENTS)
IN_ONE_FILE = [ClineSession, ContinueSession, DroidSession, KimiSession, VibeSession, RooTask]


def source_of(agent, workspace):
    return workspace.sources.owner(agent.source, None)


@every_agent
def test_a_session_gives_its_messages_commands_edits_and_tokens(agent, home):
    session = agent(home).prompt("fix the cart").shell("pytest", "1 failed", 1)
    session.edit("cart.py", "total = 1", "total = 2").edit("README.md", "a", "b", ok=False).reply("Fixed.")
    before = snapshot(home)

    shown = read(session)

    assert [(turn["role"], turn["kind"], turn["status"]) for turn in shown["turns"]] == [
        ("user", None, None),
        ("tool", "shell", "failed"),
        ("tool", "edit", "ok"),
        ("tool", "edit", "failed"),
        ("assistant", None, None),
    ]
    assert said(shown, kind=None) == ["fix the cart", "Fixed."]
    assert (shown["turns"][1]["text"], shown["turns"][1]["output"]) == ("pytest", "1 failed")
    assert (shown["source"], shown["cwd"], shown["ending"]) == (agent.source, CWD, "finished")
    assert (shown["native_title"], shown["warnings"]) == (None, [])
    assert shown["files_edited"] == [f"{CWD}/cart.py"]
    edits, tokens = work(session)
    assert edits == [(f"{CWD}/cart.py", ["-total = 1", "+total = 2"])]
    assert tokens == (agent.usage or dict.fromkeys(tokens, 0))
    assert snapshot(home) == before


@every_agent
def test_a_growing_session_counts_nothing_twice_and_its_ending_follows(agent, home):
    session = agent(home).prompt("go on")
    assert read(session)["ending"] == "unanswered"
    assert read(session.run("make"))["stopped_mid_task"]
    assert read(session.result("built").reply("Built."))["ending"] == "finished"

    shown = read(session.prompt("go on").reply("Built again."))

    assert said(shown) == ["go on", "make", "Built.", "go on", "Built again."]
    assert said(shown, superseded=True) == []
    assert work(session)[1]["output"] == (10 if agent.usage else 0)


@every_agent
def test_a_refused_command_is_marked_and_a_failed_one_is_not(agent, home):
    session = agent(home).prompt("clean up").shell("make", "no rule", 2).run("rm -rf build").refuse()
    assert said(read(session.reply("Left it.")), refused=True) == ["rm -rf build"]


@pytest.mark.parametrize("agent", [agent for agent in AGENTS if agent is not ZedThread])
def test_a_damaged_record_costs_only_itself(agent, home):
    session = agent(home).prompt("first").reply("second").prompt(DAMAGED).prompt("third").reply("fourth")
    shown = read(session)
    assert said(shown) == ["first", "second", "third", "fourth"]
    assert "broken" in shown["warnings"][0]


@pytest.mark.parametrize("agent", IN_ONE_FILE)
def test_a_half_written_file_gives_its_whole_records_and_the_rest_later(agent, home):
    session = agent(home).prompt("first").reply("second").prompt("third")
    whole = session.path.read_bytes()
    session.path.write_bytes(whole[: whole.index(b"third")])

    shown = read(session)
    assert (said(shown), shown["cwd"]) == (["first", "second"], CWD)
    session.path.write_bytes(whole)
    assert said(read(session)) == ["first", "second", "third"]


@pytest.mark.parametrize("agent", [ClineSession, ContinueSession, RooTask])
@pytest.mark.parametrize("kept_bytes", [0, 150])
def test_a_document_caught_in_mid_rewrite_takes_nothing_away(agent, kept_bytes, home):
    session = agent(home).prompt("first").reply("second").prompt("third")
    read(session)
    session.path.write_bytes(session.path.read_bytes()[:kept_bytes])

    shown = read(session)

    assert said(shown) == ["first", "second", "third"]
    assert "damaged or half written" in shown["warnings"][0]


@pytest.mark.parametrize("agent", [CrushSession, GooseSession, ZedThread])
def test_a_ruined_database_is_named_and_its_sessions_are_kept(agent, home):
    session = agent(home).prompt("first")
    read(session)
    session.path.write_bytes(b"not a database" * 100)

    shown = read(session)

    assert said(shown) == ["first"]
    assert str(session.path) in shown["warnings"][0]


@every_agent
def test_a_field_of_any_type_never_costs_the_session(agent, home):
    session = agent(home).prompt("first").shell("ls").edit("a.py", "a", "b").run("rm").refuse().reply("last")
    odd_values = [None, 7, "text", [[]], {"text": {}}]
    if agent is OpenHandsSession:  # each record is a file
        odd_values = odd_values[-2:]
    altered = [
        changed
        for record in session.records
        for odd in odd_values
        for changed in with_one_value_replaced(record, odd)
    ]

    shown = read(session.add(*altered).prompt("still here"))

    assert said(shown)[-1] == "still here"
    assert not [warning for warning in shown["warnings"] if "cannot read" in warning]


@pytest.mark.parametrize("agent", IN_ONE_FILE)
def test_a_file_saved_by_a_windows_editor_reads_the_same(agent, home):
    session = agent(home).prompt("half \ud83d pair, café\u2028抹茶").reply("crème")
    session.path.write_bytes(session.path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    shown = read(session)
    assert [text.split() for text in said(shown)] == [["half", "\ufffd", "pair,", "café", "抹茶"], ["crème"]]
    assert shown["warnings"] == []


@pytest.mark.parametrize(
    ("agent", "field", "named"),
    [
        (ClineSession, "metrics", "`metrics.inputTokens`"),
        (ContinueSession, "content", "`message.content`"),
        (CrushSession, "tool_result", "`tool_result`"),
        (DroidSession, "timestamp", "`timestamp`"),
        (KimiSession, "origin", "`origin.kind`"),
        (OpenHandsSession, "action", "`action`"),
        (VibeSession, "toolName", "`detail.toolName`"),
        (RooTask, "text", "`text`"),
    ],
)
def test_doctor_names_the_field_that_moved(agent, field, named, home, workspace):
    assert list(source_of(agent, workspace).checks()) == []
    session = agent(home).prompt("hi").shell("ls").reply("hello")
    assert {check.status for check in source_of(agent, workspace).checks()} == {"ok"}

    newer = agent(home / "newer")
    newer.records = [
        json.loads(line) for line in lines(session.records).replace(f'"{field}"', '"x"').splitlines()
    ]
    newer.save()
    moved = type(source_of(agent, workspace))(Root(home=home / "newer"))

    assert {named in check.detail for check in moved.checks() if check.status == "fail"} == {True}


@pytest.mark.parametrize(
    ("agent", "change", "named"),
    [
        (GooseSession, "ALTER TABLE messages RENAME content_json TO body", "`messages.content_json`"),
        (ZedThread, "ALTER TABLE threads RENAME data TO body", "`threads.data`"),
        (CrushSession, "ALTER TABLE messages RENAME TO events", "`messages`"),
    ],
)
def test_a_moved_table_or_column_is_a_warning_and_fails_doctor(agent, change, named, home, workspace):
    session = agent(home).prompt("hi").reply("hello")
    read(session)
    assert {check.status for check in source_of(agent, workspace).checks()} == {"ok"}
    sql(session.path, change)

    assert named in read(session)["warnings"][0]
    assert [(c.status, named in c.detail) for c in source_of(agent, workspace).checks()] == [("fail", True)]


@pytest.mark.parametrize(
    ("agent", "variable", "below", "resume"),
    [
        (ClineSession, "CLINE_DIR", "", "cline --id {id}"),
        (ContinueSession, "CONTINUE_GLOBAL_DIR", "", "cn --resume"),
        (DroidSession, "FACTORY_HOME_OVERRIDE", ".factory", "droid --resume {id}"),
        (GooseSession, "GOOSE_PATH_ROOT", "data", "goose session --resume --session-id {id}"),
        (KimiSession, "KIMI_CODE_HOME", "", "kimi --session {id}"),
        (OpenHandsSession, "OPENHANDS_PERSISTENCE_DIR", "", "openhands --resume {id}"),
        (VibeSession, "VIBE_HOME", "", "vibe --resume {id}"),
    ],
)
def test_a_variable_moves_the_folder_and_a_root_puts_it_in_the_resume_command(
    agent, variable, below, resume, home, configure, monkeypatch, tmp_path
):
    other = home / "other"
    session = agent(home, other / below).prompt("moved")
    command = resume.format(id=session.id)
    monkeypatch.setenv(variable, str(other))
    assert read(session)["resume_command"] == f"cd {CWD} && {command}"

    monkeypatch.setenv(variable, " ")
    configure(f'[[roots]]\npath = "{other / below}"\nsource = "{agent.source}"\n')
    with Workspace() as workspace:
        (ref,) = (ref for source in workspace.sources.present() for ref in source.scan(print))
    assert read(ref.id)["resume_command"] == f"cd {CWD} && env {variable}={other} {command}"


@pytest.mark.parametrize(
    ("agent", "platform", "place"),
    [
        (CrushSession, "darwin", ".local/share/crush"),
        (CrushSession, "win32", "AppData/Local/crush"),
        (GooseSession, "darwin", ".local/share/goose"),
        (GooseSession, "win32", "AppData/Roaming/Block/goose/data"),
        (ZedThread, "darwin", "Library/Application Support/Zed"),
        (ZedThread, "win32", "AppData/Local/Zed"),
        (ZedThread, "linux", ".var/app/dev.zed.Zed/data/zed"),
        (RooTask, "darwin", "Library/Application Support/Cursor/User/globalStorage/kilocode.kilo-code"),
        (RooTask, "win32", "AppData/Roaming/Code/User/globalStorage/saoudrizwan.claude-dev"),
        (RooTask, "linux", ".vscode-server/data/User/globalStorage/rooveterinaryinc.roo-cline"),
        (RooTask, "linux", ".cline/data"),
    ],
)
def test_each_system_s_folder_is_found_there_and_in_a_home_copied_from_it(
    agent, platform, place, home, workspace
):
    session = agent(home, home / place).prompt("hello")
    native = workspace.sources.source_class(agent.source)(Root(home=home, platform=platform))

    assert [ref.id for ref in native.scan(print)] == [session.id]
    assert said(read(session)) == ["hello"]


@pytest.mark.parametrize(
    ("agent", "file", "entry"),
    [
        (ClineSession, ".cline/data/settings/cline_mcp_settings.json", r'"mcpServers": \{\s*"backtrail"'),
        (ContinueSession, ".continue/mcpServers/backtrail.json", r'"mcpServers": \{\s*"backtrail"'),
        (CrushSession, ".config/crush/crush.json", r'"mcp": \{\s*"backtrail".*"type": "stdio"'),
        (DroidSession, ".factory/mcp.json", r'"mcpServers": \{\s*"backtrail"'),
        (GooseSession, ".config/goose/config.yaml", r"extensions:\s+backtrail:.*cmd: "),
        (KimiSession, ".kimi-code/mcp.json", r'"mcpServers": \{\s*"backtrail"'),
        (OpenHandsSession, ".openhands/mcp.json", r'"mcpServers": \{\s*"backtrail"'),
        (VibeSession, ".vibe/config.toml", r'\[\[mcp_servers\]\].*name = "backtrail"'),
        (ZedThread, ".config/zed/settings.json", r'"context_servers": \{\s*"backtrail"'),
        (RooTask, f"{RooTask.usual}/settings/mcp_settings.json", r'"mcpServers": \{\s*"backtrail"'),
    ],
)
def test_install_finds_the_agent_and_writes_where_it_reads(agent, file, entry, home):
    agent(home).prompt("hello")
    with Workspace() as workspace:
        install(workspace, None)
    assert re.search(entry, (home / file).read_text(), re.DOTALL)


def test_droid_s_esc_on_a_running_command_is_no_refusal(home):
    session = DroidSession(home).prompt("build").run("make").result("Tool execution cancelled by user", False)
    read(session)
    shown = read(session.outcome("cancelled"))
    assert (said(shown, status="failed"), said(shown, refused=True)) == (["make"], [])
    assert shown["ending"] == "interrupted"


@pytest.mark.parametrize(
    ("agent", "ask", "answer"),
    [
        (
            KimiSession,
            lambda it: it.record("interaction.request", kind="approval"),
            lambda it: it.record("interaction.resolved"),
        ),
        (
            OpenHandsSession,
            lambda it: it.describe(execution_status="waiting_for_confirmation"),
            lambda it: it.describe(execution_status="running"),
        ),
    ],
)
def test_an_agent_that_records_its_permission_prompt_says_that_it_waits(agent, ask, answer, home, workspace):
    session, source = agent(home).prompt("clean"), source_of(agent, workspace)
    assert source.waits_for(str(ask(session).path)) == "permission prompt"
    assert source.waits_for(str(answer(session).path)) is None


@pytest.mark.parametrize(
    ("agent", "place"),
    [
        (ClineSession, "data/sessions/v2/log.jsonl"),
        (ContinueSession, "sessions/v2/log.jsonl"),
        (KimiSession, "sessions/wd_shop_1/next/events.jsonl"),
        (OpenHandsSession, "conversations/next/events.jsonl"),
        (VibeSession, "logs/session/v4/next.jsonl"),
        (GooseSession, "sessions/next.db"),
    ],
)
def test_newer_conversation_in_an_unknown_layout_is_a_warning(agent, place, home):
    session = agent(home).prompt("old").reply("Old.")
    if agent is ContinueSession:
        os.utime(session.path, (session.clock, session.clock))
    assert read(session)["warnings"] == []
    newer, records = (
        session.folder / place,
        [{"role": role, "ts": time.time()} for role in ("user", "assistant")],
    )
    if newer.suffix == ".db":
        sql(newer, "CREATE TABLE turns AS SELECT value FROM json_each(?)", json.dumps(records))
    else:
        write_lines(newer, records)

    assert f"{newer} holds newer conversation" in " ".join(read(session)["warnings"])
