import time

import click
import pytest

from backtrail.cli.status_view import status_lines
from backtrail.core.live.queue import note_carried_on, note_visit, take_next
from backtrail.core.live.status import current_status, quick_status, status_line
from backtrail.features.browse.listing import sessions_by_id
from backtrail.features.recap.set_aside import set_aside
from backtrail.features.resume.entries import View, find_entries
from tests.support.history import DAY, HOUR
from tests.support.running import end

QUESTION = "Shall I revert the last commit?"


@pytest.fixture
def queue(workspace):
    return lambda: [(need.id, need.need) for need in current_status(workspace).queue]


@pytest.fixture
def five(history):
    """A session for each need, by its name. The more urgent the need, the shorter it has waited."""
    made = {
        "approval": history.claude("clean up", ago=HOUR).call("Bash", command="rm -rf dist"),
        "answer": history.claude("test it", f"Tests are red on main. {QUESTION}", ago=2 * HOUR),
        "limit": history.claude("go on", ago=3 * HOUR).api_error("Limit reached, resets 3pm"),
        "restart": history.claude("migrate", ago=4 * HOUR).call("Bash", command="make migrate"),
        "review": history.claude("add search", "Added the search box.", ago=5 * HOUR),
    }
    history.run_claude(made["approval"], "waiting", "permission prompt")
    end(history.run_claude(made["restart"], "busy"))
    for name in ("answer", "limit", "review"):
        history.run_claude(made[name], "idle")
    return made


def session_of(workspace, transcript):
    return next(iter(sessions_by_id(workspace, [("claude-code", transcript.id)]).values()))


def test_every_view_gives_the_same_five_needs(five, history, workspace, cli):
    history.run_claude(history.claude("rebuild"), "busy")
    line = "2 waiting, 1 at limit, 1 died, 1 to review, 1 working"
    status = cli.json("status")
    assert cli.json("status", "--line") == {
        "line": line,
        "counts": {"waiting": 1, "working": 1, "idle": 3},
        "complete": True,
    }
    assert [(each["id"], each["need"], each["branch"]) for each in status["queue"]] == [
        (session.id, need, "main") for need, session in five.items()
    ]
    details = [each["detail"] for each in status["queue"]]
    assert details[1].endswith(QUESTION)
    assert details[:1] + details[2:] == [
        "Bash: rm -rf dist",
        "Limit reached, resets 3pm",
        "Bash: make migrate",
        "Added the search box.",
    ]
    assert five["restart"].id not in [each["id"] for each in status["sessions"]]
    shown = cli.run("status").stdout
    assert shown.startswith(line)
    assert [detail for detail in details if detail not in shown] == []
    entries = find_entries(workspace, View(), "keyword").entries
    assert [entry.need and entry.need.need for entry in entries] == [*five, None]


def test_what_takes_a_row_off_the_queue(five, workspace, queue):
    queue()
    for session in five.values():
        note_visit(workspace, session_of(workspace, session))
    assert [need for _, need in queue()] == ["approval", "answer", "limit", "restart"]
    for session in five.values():
        note_carried_on(workspace, session_of(workspace, session))
    assert [need for _, need in queue()] == ["approval", "answer"]
    set_aside(workspace, "shop", "project")
    assert [need for _, need in queue()] == ["approval"]
    five["review"].later().prompt("and sort it").reply("Sorted.")
    assert [need for _, need in queue()] == ["approval", "review"]


def test_the_round_reaches_each_in_turn_and_a_newcomer_first(five, history, workspace):
    def turns(number):
        return [take_next(workspace, current_status(workspace).queue).id for _ in range(number)]

    ids = [session.id for session in five.values()]
    assert turns(7) == [*ids, *ids[:2]]
    newcomer = history.claude("deploy")
    history.run_claude(newcomer, "waiting", since_ago=0)
    assert turns(2) == [newcomer.id, ids[2]]


