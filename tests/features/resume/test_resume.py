import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from backtrail.base import shells
from backtrail.errors import BacktrailError
from backtrail.features.resume import programs
from tests.support.editors import CursorApp, user_bubble
from tests.support.history import git
from tests.support.running import until

ODD_NAME = "it's $(touch pwned) `id`; café"


def test_it_starts_where_the_session_began_and_passes_the_exit_code_on(history, machine, cli):
    calls = machine.install("claude", code=7)
    session = history.claude("add search", cwd=history.project(ODD_NAME))
    began = session.cwd
    session.cwd = str(history.project("visited-later"))
    session.reply("Done.")

    cli.run("resume", session.id[:8], code=7)
    assert calls() == [{"argv": ["--resume", session.id], "cwd": began, "input": None}]


def test_the_printed_command_is_safe_in_a_shell(history, home, machine, cli):
    calls = machine.install("codex")
    thread = history.codex("add search", "Done.", cwd=history.project(ODD_NAME))
    plan = cli.json("resume", thread.id, "--print")
    assert (plan["argv"], plan["cwd"], plan["warnings"]) == (
        ["codex", "resume", "-C", thread.cwd, thread.id],
        thread.cwd,
        [],
    )
    assert calls() == []

    subprocess.run(["sh", "-c", cli.run("resume", thread.id, "--print").stdout], check=True)
    assert calls() == [{"argv": plan["argv"][1:], "cwd": thread.cwd, "input": None}]
    assert not list(home.rglob("pwned"))


@pytest.mark.parametrize("missing", ["directory", "program", "transcript"])
def test_what_is_missing_is_named_and_a_handoff_offered(missing, history, machine, cli):
    session = history.claude("add search", "Done.")
    calls = machine.install("claude")
    cli.run("list")
    gone = {"directory": session.cwd, "program": machine.bin / "claude", "transcript": session.path}[missing]
    shutil.move(gone, machine.sockets / "gone")

    message = cli.run("resume", session.id, code=1).stderr
    assert ("`claude`" if missing == "program" else str(gone)) in message
    assert f"backtrail handoff {session.id[:8]}" in message
    assert calls() == []
    assert "add search" in cli.run("handoff", session.id).stdout
    assert (
        "backtrail handoff"
        in cli.run("resume", session.id, "--print", code=int(missing == "transcript")).stderr
    )


def test_a_running_session_needs_force_without_a_terminal(history, machine, cli):
    calls = machine.install("claude")
    session = history.claude("add search")
    history.run_claude(session, "busy")
    assert "still running" in cli.run("resume", session.id, code=1).stderr
    assert calls() == []
    cli.run("resume", session.id, "--force")
    assert len(calls()) == 1


@pytest.mark.parametrize(("answer", "starts"), [("", 0), ("y", 1)])
def test_a_terminal_is_asked(answer, starts, history, machine, cli):
    calls = machine.install("claude")
    session = history.claude("add search")
    history.run_claude(session, "busy")
    tmux = machine.tmux()
    tmux.start("ask", "sh", "-c", '"$@"; echo ended; sleep 900', "-", *cli.argv, "resume", session.id)
    until(lambda: "a second time? [y/N]" in tmux.screen("ask"))
    tmux("send-keys", "-t", "ask", answer, "Enter")
    until(lambda: "ended" in tmux.screen("ask"))
    assert len(calls()) == starts


def test_sessions_without_a_terminal_are_attached_to_without_asking(history, machine, cli):
    claude, codex = machine.install("claude"), machine.install("codex")
    session, thread = history.claude("add search"), history.codex("fix totals")
    history.run_claude(session, "waiting", kind="bg", jobId=session.id[:8])
    machine.codex(thread, arguments=("app-server", "--managed-daemon"))
    cli.run("resume", session.id)
    cli.run("resume", thread.id)
    assert (claude()[0]["argv"], codex()[0]["argv"][-1]) == (["attach", session.id[:8]], thread.id)


def test_a_subagent_points_to_its_parent(history, cli):
    parent = history.claude("review it", "Done.")
    child = parent.subagent("check the tests", "Fine.")
    assert f"backtrail resume {parent.id}" in cli.run("resume", child.id, code=1).stderr


def test_an_editor_chat_opens_its_editor_and_names_the_chat(history, home, machine, cli):
    calls, shop = machine.install("cursor"), history.project()
    CursorApp(home).chat(user_bubble("add search"), chat_id="chat-1", cwd=shop)
    assert "Pick “add search”" in cli.run("resume", "chat-1").stderr
    assert "The chat is called “add search”" in cli.run("open", "chat-1").stdout
    assert [call["argv"][-1] for call in until(lambda: calls()[1:] and calls())] == [str(shop)] * 2


