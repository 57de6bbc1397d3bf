import json
import os
import re
import sys
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from backtrail.errors import BacktrailError
from backtrail.features.resume import editor, process_terminal, terminals
from backtrail.features.resume import open as opening
from backtrail.features.resume.health import checks
from backtrail.features.resume.open import open_session
from backtrail.features.resume.process_terminal import ProcessTerminal
from backtrail.features.resume.terminals import focus_terminal
from tests.support.running import end, until

OPENER = "open" if sys.platform == "darwin" else "xdg-open"


def pane_for(history, tmux, session, status, **options):
    """A window of the tmux session `agents` in which the session runs."""
    pid, pane = tmux("new-window", "-dP", "-F#{pane_pid} #{pane_id}", "-t", "agents:", "sleep", "900").split()
    history.run_claude(session, status, process=SimpleNamespace(pid=int(pid)), **options)
    return pane


def shown_pane(tmux):
    return tmux("list-clients", "-F", "#{pane_id}")


def test_next_switches_the_client_to_the_longest_wait(history, machine, cli, monkeypatch):
    tmux, desk = machine.tmux(), machine.tmux("desk")
    tmux.start("agents", "sleep", "900")
    server = tmux.start("shell", "sleep", "900")
    desk.start("terminal", "env", "-u", "TMUX", *tmux.argv, "attach", "-t", "shell")
    until(lambda: shown_pane(tmux))
    monkeypatch.setenv("TMUX", f"{tmux.socket},{server},1")
    assert cli.run("open", "--next").stdout == "No session is waiting on you.\n"

    unprompted = history.claude()
    unprompted.path.unlink()
    fresh = pane_for(history, tmux, unprompted, "idle", since_ago=9000)
    longest = pane_for(history, tmux, history.claude("first"), "waiting", since_ago=600)
    pane_for(history, tmux, history.claude("second"), "waiting", since_ago=60)

    assert cli.run("open", "--next").stdout == "Went to tmux pane agents:2.0.\n"
    assert shown_pane(tmux) == longest
    cli.run("open", unprompted.id[:8])
    assert shown_pane(tmux) == fresh


def test_from_outside_it_attaches(history, machine, cli):
    tmux, desk = machine.tmux(), machine.tmux("desk")
    tmux.start("agents", "sleep", "900")
    session = history.claude("first")
    pane = pane_for(history, tmux, session, "busy")
    assert cli.json("open", session.id)["attach"]["argv"][-3:] == ["attach-session", "-t", pane]

    desk.start("terminal", *cli.argv, "open", session.id)
    assert until(lambda: shown_pane(tmux)) == pane


def test_a_thread_in_codexs_server_leads_to_its_own_client(history, machine, cli):
    thread = history.codex("fix totals")
    machine.codex(thread, arguments=("app-server", "--managed-daemon"))
    client = [sys.executable, machine.script("codex.js", "input()")]
    tmux = machine.tmux()
    tmux.start("elsewhere", "-c", history.project("other"), *client)
    tmux.start("neighbour", "-c", thread.cwd, *client)
    tmux.start("own", *client, "resume", thread.id)
    assert "pane own:0.0" in cli.run("open", thread.id).stdout
    tmux("kill-session", "-t", "own")
    until(lambda: "pane neighbour:0.0" in cli.run("open", thread.id).stdout)


def test_claude_code_opens_in_vs_code_with_the_prompt_intact(history, machine, cli):
    session, prompt = history.claude("first", "Done."), "fix a&b=c #1 + 100% café"
    assert OPENER in cli.run("open", session.id, code=1).stderr
    calls = machine.install(OPENER)
    cli.run("open", session.id)
    cli.run("open", session.id, "--prompt", prompt)

    plain, prompted = (call["argv"][0] for call in calls())
    assert plain == f"vscode://Anthropic.claude-code/open?session={session.id}"
    assert parse_qs(urlsplit(prompted).query) == {"session": [session.id], "prompt": [prompt]}
    assert "Shorten it" in cli.run("open", session.id, "--prompt", "x" * 8001, code=2).stderr


def test_nowhere_to_go_suggests_resume(history, cli):
    thread = history.codex("fix totals", "Done.")
    assert f"backtrail resume {thread.id[:8]}" in cli.run("open", thread.id, code=1).stderr
    cli.run("open", code=2)
    cli.run("open", thread.id, "--next", code=2)


@pytest.mark.parametrize(
    ("name", "program", "prints", "label", "ending"),
    [
        (
            "kitty",
            "kitty",
            [{"tabs": [{"windows": [{"id": 1, "pid": 9}, {"id": 4, "pid": 20}]}]}],
            "kitty",
            "id:4",
        ),
        (
            "wezterm-gui",
            "wezterm",
            [{"pane_id": 0, "tty_name": "/dev/pts/1"}, {"pane_id": 3, "tty_name": "/dev/pts/7"}],
            "WezTerm",
            "3",
        ),
        ("itermserver-3.5", "osascript", "found", "iTerm2", "/dev/pts/7"),
        ("terminal", "osascript", "found", "Terminal", "/dev/pts/7"),
    ],
)
def test_each_terminal_is_asked_for_the_right_tab(name, program, prints, label, ending, machine):
    terminal = machine.agent("terminal").pid
    where, env = (
        ProcessTerminal("/dev/pts/7", {30: "claude", 20: "zsh", terminal: name}),
        {**os.environ, "KITTY_PID": str(terminal)},
    )
    assert focus_terminal(where, env) is None
    calls = machine.install(program, prints=json.dumps(prints))
    assert focus_terminal(where, env) == label
    assert calls()[-1]["argv"][-1] == ending


