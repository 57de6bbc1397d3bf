import time

import pytest

from backtrail.features.recap.build import build_recap
from tests.support.history import DAY, HOUR


def shown(cli):
    return sorted(session["title"] for card in cli.json("recap")["projects"] for session in card["sessions"])


@pytest.mark.parametrize("verb", ["done", "snooze"])
def test_a_session_stays_aside_until_it_has_new_activity(history, cli, verb):
    session = history.claude("Unfinished").todos(More="pending")
    cli.run(verb, session.id[:8])
    session.title("Unfinished")
    assert (shown(cli), cli.json("recap")["set_aside"], len(cli.sessions())) == ([], 1, 1)
    session.prompt("Carry on")
    assert shown(cli) == ["Unfinished"]


def test_undo(history, cli):
    session = history.claude("Work")
    cli.run("done", session.id)
    assert cli.json("done", session.id, "--undo")["changed"]
    assert shown(cli) == ["Work"]
    assert "was not set aside" in cli.run("done", session.id, "--undo").stdout


@pytest.mark.parametrize(("verb", "afterwards"), [("done", ["New"]), ("snooze", ["New", "Old"])])
def test_a_project_comes_back_with_a_new_session(history, cli, verb, afterwards):
    history.claude("Old", ago=2 * HOUR)
    cli.run(verb, "--project", "SHOP")
    assert shown(cli) == []
    history.codex("New")
    assert shown(cli) == afterwards


def test_a_project_can_be_named_by_path_or_by_one_of_its_sessions(history, cli):
    session = history.claude("Work")
    targets = [
        cli.json("done", *how)["target"] for how in (["--project", session.cwd], [session.id, "--project"])
    ]
    assert targets == [session.cwd] * 2
    assert "No project is called" in cli.json("done", "--project", "nowhere", code=2)["error"]


def test_a_snooze_longer_than_the_window_still_comes_back(history, cli, workspace, monkeypatch):
    cli.run("snooze", history.claude("Later").id, "--until", "2w")
    now = time.time()
    for days, cards in ((13, 0), (15, 1)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * DAY)
        assert len(build_recap(workspace).projects) == cards


def test_a_waiting_session_is_never_hidden(history, cli):
    session = history.claude("Work")
    cli.run("done", session.id)
    history.run_claude(session, "waiting")
    assert len(cli.json("recap")["waiting"]) == 1


@pytest.mark.parametrize("until", ["2001-01-01", "soon", "99999999999999d"])
def test_a_bad_time_is_refused(history, cli, until):
    assert "3d" in cli.json("snooze", history.claude("Work").id, "--until", until, code=2)["error"]