def test_a_remote_session_goes_through_ssh_and_its_folder_is_not_checked(
    history, home, machine, configure, cli
):
    calls = machine.install("ssh")
    session = history.claude("add search", "Done.", cwd="/srv/my shop")
    shutil.move(home / ".claude", home / "laptop/.claude")
    configure('[[roots]]\npath = "~/laptop"\nhost = "laptop"')
    cli.run("resume", session.id)
    assert calls()[0]["argv"] == ["-t", "--", "laptop", f"cd '/srv/my shop' && claude --resume {session.id}"]


def test_a_second_profile_checks_for_the_agent_rather_than_env(history, home, machine, configure, cli):
    session = history.claude("add search", "Done.")
    shutil.move(home / ".claude", home / "work")
    configure('[[roots]]\npath = "~/work"\nsource = "claude-code"')
    assert "`claude` is not on PATH" in cli.run("resume", session.id, code=1).stderr


def test_copy_falls_through_to_a_copier_that_works(history, machine, cli):
    session = history.claude("add search", "Done.")
    assert "no clipboard" in cli.run("resume", session.id, "--copy", code=1, start_new_session=True).stderr
    machine.install("wl-copy", code=1)
    copied = machine.install("xclip", reads=True)
    cli.run("resume", session.id, "--copy")
    assert copied()[0]["input"] == f"cd {session.cwd} && claude --resume {session.id}"


@pytest.mark.parametrize("prefix", [(), ("env", "-u", "TMUX")], ids=["buffer", "OSC 52"])
def test_copy_reaches_a_real_tmux(prefix, history, machine, cli):
    session = history.claude("add search", "Done.")
    tmux = machine.tmux()
    tmux.start("first", "sleep", "900")
    tmux("set", "-g", "set-clipboard", "on")
    tmux.start("copy", "sh", "-c", '"$@"; sleep 900', "-", *prefix, *cli.argv, "resume", session.id, "--copy")
    until(lambda: tmux("list-buffers"))
    assert tmux("show-buffer") == f"cd {session.cwd} && claude --resume {session.id}"


def test_a_removed_worktree_falls_back_to_its_repository(history, home, machine, cli):
    claude, codex, shop, tree = (
        machine.install("claude"),
        machine.install("codex"),
        history.repository(),
        home / "tree",
    )
    git(shop, "worktree", "add", tree)
    session, thread = history.claude("add search", "Done.", cwd=tree), history.codex("fix", "Done.", cwd=tree)
    cli.run("list")
    git(shop, "worktree", "remove", tree)

    assert f"{tree} no longer exists, so this starts in {shop}" in cli.run("resume", session.id).stderr
    assert f"starts in {shop}" in cli.run("handoff", thread.id, "--to", "claude").stderr
    assert [call["cwd"] for call in claude()] == [str(shop)] * 2
    cli.run("resume", thread.id)
    assert codex()[0]["argv"] == ["resume", "-C", str(shop), thread.id]
    assert cli.show(session)["resume_command"].startswith(f"cd {shop} &&")


def test_in_picks_another_folder(history, home, machine, cli):
    calls, session, other = (
        machine.install("claude"),
        history.claude("add search", "Done."),
        history.project("other"),
    )
    cli.run("resume", "last", "--in", "other", cwd=other.parent)
    cli.run("handoff", session.id, "--to", "claude-code", "--in", other)
    assert [call["cwd"] for call in calls()] == [str(other)] * 2
    assert "is not a directory" in cli.run("resume", session.id, "--in", home / "nowhere", code=2).stderr
    assert "with --to" in cli.run("handoff", session.id, "--in", other, code=2).stderr


def test_windows_gets_powershell_with_no_env_program(monkeypatch):
    for module in (shells, programs):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32"))
    launch = programs.make_launch(["env", "CODEX_HOME=D:\\o’neil", "codex", "resume", "1e3"], "C:\\it's [$x]")
    run = "$env:CODEX_HOME = 'D:\\o’’neil'; & codex resume '1e3'"
    assert launch.command == f"Set-Location -LiteralPath 'C:\\it''s [$x]' -ErrorAction Stop; {run}"
    assert launch.argv == ["powershell", "-NoProfile", "-Command", run]


def test_a_batch_file_is_not_handed_text_that_it_would_run(machine):
    calls = machine.install("codex.cmd")
    with pytest.raises(BacktrailError, match="is a batch file"):
        programs.run_in_terminal(programs.make_launch(["codex.cmd", 'say "a" & del x'], None), os.environ)
    assert programs.run_in_terminal(programs.make_launch(["codex.cmd", "resume"], None), os.environ) == 0
    assert [call["argv"] for call in calls()] == [["resume"]]