def test_a_clean_exit_an_idle_kill_and_an_old_death_are_no_deaths(history, home, queue):
    closed = history.run_claude(history.claude("hung up").call("Bash", command="make"), "busy")
    (home / f".claude/sessions/{closed.pid}.json").unlink()
    end(closed)
    end(history.run_claude(history.claude("at rest", "Done."), "idle"))
    end(history.run_claude(history.claude("resumed and finished", "Done."), "busy"))
    end(history.run_claude(history.claude("long ago", ago=2 * DAY), "busy", since_ago=2 * DAY))
    assert queue() == []


def test_a_death_outlasts_its_leftover_until_the_session_runs_again(history, home, queue, monkeypatch):
    resumed, left = history.claude("migrate", ago=2 * HOUR), history.claude("deploy")
    for session in (resumed, left):
        end(history.run_claude(session, "busy", since_ago=3 * HOUR))
    assert queue() == [(resumed.id, "restart"), (left.id, "restart")]
    for path in home.glob(".claude/sessions/*"):
        path.unlink()
    process = history.run_claude(resumed, "idle")
    assert queue() == [(left.id, "restart")]
    end(process)
    assert queue() == [(left.id, "restart")]
    tomorrow = time.time() + DAY
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert queue() == []


def test_a_process_in_a_container_is_only_guessed_dead_and_only_once_silent(history, workspace):
    busy, silent = history.claude("at work", ago=30), history.claude("gone quiet")
    for session, since in ((busy, 30), (silent, HOUR)):
        end(history.run_claude(session, "busy", since_ago=since, pidDomain="linux:0123:pid:[1]"))
    assert [(need.id, need.certain) for need in current_status(workspace).queue] == [(silent.id, False)]


def test_codex_dies_with_its_lock_left_behind(history, machine, queue):
    thread, finished = (
        history.codex("rebuild").call("exec_command", cmd="make"),
        history.codex("fix", "Done."),
    )
    holder = machine.codex(thread, finished)
    assert queue() == [(finished.id, "review")]
    end(holder)
    assert queue() == [(thread.id, "restart")]


def test_an_interrupted_turn_and_old_work_just_resumed_need_nobody(history, queue):
    history.run_claude(history.claude("deploy").prompt("[Request interrupted by user]"), "idle")
    started = time.time() * 1000
    old = history.claude("explain", "It is an LRU.", ago=9 * DAY)
    history.run_claude(old, "idle", startedAt=started, statusUpdatedAt=started + 400)
    assert queue() == []


def test_of_two_subagents_calls_both_are_shown_as_a_guess(history, workspace):
    session = history.claude("tidy up").call("Agent", description="clean")
    session.subagent("clean").call("Bash", command="rm -rf dist")
    session.clock += 5
    session.subagent("look").call("Bash", command="git status")
    history.run_claude(session, "waiting", "permission prompt")
    (need,) = current_status(workspace).queue
    assert (need.detail, need.certain) == ("Bash: rm -rf dist\nor Bash: git status", False)


@pytest.mark.parametrize(("length", "ending"), [(6, "step 5"), (30, "…and 23 more lines")])
def test_a_long_command_is_whole_or_says_what_is_missing(length, ending, history, workspace):
    command = "\n".join(f"step {number}" for number in range(length))
    history.run_claude(history.claude("deploy").call("Bash", command=command), "waiting", "permission prompt")
    assert ending in status_lines(workspace, current_status(workspace), 44)[-1]


@pytest.mark.parametrize("width", [44, 72, 120])
def test_worktrees_are_told_apart_at_any_width(width, history, workspace):
    branches = ["feature/checkout-page", "feature/search-box", "fix/totals"]
    for branch in branches:
        session = history.claude()
        session.branch = branch
        history.run_claude(session.prompt("Carry on with the work on this branch").reply("Done."), "idle")
    lines = [click.unstyle(line) for line in status_lines(workspace, current_status(workspace), width)]
    assert max(map(len, lines)) <= width
    assert [branch for branch in branches if not any(f"shop {branch}" in line for line in lines)] == []


def test_the_line_reads_a_question_that_nothing_has_indexed(history, workspace, monkeypatch):
    monkeypatch.setattr("backtrail.core.live.status._LINE_SECONDS", 60)
    history.run_claude(history.claude("test it", QUESTION), "idle")
    assert status_line(quick_status(workspace)) == "1 waiting"