def test_doctor_reads_the_newest_installed_extension(home, workspace):
    def install(version, code):
        folder = home / f".vscode/extensions/anthropic.claude-code-{version}-linux-x64"
        folder.mkdir(parents=True)
        (folder / "package.json").write_text('{"main": "./extension.js"}')
        (folder / "extension.js").write_text(code)
        return folder

    def verdict():
        (check,) = checks(workspace)
        return check.status, check.detail

    assert verdict()[0] == "ok"
    install("2.1.9", 'w.registerUriHandler({handleUri(u){switch(u.path){case"/open":q.get("session")}}})')
    assert verdict() == ("ok", "anthropic.claude-code-2.1.9-linux-x64 has the /open?session= route.")
    newer = install("2.1.10", 'w.registerUriHandler({handleUri(u){switch(u.path){case"/install":}}})')
    assert verdict()[0] == "warn"
    (newer.parent / ".obsolete").write_text(json.dumps({newer.name: True}))
    assert verdict()[0] == "ok"


def test_next_goes_round_and_resumes_the_dead_in_a_new_window(history, machine, cli, monkeypatch):
    claude, tmux = machine.install("claude"), machine.tmux()
    monkeypatch.setenv("TMUX", f"{tmux.socket},{tmux.start('agents', 'sleep', '900')},0")
    for since in (300, 200, 100):
        pane_for(history, tmux, history.claude("deploy"), "waiting", since_ago=since)
    dead = history.claude("migrate")
    end(history.run_claude(dead, "busy"))

    said = [cli.run("open", "--next").stdout for _ in range(5)]
    assert [re.findall(r"agents:\d|Resumed", each) for each in said] == [
        [place] for place in ("agents:1", "agents:2", "agents:3", "Resumed", "agents:1")
    ]
    assert until(claude)[0]["argv"] == ["--resume", dead.id]


def test_a_running_server_reaches_a_pane_that_was_opened_after_it(history, machine, serve):
    tmux, desk = machine.tmux(), machine.tmux("desk")
    tmux.start("agents", "sleep", "900")
    desk.start("terminal", "env", "-u", "TMUX", *tmux.argv, "attach", "-t", "agents")
    until(lambda: shown_pane(tmux))
    first, later = history.claude("first"), history.claude("later")
    pane_for(history, tmux, first, "waiting")
    server = serve()
    assert server.post(f"/api/open/{first.id}", {}).json["via"] == "tmux"

    pane = pane_for(history, tmux, later, "waiting")
    assert server.post(f"/api/open/{later.id}", {}).json["via"] == "tmux"
    assert shown_pane(tmux) == pane


def test_vs_code_shows_the_folder_before_it_gets_the_link(history, machine, workspace):
    session = history.claude("first", "Done.")
    links = machine.install(OPENER)
    assert f"window in front shows {session.cwd}" in open_session(workspace, session.id).message
    code = machine.install("code")
    assert "in front" not in open_session(workspace, session.id).message
    assert ([call["argv"] for call in code()], len(links())) == ([[session.cwd]], 2)

    os.rmdir(session.cwd)
    with pytest.raises(BacktrailError, match="would start a new conversation"):
        open_session(workspace, session.id)
    assert len(links()) == 2


@pytest.fixture
def open_on(history, workspace, monkeypatch):
    """Opens a running session as if on another platform, under the programs that are named."""
    session = history.claude("first")
    history.run_claude(session, "busy")

    def open_on(platform, tty, *parents):
        where = ProcessTerminal(tty, {os.getpid(): "claude"} | dict(enumerate(parents, 4_200_000)))
        monkeypatch.setattr(opening, "terminal_of", lambda _: where)
        for module in (editor, process_terminal, terminals):
            monkeypatch.setattr(module, "sys", SimpleNamespace(platform=platform))
        return open_session(workspace, session.id)

    return open_on


def test_a_refused_apple_event_names_the_permission(machine, open_on):
    machine.install("osascript", code=1)
    with pytest.raises(BacktrailError, match=r"control iTerm2, in .* Automation"):
        open_on("darwin", "/dev/ttys004", "zsh", "iterm2")


def test_wezterm_is_brought_forward_and_not_said_to_be_raised(machine, open_on):
    machine.install("wezterm", prints=json.dumps([{"pane_id": 3, "tty_name": "/dev/ttys004"}]))
    opened = machine.install("open")
    assert "cannot raise a window" in open_on("darwin", "/dev/ttys004", "zsh", "wezterm-gui").message
    assert [call["argv"] for call in opened()] == [["-a", "WezTerm"]]


def test_windows_raises_the_terminal_or_follows_the_link(machine, open_on):
    powershell, links = machine.install("powershell", prints="found\r\n"), machine.install("rundll32")
    assert open_on("win32", None, "pwsh.exe", "windowsterminal.exe", "explorer.exe").via == "Windows"
    assert f"@({os.getpid()},4200000,4200001)" in powershell()[0]["argv"][-1]
    assert open_on("win32", None, "code.exe").via == "editor"
    assert links()[0]["argv"][1].startswith("vscode://Anthropic.claude-code/open?session=")
