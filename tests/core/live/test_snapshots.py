"""Every state that the real clients were caught in, replayed with real processes and locks."""

import json

import pytest

from backtrail.base.processes import start_ticks
from tests.support.sandbox import copy_writable, shared, snapshot

# state, reason, tool
CLAUDE = {
    "background-shell": ("idle", "background shell", None),
    "busy-model": ("working", None, None),
    "busy-subagent": ("working", None, "subagent"),
    "busy-tool": ("working", None, "Bash"),
    "detached-permission-prompt": ("waiting", "permission prompt", "Bash"),
    "idle": ("idle", None, None),
    "idle-no-prompt-yet": ("idle", None, None),
    "killed": None,
    "permission-prompt": ("waiting", "permission prompt", "Bash"),
    "plan-approval": ("waiting", "plan approval", "ExitPlanMode"),
    "question": ("waiting", "input needed", "AskUserQuestion"),
}
CODEX = {
    "after-quit": ("idle", "asked a question", None),
    "busy-model": ("working", None, None),
    "busy-tool": ("working", None, "exec_command"),
    "busy-tool-no-daemon": ("working", None, "exec_command"),
    "idle": ("idle", None, None),
    "killed": None,
    "permission-prompt": ("waiting", "permission prompt", "exec_command"),
    "permission-prompt-terminal-gone": ("waiting", "permission prompt", "exec_command"),
    "plan-approval": ("waiting", "plan approval", None),
    "question": ("waiting", "input needed", "request_user_input"),
    "question-async": ("idle", "asked a question", None),
}


def restore(source, name, home):
    folder = shared(f"samples/{source}/live/{name}")
    copy_writable(folder / "home", home)
    return json.loads((folder / "observed.json").read_text())


def check(cli, home, observed, expected):
    before = snapshot(home)
    sessions = cli.json("status")["sessions"]
    assert snapshot(home) == before
    found = [
        (s["id"], s["cwd"], s["live"]["state"], s["live"]["reason"], s["live"]["tool"]) for s in sessions
    ]
    assert found == ([(observed["id"], observed["cwd"], *expected)] if expected else [])
    if not expected:
        assert cli.show(observed["id"])["stopped_mid_task"]
    return sessions[0]["live"] if sessions else None


def test_no_snapshot_is_left_out():
    taken = {(path.parts[-3], path.name) for path in shared("samples").glob("*/live/*")}
    assert taken == {("claude-code", name) for name in CLAUDE} | {("codex", name) for name in CODEX}


@pytest.mark.parametrize("name", CLAUDE)
def test_claude_code(name, home, machine, cli):
    observed = restore("claude-code", name, home)
    process = machine.agent("claude")
    (path,) = (home / ".claude/sessions").glob("*.json")
    record = json.loads(path.read_text()) | {"pid": process.pid, "procStart": start_ticks(process.pid)}
    path.write_text(json.dumps(record))
    observed["id"] = record["sessionId"]
    if name == "killed":
        process.kill()
        process.wait()

    if live := check(cli, home, observed, CLAUDE[name]):
        assert (live["pid"], live["certain"], live["detached"]) == (process.pid, True, "detached" in name)


@pytest.mark.parametrize("with_server", [True, False])
@pytest.mark.parametrize("name", CODEX)
def test_codex(name, with_server, home, machine, cli):
    observed = restore("codex", name, home)
    for process in observed["processes"]:
        held = [thread for thread, pid in observed["lock_holder_pids"].items() if pid == process["pid"]]
        if process["argv"][0] != "node":
            # A terminal is known by its folder, which does not exist here.
            folder = () if "app-server" in process["argv"] else ("-C", observed["cwd"])
            machine.codex(*held, arguments=(*process["argv"][1:], *folder))
    if with_server and observed["daemon_thread_status"]:
        machine.codex_server({observed["id"]: observed["daemon_thread_status"]})

    if live := check(cli, home, observed, CODEX[name]):
        is_guess = name == "plan-approval" or (name.startswith("permission") and not with_server)
        assert live["certain"] != is_guess
        assert live["detached"] == (name in ("after-quit", "permission-prompt-terminal-gone"))
