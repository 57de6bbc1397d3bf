"""Agents that leave no sign of life. A Codex without a lock folder is one."""

import shutil

import pytest

from backtrail.base.processes.table import Process, clients
from tests.support.recorded_agents import KimiSession
from tests.support.running import end
from tests.support.sandbox import copy_writable, shared


def states(cli):
    return {each["id"]: each["live"]["state"] for each in cli.json("status")["sessions"]}


def test_age_decides_and_it_is_marked_as_a_guess(history, machine, cli):
    expected = {}
    for state, ago in {"working": 10, "idle": 300, "stale": 40 * 86_400}.items():
        thread = history.codex("tidy up", cwd=history.project(state), ago=ago).backdate()
        machine.agent("codex", cwd=thread.cwd)
        expected[thread.id] = state
    history.codex("not running", "Done.", cwd=history.project("other"), ago=10)

    assert states(cli) == expected
    assert not any(each["live"]["certain"] for each in cli.sessions() if each["id"] in expected)
    assert "stale?" in cli.run("status").stdout
    assert cli.run("status", "--line").stdout == "1 working, 1 idle, 1 stale\n"


def test_recent_activity_is_work_unless_the_turn_was_stopped(history, machine, cli):
    thread = history.codex("tidy up", "Done.", ago=10)
    machine.agent("codex", cwd=thread.cwd)
    assert states(cli) == {thread.id: "working"}
    thread.prompt("more").event("turn_aborted")
    assert states(cli) == {thread.id: "idle"}


def test_a_busy_process_is_working_however_old_its_transcript(history, machine, cli):
    thread = history.codex("think hard")
    machine.agent("codex", cwd=thread.cwd, busy=True)
    # On a crowded machine, a busy loop may be given no time during one short sample.
    assert any(states(cli) == {thread.id: "working"} for _ in range(20))


def test_each_process_takes_one_session_and_a_named_one_first(history, machine, cli):
    oldest, _, newest = (history.codex("tidy up", "Done.", ago=ago) for ago in (9000, 8000, 7000))
    plain = machine.agent("codex", cwd=newest.cwd)
    machine.agent("codex", "resume", oldest.id, cwd=newest.cwd)
    assert set(states(cli)) == {oldest.id, newest.id}
    end(plain)
    assert set(states(cli)) == {oldest.id}


def test_other_programs_services_and_dead_processes_do_not_count(history, machine, cli):
    thread = history.codex("tidy up", "Done.", ago=10)
    machine.agent("vim", "codex", cwd=thread.cwd)
    machine.agent("codex", "app-server", cwd=thread.cwd)
    machine.agent("codex", cwd=history.project("elsewhere"))
    machine.agent("codex", cwd=thread.cwd).kill()
    assert states(cli) == {}


def test_a_folder_recorded_through_a_link_matches(history, home, machine, cli):
    (home / "link").symlink_to(history.project())
    thread = history.codex("tidy up", "Done.", cwd=home / "link", ago=300)
    machine.agent("codex", cwd=history.project())
    assert states(cli) == {thread.id: "idle"}


def test_a_launcher_and_its_child_are_one_client(machine):
    outer, inner = machine.agent("x").pid, machine.agent("y").pid
    table = [
        Process(outer, 1, ("node", "--no-warnings", "/usr/bin/gemini")),
        Process(inner, outer, ("/usr/bin/node", "--max-old-space-size=8192", "/lib/gemini.js")),
    ]
    assert [each.pid for each in clients(table, ["gemini"], [])] == [outer]


def test_another_machines_sessions_are_never_judged_by_this_one(history, home, machine, configure, cli):
    thread, session = history.codex("tidy up", ago=10), history.claude("fix it", ago=10)
    history.run_claude(session, "waiting")
    machine.agent("codex", "resume", thread.id, cwd=thread.cwd)
    for name in (".codex", ".claude"):
        shutil.move(home / name, home / "laptop" / name)
    (home / ".codex/sessions").mkdir(parents=True)
    configure('[[roots]]\npath = "~/laptop"\nhost = "laptop"')

    assert [(each["host"], each["live"]) for each in cli.sessions()] == [("laptop", None)] * 2
    assert states(cli) == {}


@pytest.mark.parametrize("source", ["gemini", "opencode", "pi"])
def test_the_real_silent_agents_are_found(source, home, machine, cli):
    copy_writable(shared(f"samples/{source}/home"), home)
    session = cli.sessions()[0]
    argv = cli.json("resume", session["id"], "--print")["argv"]
    machine.agent(*argv)
    assert list(states(cli)) == [session["id"]]


@pytest.mark.parametrize(("kind", "need"), [("approval", "approval"), ("question", "answer")])
def test_an_agent_that_records_its_prompt_is_waiting(kind, need, home, machine, cli):
    session = KimiSession(home).prompt("clean").record("interaction.request", kind=kind)
    machine.agent("kimi", "--session", session.id)
    assert [each["need"] for each in cli.json("status")["queue"]] == [need]
