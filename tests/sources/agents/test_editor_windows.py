"""What Cursor and VS Code share: their folders, workspace URIs, opening a window, and live flags."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from msgspec import convert

from backtrail.model import Session
from backtrail.sources.agents.cursor import Cursor
from backtrail.sources.agents.vscode import VsCode
from backtrail.sources.base import Root
from backtrail.sources.readers.editors.flags import FlagJudge
from tests.support.editors import (
    CursorApp,
    invocation,
    milliseconds,
    request,
    running_editor,
    source_of,
    stored,
    tool_bubble,
    user_bubble,
    vscode_chat,
    window,
    write,
)
from tests.support.history import DAY, HOUR

HEX_HOST = json.dumps({"hostName": "Build-Box", "user": "ana"}).encode().hex()
HEX_CONTAINER = json.dumps({"hostPath": "/home/ana/shop", "localDocker": False}).encode().hex()


@pytest.fixture
def user(home):
    return home / ".config/Code/User"


def opening(workspace, session_id):
    session = convert(stored(workspace, session_id), Session)
    return source_of(workspace, session.source).open_target(session)


@pytest.mark.parametrize(
    ("platform", "env", "base"),
    [
        ("darwin", {"XDG_CONFIG_HOME": "/xdg"}, "/h/Library/Application Support"),
        ("linux", {"XDG_CONFIG_HOME": " "}, "/h/.config"),
        ("linux", {"XDG_CONFIG_HOME": "/xdg"}, "/xdg"),
        ("win32", {"APPDATA": "/roaming"}, "/roaming"),
        ("win32", {}, "/h/AppData/Roaming"),
    ],
)
def test_default_folders(platform, env, base):
    root = Root(home=Path("/h"), env=env, platform=platform)
    assert Cursor(root).folders() == [Path(base, "Cursor/User"), Path("/h/.cursor/projects")]
    assert VsCode(root).folders() == [Path(base, "Code/User")]


def test_no_reader_is_imported_when_the_editors_are_not_installed():
    script = """
import sys
from backtrail.core.live.signals import live_signals
from backtrail.core.workspace import Workspace
with Workspace() as workspace:
    workspace.refresh(), live_signals(workspace)
print(*sys.modules)"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert [name for name in loaded.split() if name.startswith("backtrail.sources.agents.")] == []


@pytest.mark.parametrize(
    ("uri", "cwd", "host"),
    [
        ("file:///home/ana/my%20caf%C3%A9+%2520", "/home/ana/my café+%20", None),
        ("file:///c%3A/src/shop", "C:\\src\\shop", None),
        ("file://server/share/shop", "\\\\server\\share\\shop", None),
        ("file://wsl.localhost/Ubuntu/home/ana/shop", "/home/ana/shop", "wsl:ubuntu"),
        ("file://wsl%24/Ubuntu/home/ana/shop", "/home/ana/shop", "wsl:ubuntu"),
        ("vscode-remote://wsl%2Bubuntu/home/ana/shop", "/home/ana/shop", "wsl:ubuntu"),
        ("vscode-remote://ssh-remote%2Bbuildbox/srv/shop/", "/srv/shop", "buildbox"),
        ("vscode-remote://ssh-remote%2Bcafe/srv/shop", "/srv/shop", "cafe"),
        (f"vscode-remote://ssh-remote%2B{HEX_HOST}/srv/shop", "/srv/shop", "Build-Box"),
        (f"vscode-remote://dev-container%2B{HEX_CONTAINER}/app", "/app", "dev-container"),
        ("vscode-remote://tunnel%2Bdesk/srv/shop", "/srv/shop", "tunnel:desk"),
        ("vscode-vfs://github/ana/shop", "/ana/shop", "vscode-vfs:github"),
    ],
)
def test_workspace_uri_gives_the_folder_its_host_and_a_way_back(user, workspace, uri, cwd, host):
    chat = vscode_chat(window(user, uri), request("Go")).stem
    assert [stored(workspace, chat)[name] for name in ("cwd", "host")] == [cwd, host]
    assert opening(workspace, chat) == (["code", "--folder-uri", uri] if host else ["code", cwd])


