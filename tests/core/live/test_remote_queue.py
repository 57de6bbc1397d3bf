"""Another machine's agents in this machine's queue, through a real sshd."""

from types import SimpleNamespace

import pytest

from backtrail.core.live.queue import note_carried_on
from backtrail.core.live.status import current_status, status_line
from backtrail.core.live.watch import Watcher
from backtrail.core.remotes import looking
from backtrail.features.resume.entries import View, find_entries
from backtrail.features.resume.open import open_session
from tests.support.remotes import Cutter
from tests.support.running import end, until


@pytest.fixture
def pair(computers, monkeypatch):
    monkeypatch.setattr(looking, "DEADLINE_SECONDS", 60)
    laptop, devbox = computers("laptop", "box")
    devbox.script("claude", 'echo "$@" > "$HOME/started"')
    laptop.reach(devbox, "devbox")
    return laptop, devbox


def test_the_picker_and_the_line_show_what_is_there_and_what_is_not_known(pair):
    laptop, devbox = pair
    there, workspace = devbox.history, laptop.workspace()
    there.run_claude(
        there.claude("Clean up").call("Bash", command="rm -rf dist"), "waiting", "permission prompt"
    )
    limited = there.claude("Port it").api_error("Limit reached")
    there.run_claude(limited, "idle")
    there.run_claude(there.claude("Rebuild", ago=60), "busy")
    laptop.sync()
    unsynced = there.claude("Add search", "Added.")
    there.run_claude(unsynced, "idle")

    assert status_line(current_status(workspace)) == "1 waiting, 1 at limit, 1 to review, 1 working"
    listing = find_entries(workspace, View(), "keyword")
    assert [(each.need and each.need.need, each.live.state) for each in listing.entries] == [
        ("approval", "waiting"),
        ("limit", "idle"),
        (None, "working"),
    ]
    assert listing.elsewhere == ["devbox has 1 session in the queue that `backtrail sync` has yet to fetch."]
    assert "on devbox, and is not here yet" in laptop.run("diff", unsynced.id, code=2).stderr
    note_carried_on(workspace, laptop.trail().session(limited.id))
    assert status_line(current_status(workspace)) == "1 waiting, 1 to review, 1 working, 1 idle"

    end(devbox.sshd)
    assert status_line(current_status(workspace)) == "devbox unknown"
    assert (
        find_entries(workspace, View(), "keyword").elsewhere[0].startswith("What runs on devbox is unknown")
    )
    assert "What runs on devbox is unknown" in open_session(workspace, None).message
    assert "ssh did not get through" in laptop.run("status").stdout


def test_the_round_attaches_to_the_pane_there_and_resumes_the_dead_there(pair, machine):
    laptop, devbox = pair
    agents, desk = machine.tmux("agents"), machine.tmux("desk")
    waiting, dead = devbox.history.claude("Clean up"), devbox.history.claude("Migrate")
    agents.start("agents", "sleep", "900")
    pid, pane = agents("new-window", "-dP", "-F#{pane_pid} #{pane_id}", "sleep", "900").split()
    devbox.history.run_claude(waiting, "waiting", process=SimpleNamespace(pid=int(pid)))
    end(devbox.history.run_claude(dead, "busy"))
    # A terminal that was left attached over there is not the one that the user is at.
    desk.start("left open", "env", "-u", "TMUX", *agents.argv, "attach")
    until(lambda: agents("list-clients"))
    workspace = laptop.workspace()

    def go_next(name):
        opened = open_session(workspace, None)
        desk.start(name, "env", f"PATH={laptop.env['PATH']}", *opened.attach.argv)

    go_next("first")
    until(lambda: agents("list-clients", "-F", "#{pane_id}").split() == [pane, pane])
    go_next("second")
    started = devbox.history.home / "started"
    assert until(lambda: started.exists() and started.read_text()) == f"--resume {dead.id}\n"


def test_a_death_there_is_announced_and_a_lost_connection_repeats_nothing(computers, monkeypatch):
    monkeypatch.setattr(looking, "_RETRY_SECONDS", 0.1)
    laptop, devbox = computers("laptop", "box")
    start, _, port = devbox.serve_ssh(laptop).rpartition(":")
    devbox.history.run_claude(devbox.history.claude("Clean up"), "waiting", "permission prompt")
    process = devbox.history.run_claude(devbox.history.claude("Migrate"), "busy")
    with Cutter(int(port)) as cutter:
        laptop.trail().add_remote("devbox", f"{start}:{cutter.port}")
        watcher, heard = Watcher(laptop.workspace()), []

        def watch_until(line):
            def is_shown():
                heard.extend(notice.headline for notice in getattr(watcher.poll(), "notices", ()))
                return status_line(watcher.status) == line

            until(is_shown)

        watch_until("1 waiting, 1 working")
        heard.clear()
        cutter.budget = 1
        watch_until("devbox unknown")
        cutter.budget = 0
        watch_until("1 waiting, 1 working")
        end(process)
        watch_until("1 waiting, 1 died")
    assert heard == ["Claude Code died in mid-task in shop on devbox"]
