import json

import psutil
import pytest

from tests.support.history import HOUR
from tests.support.running import until


class Terminal:
    def __init__(self, tmux, argv, redirect):
        self.tmux = tmux
        self.pid = tmux.start(
            "picker", "sh", "-c", f'"$@" {redirect}; echo "ended $?"; sleep 900', "-", *argv
        )

    def keys(self, *keys):
        self.tmux("send-keys", "-t", "picker", *keys)

    def sees(self, text):
        until(lambda: text in self.tmux.screen("picker"))


@pytest.fixture
def picker(machine, cli):
    return lambda *flags, redirect="": Terminal(machine.tmux(), [*cli.argv, "resume", *flags], redirect)


@pytest.fixture
def two(history, cli):
    made = (
        history.claude("Add search", "Added a debounce.", ago=HOUR),
        history.codex("Fix totals", "Rounded the cents.", cwd=history.project("it's api"), ago=2 * HOUR),
    )
    cli.run("index", "--no-embed")
    return made


def test_enter_straight_after_typing_starts_what_was_typed_for(two, machine, picker):
    calls, thread = machine.install("codex", code=7), two[1]
    terminal = picker()
    terminal.sees("2 sessions")
    terminal.keys("cents", "Enter")
    terminal.sees("ended 7")
    assert calls() == [{"argv": ["resume", "-C", thread.cwd, thread.id], "cwd": thread.cwd, "input": None}]


@pytest.mark.parametrize(
    "flags", [("--source", "codex"), ("--project", "IT'S API"), ("--cwd", "code/it's api")]
)
def test_flags_narrow_it_and_only_the_command_reaches_a_pipe(flags, two, home, picker, cli):
    terminal = picker(*flags, "--print", redirect="> printed")
    terminal.sees("1 session")
    assert "─" * 100 in terminal.tmux.screen("picker")
    terminal.keys("Enter")
    terminal.sees("ended 0")
    assert (home / "printed").read_text() == cli.run("resume", two[1].id, "--print").stdout


def test_an_exported_size_is_not_believed_and_still_reaches_the_agent(two, machine, cli):
    (machine.bin / "claude").write_text('#!/bin/sh\necho "agent got $COLUMNS"\n')
    (machine.bin / "claude").chmod(0o755)
    terminal = Terminal(machine.tmux(), ["env", "COLUMNS=61", "LINES=50", *cli.argv, "resume"], "")
    terminal.sees("─" * 100)
    terminal.sees("2 sessions")
    terminal.keys("Enter")
    terminal.sees("agent got 61")


def test_a_burst_of_keys_is_edited_in_order(two, picker):
    terminal = picker()
    terminal.sees("2 sessions")
    terminal.keys("search", "C-u", "cex", "BSpace", "nts")
    terminal.sees("❯ cents ")
    terminal.sees("> Fix totals")


def test_keys_typed_before_it_is_drawn_are_kept(two, machine, picker):
    calls = machine.install("codex")
    terminal = picker()
    terminal.keys("cents")
    terminal.sees("1 found")
    terminal.keys("Enter")
    assert until(calls)[0]["argv"][-1] == two[1].id


def test_meaning_joins_in_once_the_model_has_loaded(embedding_model, history, machine, cli, picker):
    history.claude("Users cannot log in", "The password check rejected valid credentials.", ago=2 * HOUR)
    history.claude("Paint the chart", "The bars are green now.", ago=HOUR)
    cli.run("index")
    terminal = picker()
    terminal.sees("2 sessions")
    terminal.keys("authentication failure")
    terminal.sees("Close in meaning")
    terminal.sees("> Users cannot log in")
    terminal.keys("Escape")
    terminal.sees("ended 0")


def test_the_terminal_passes_on_the_keys_that_it_usually_keeps(two, machine, picker):
    copied = machine.install("pbcopy", reads=True)
    terminal = picker()
    terminal.sees("2 sessions")
    terminal.keys("Down", "C-s")
    terminal.sees("★ Fix totals")
    terminal.keys("C-t", "C-d")
    terminal.sees("folder: ~")
    assert until(copied)[0]["input"] == two[1].id


def test_a_small_terminal_keeps_titles_questions_and_the_way_out(two, picker):
    terminal = picker()
    terminal.sees("Added a debounce.")
    terminal.tmux("resize-window", "-t", "picker", "-x", 28, "-y", 7)
    terminal.sees("Enter resume  Esc quit")
    terminal.sees("> Add search")
    terminal.sees("Fix totals")
    terminal.keys("C-r")
    terminal.sees("Show which project?")
    terminal.sees("All projects")


def test_copy_and_json_apply_to_the_picked_session(two, home, machine, picker):
    copied = machine.install("pbcopy", reads=True)
    terminal = picker("--copy", "--json", redirect="> printed")
    terminal.sees("2 sessions")
    terminal.keys("Enter")
    terminal.sees("ended 0")
    answer = json.loads((home / "printed").read_text())
    assert (answer["argv"], copied()[0]["input"]) == (["claude", "--resume", two[0].id], answer["command"])


def test_a_handoff_starts_the_chosen_agent_with_the_brief(two, machine, picker):
    calls = machine.install("codex")
    terminal = picker()
    terminal.sees("2 sessions")
    terminal.keys("C-o")
    terminal.sees("off to:")
    terminal.keys("Enter")
    terminal.sees("ended 0")
    assert (calls()[0]["cwd"], "Added a debounce." in calls()[0]["argv"][-1]) == (two[0].cwd, True)


@pytest.mark.parametrize(("keys", "starts"), [(["Enter"], 0), (["Down", "Enter"], 1)])
def test_a_running_session_is_gone_to_or_started_again(keys, starts, two, history, machine, picker):
    calls = machine.install("claude")
    terminal = picker()
    terminal.tmux("new-window", "-d", "-t", "picker:", "-n", "agent", "sleep", "900")
    pane = terminal.tmux("display", "-p", "-t", "picker:agent", "#{pane_pid}")
    terminal.sees("2 sessions")
    history.run_claude(two[0], "waiting", process=psutil.Process(int(pane)))
    terminal.sees("● waiting")
    terminal.keys("Enter")
    terminal.sees("Start it a second time")
    terminal.keys(*keys)
    until(lambda: calls() or terminal.tmux("display", "-p", "-t", "picker:", "#W") == "agent")
    assert len(calls()) == starts


@pytest.mark.parametrize(("key", "code"), [("Escape", 0), ("C-c", 130), (None, 137)])
def test_leaving_in_any_way_leaves_no_process(key, code, history, picker):
    history.claude("Add search").append("broken\n")
    terminal = picker()
    terminal.sees("1 warning on exit")
    program, keeper = psutil.Process(terminal.pid).children(recursive=True)
    terminal.keys(key) if key else program.kill()
    terminal.sees(f"ended {code}")
    until(lambda: not keeper.is_running() or keeper.status() == psutil.STATUS_ZOMBIE)
    assert ("skipped 1 record" in terminal.tmux.screen("picker")) == bool(key)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "needs a terminal"),
        (["--source", "cloude"], "claude-code"),
        (["abc", "--cwd"], "Drop them, or the ID"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_drawn(arguments, says, cli):
    assert says in cli.run("resume", *arguments, code=2).stderr
    assert says in cli.json("resume", *arguments, code=2)["error"]
