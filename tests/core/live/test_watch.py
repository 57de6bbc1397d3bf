import json
import signal

import pytest

from backtrail.core.live.notices import Notice
from backtrail.core.live.notify import Notifier
from backtrail.core.live.status import current_status
from backtrail.core.live.watch import Watcher
from tests.support.history import DAY
from tests.support.running import Lines, end, until


@pytest.fixture
def notices(workspace):
    """Polls until the watcher has settled, and gives the kinds of notice since the last call."""
    watcher = Watcher(workspace)

    def poll():
        changes = [watcher.poll() for _ in range(4)]
        assert changes[-1] is None
        return [notice.kind for change in changes if change for notice in change.notices]

    poll.watcher = watcher
    return poll


def test_one_notice_for_each_wait_and_each_ending(history, notices):
    session = history.claude("deploy").call("Bash", command="make")
    process = history.run_claude(session, "waiting")
    assert notices() == []

    def become(status):
        history.run_claude(session, status, process=process, since_ago=0)
        return notices()

    assert become("busy") == []
    assert become("waiting") == ["waiting"]
    session.result().call("Bash", command="make install")
    assert become("waiting") == ["waiting"]
    session.title("Deploying")
    assert notices() == []
    session.result().reply("Deployed.")
    assert become("idle") == ["finished"]
    session.prompt("a turn too short to be seen working").reply("Yes.")
    assert become("idle") == ["finished"]
    assert become("shell") == []
    session.prompt("again")
    assert become("busy") == []
    session.prompt("[Request interrupted by user]")
    assert become("idle") == []
    session.prompt("and again").api_error("Limit reached")
    assert become("idle") == ["limit"]
    end(process)
    assert notices() == []
    assert notices.watcher.status.sessions == []


def test_a_short_turn_is_announced_though_its_transcript_lags(history, notices):
    session = history.claude("explain", "It is an LRU.")
    process = history.run_claude(session, "idle")
    notices()
    history.run_claude(session, "idle", process=process, since_ago=0)
    assert notices() == []
    session.prompt("and its size?").reply("128.")
    assert notices() == ["finished"]


def test_a_first_turn_that_was_over_when_first_seen_is_announced(history, notices):
    notices()
    history.run_claude(history.claude("resumed", "Long done."), "idle")
    assert notices() == []
    history.run_claude(history.claude("explain", "It is an LRU.", ago=0), "idle")
    assert notices() == ["finished"]


def test_a_prompt_taken_back_before_any_reply_has_not_finished(history, notices):
    session = history.claude("deploy")
    process = history.run_claude(session, "busy")
    notices()
    for since in (60, 30):
        history.run_claude(session, "idle", process=process, since_ago=since)
        assert notices() == []


def test_a_menu_that_the_user_opened_is_no_prompt_but_a_dialog_in_a_turn_is(history, notices):
    session = history.claude("explain", "It is an LRU.")
    process = history.run_claude(session, "idle")
    notices()
    for since, status in ((60, ("waiting", "dialog open")), (30, ("idle",))):
        history.run_claude(session, *status, process=process, since_ago=since)
        assert notices() == []
        assert [need.need for need in notices.watcher.status.queue] == ["review"]
    history.run_claude(session.prompt("go on"), "waiting", "dialog open", process=process)
    assert notices() == ["waiting"]


def test_a_limit_written_after_the_status_is_not_called_finished(history, notices):
    session = history.claude("deploy")
    process = history.run_claude(session, "busy")
    notices()
    history.run_claude(session, "idle", process=process)
    assert notices.watcher.poll().notices == []
    session.api_error("Limit reached")
    assert notices() == ["limit"]


def test_resuming_a_killed_session_is_not_an_ending(history, notices):
    notices()
    session = history.claude("deploy").call("Bash", command="make")
    process = history.run_claude(session, None)  # the status file comes before its status
    assert notices() == []
    session.result("interrupted", failed=True)
    history.run_claude(session, "idle", process=process)
    assert notices() == []


def test_a_run_that_exits_has_finished_but_a_killed_one_has_died(history, machine, notices):
    done, killed = history.codex("first"), history.codex("second")
    holders = [machine.codex(done), machine.codex(killed)]
    notices()
    done.reply("Done.")
    for holder in holders:
        end(holder)
    assert sorted(notices()) == ["died", "finished"]


