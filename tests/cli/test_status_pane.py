"""`status --watch` in a real tmux, driven by its keys."""

from types import SimpleNamespace

import pytest

from tests.support.history import HOUR
from tests.support.running import end, until


class Watch:
    def __init__(self, tmux):
        self.tmux = tmux

    def see(self, text):
        until(lambda: text in self.tmux.screen("desk:0"))

    def press(self, *keys, then):
        self.tmux("send-keys", "-t", "desk:0", *keys)
        self.see(then)


@pytest.fixture
def start(machine, cli):
    def start(*prefix):
        tmux = machine.tmux()
        tmux.start("desk", *prefix, *cli.argv, "status", "--watch")
        return Watch(tmux)

    return start


def test_keys_hand_off_resume_show_the_diff_and_mark_done(history, machine, start):
    claude, codex = machine.install("claude"), machine.install("codex")
    limited = history.claude("port the parser;", cwd=history.project("c#{x}")).api_error("Limit reached")
    dead = history.claude("migrate", ago=2 * HOUR).call("Bash", command="make migrate")
    finished = history.claude("add search", "Added.")
    end(history.run_claude(dead, "busy"))
    for session in (limited, finished):
        history.run_claude(session, "idle")
    watch = start()
    watch.see("1 at limit, 1 died, 1 to review")

    watch.press("h", then="Hand off to: 1 Codex, 2 Claude Code, 3 copy the brief")
    watch.press("1", then="1 died, 1 to review, 1 idle")
    (call,) = until(codex)
    assert (call["cwd"], "port the parser;" in call["argv"][-1]) == (limited.cwd, True)

    watch.press("k", "k", "Enter", then="1 to review, 1 idle\n")
    assert until(claude)[0]["argv"] == ["--resume", dead.id]

    watch.press("d", then="No edit was recorded")
    watch.press("q", "x", then="2 idle")
    watch.press("u", then="1 to review, 1 idle")


def test_enter_goes_to_the_pane_and_pasted_text_presses_no_key(history, machine, start):
    watch = start()
    tmux, terminal = watch.tmux, machine.tmux("terminal")
    terminal.start("outer", "env", "-u", "TMUX", *tmux.argv, "attach", "-t", "desk")
    pid, pane = tmux("new-window", "-dP", "-F#{pane_pid} #{pane_id}", "sleep", "900").split()
    history.run_claude(history.claude("add search", "Added."), "idle", process=SimpleNamespace(pid=int(pid)))
    watch.see("1 to review")
    until(lambda: tmux("list-clients"))

    tmux("set-buffer", "xq")
    tmux("paste-buffer", "-p", "-t", "desk:0")
    watch.press("Enter", then="Went to tmux pane desk:1.0")
    assert tmux("list-clients", "-F", "#{pane_id}") == pane
    watch.see("1 idle")


def test_a_session_with_no_prompt_yet_says_so(history, start):
    session = history.claude()
    session.path.unlink()
    history.run_claude(session, "idle")
    watch = start()
    watch.see("1 idle")
    watch.press("d", then="It has no conversation yet.")


def test_an_agent_that_fails_in_its_window_leaves_its_words_there(history, machine, start):
    machine.install("claude", prints="No such conversation", code=3)
    end(history.run_claude(history.claude("migrate"), "busy"))
    watch = start()
    watch.see("1 died")
    watch.press("r", then="Started in a new tmux window")
    until(lambda: "No such conversation\nExit code 3" in watch.tmux.screen("desk:claude"))


def test_ctrl_z_hands_the_terminal_back_until_fg(machine, start):
    watch = start("sh", "-mc", '"$@"; echo suspended; read -r _; fg; echo "ended $?"; sleep 900', "-")
    watch.see("q quit")
    watch.press("C-z", then="suspended")
    assert "q quit" not in watch.tmux.screen("desk:0")
    watch.press("Enter", then="q quit")
    watch.press("q", then="ended 0")


def test_outside_tmux_the_agent_borrows_the_terminal(history, machine, start):
    claude = machine.install("claude", code=3)
    end(history.run_claude(history.claude("migrate"), "busy"))
    watch = start("env", "-u", "TMUX")
    watch.see("1 died")
    watch.press("r", then="claude ended with exit code 3")
    assert len(claude()) == 1