def test_inside_a_wsl_distribution_its_folders_are_local(user, workspace, monkeypatch):
    monkeypatch.setenv("WSL_DISTRO_NAME", "Ubuntu")
    chat = vscode_chat(window(user, "vscode-remote://wsl%2Bubuntu/home/ana/shop"), request("Go")).stem
    assert (stored(workspace, chat)["host"], opening(workspace, chat)) == (None, ["code", "/home/ana/shop"])


def test_chat_is_opened_in_its_own_editor_and_window(home, user, history, workspace):
    shop = history.project()
    roots = write(shop / "all.code-workspace", {"folders": [{"path": "."}]})
    chats = [
        CursorApp(home).chat(cwd=shop),
        vscode_chat(window(home / ".config/Code - Insiders/User", shop), request("Go")).stem,
        vscode_chat(window(home / ".config/VSCodium/User", roots, "workspace"), request("Go")).stem,
        vscode_chat(user / "globalStorage", request("Go"), folder="emptyWindowChatSessions").stem,
    ]
    assert [opening(workspace, chat) for chat in chats] == [
        ["cursor", str(shop)],
        ["code-insiders", str(shop)],
        ["codium", "--file-uri", roots.as_uri()],
        ["code"],
    ]


def test_recent_flags_are_guesses_and_old_ones_are_leftovers(home, user, history, cli):
    app, storage = CursorApp(home), window(user, history.project())
    asking = (user_bubble("Go"), tool_bubble("run_terminal_cmd", {"command": "make"}, status="loading"))
    pending = invocation("run_in_terminal", {"command": "make"}, isConfirmed=None)
    blocked, planned = {"hasBlockingPendingActions": True}, {"hasPendingPlan": True}
    expected = {
        app.chat(*asking, ago=60, header=blocked): ("waiting", "make"),
        app.chat(ago=60, listed=window(app.user, history.project()), header=blocked): ("waiting", None),
        app.chat(ago=60, header=planned): ("waiting", None),
        app.chat(ago=60, chat_id="parent"): ("waiting", None),
        app.chat(ago=9 * DAY, listed=None, unfinishedRunAt=milliseconds(30)): ("working", None),
        app.chat(ago=60, generatingBubbleIds=["b"]): ("working", None),
        vscode_chat(storage, request("Go", pending, state=4, ago=60)).stem: ("waiting", "make"),
        vscode_chat(storage, request("Go", "On it", state=0, ago=60)).stem: ("working", None),
    }
    app.chat(ago=30, header=blocked | {"subagentInfo": {"parentComposerId": "parent"}})
    app.chat(ago=60, header=planned, todos=[{"content": "Built", "status": "completed"}])
    app.chat(*asking, ago=2 * DAY, header=blocked)
    vscode_chat(storage, request("Go", pending, state=4, ago=2 * DAY))
    vscode_chat(storage, request("Go", "Done.", ago=60))

    live = {session["id"]: session["live"] for session in cli.sessions() if session["live"]}

    assert {key: (found["state"], found["detail"]) for key, found in live.items()} == expected
    reasons = {"permission prompt", "approval or answer", "plan approval", None}
    assert {found["reason"] for found in live.values()} == reasons
    assert not any(found["certain"] for found in live.values())


@pytest.mark.parametrize(
    ("flag", "age", "editor", "state"),
    [
        ("waiting", 600, None, "waiting"),
        ("waiting", HOUR, None, None),
        ("working", 600, None, None),
        ("waiting", 3 * HOUR, "older", "waiting"),
        ("working", 600, "older", "working"),
        ("working", HOUR, "older", "stale"),
        ("working", 3 * HOUR, "older", None),
        ("waiting", 60, "restarted", None),
    ],
)
def test_flag_lasts_longer_while_the_editor_that_raised_it_runs(
    tmp_path, monkeypatch, flag, age, editor, state
):
    raised = time.time() + (-30 if editor == "restarted" else 30)
    with (
        running_editor(tmp_path, "test-editor" if editor else "other-program"),
        monkeypatch.context() as patch,
    ):
        patch.setattr(time, "time", lambda: raised + age)
        signal = FlagJudge("test-editor").signal("chat", flag, raised)
    assert (signal and signal.state) == state