def test_a_guessed_session_finishes_when_its_transcript_says_so(history, machine, notices):
    thread = history.codex("first", ago=20)
    machine.agent("codex", cwd=thread.cwd)
    assert notices() == []
    thread.reply("Done.")
    assert notices() == ["finished"]
    newer = history.codex("a new session in the same process", ago=5)
    until(lambda: notices.watcher.poll() and notices.watcher.status.sessions[0].id == newer.id)


def test_a_question_in_prose_is_announced_as_one(history, notices):
    session = history.claude()
    session.branch = "fix/red"
    process = history.run_claude(session.prompt("run the tests"), "busy")
    notices()
    session.reply("Tests are red on main. Shall I revert the last commit?")
    history.run_claude(session, "idle", process=process)
    (notice,) = notices.watcher.poll().notices
    assert notice.headline == "Claude Code has a question in shop (fix/red)"
    assert notice.body.endswith("Shall I revert the last commit?")


def test_a_death_is_announced_once_and_dated_when_it_was_seen(history, notices):
    session = history.claude("deploy", ago=3 * DAY).call("Bash", command="make deploy")
    process = history.run_claude(session, "waiting", since_ago=3 * DAY)
    notices()
    end(process)
    assert (notices(), notices()) == (["died"], [])
    (need,) = notices.watcher.status.queue
    assert (need.need, need.detail) == ("restart", "Bash: make deploy")


def test_a_silent_agent_that_vanishes_in_a_call_is_guessed_dead(history, machine, notices):
    thread = history.codex("first", ago=20).call("exec_command", cmd="make")
    process = machine.agent("codex", cwd=thread.cwd)
    notices()
    end(process)
    assert notices() == ["died"]
    assert [(need.need, need.certain) for need in notices.watcher.status.queue] == [("restart", False)]


def test_an_unchanged_machine_costs_no_refresh(history, workspace, notices, monkeypatch):
    history.run_claude(history.claude("deploy"), "waiting")
    notices()
    monkeypatch.setattr(workspace, "refresh", lambda *_: pytest.fail("refreshed"))
    assert notices() == []


def test_the_command_notifies_and_ends_cleanly(history, machine, cli):
    sent = machine.install("notify-send")
    session = history.claude("--help <b>me</b>")
    process = history.run_claude(session, "busy")
    watch = machine.own(cli.start("status", "--notify", "--json"))
    lines = Lines(watch)
    lines.wait_for(lambda line: json.loads(line)["sessions"][0]["live"]["state"] == "working")

    session.call("Bash", command="rm -r build && make")
    history.run_claude(session, "waiting", "permission prompt", process=process)
    lines.wait_for(lambda line: '"waiting"' in line)
    watch.send_signal(signal.SIGTERM)

    assert watch.wait() == 0
    assert [call["argv"][1:] for call in sent()] == [
        [
            "--",
            "Claude Code is waiting in shop",
            "--help &lt;b&gt;me&lt;/b&gt;\npermission prompt: rm -r build &amp;&amp; make",
        ]
    ]


def test_two_notifiers_send_one_notification(history, machine, workspace):
    history.run_claude(history.claude("deploy"), "waiting")
    notice = Notice("waiting", current_status(workspace).sessions[0])
    with Notifier(workspace) as second:
        with Notifier(workspace) as first:
            assert not first.send(notice)
            assert "notify-send" in workspace.warnings[0]
            sent = machine.install("osascript")
            assert first.send(notice)
            assert second.send(notice)
            assert len(sent()) == 1
        second.send(notice)
    assert [call["argv"][-2] for call in sent()] == ["Claude Code is waiting in shop"] * 2


def test_a_terminal_is_redrawn_in_place(history, machine, cli, monkeypatch):
    monkeypatch.setenv("LINES", "60")  # left over from a larger window
    session = history.claude("add the search box")
    process = history.run_claude(session, "busy")
    tmux = machine.tmux()
    tmux.start(
        "watch",
        "sh",
        "-c",
        'trap : INT; echo before; "$@"; echo "exit $?"; sleep 900',
        "-",
        *cli.argv,
        "status",
        "--watch",
    )
    until(lambda: "1 working" in tmux.screen("watch"))

    history.run_claude(session, "waiting", "permission prompt", process=process)
    until(lambda: "permission prompt" in tmux.screen("watch"))
    screen = tmux.screen("watch")
    assert (screen.count("add the search box"), "working" in screen) == (1, False)

    tmux("send-keys", "-t", "watch", "C-c")
    until(lambda: "exit" in tmux.screen("watch"))
    assert tmux.screen("watch").split() == ["before", "exit", "0"]
