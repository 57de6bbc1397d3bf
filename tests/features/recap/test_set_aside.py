import time

import pytest

from backtrail.features.recap.build import build_recap
from backtrail.features.recap.set_aside import list_set_aside, restore, set_aside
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


def titles(workspace):
    return sorted(each.title for each in list_set_aside(workspace).sessions)


def test_the_list_gives_reasons_and_times(history, cli):
    done, later = history.claude("Finished"), history.claude("Later", cwd=history.project("blog"))
    history.claude("Untouched")
    assert "Nothing is set aside" in cli.run("list", "--set-aside").stdout
    cli.run("done", done.id)
    cli.run("snooze", "--project", "blog", "--until", "3d")

    held = cli.json("list", "--set-aside")
    assert [each["id"] for each in held["sessions"]] == [later.id, done.id]
    assert [(mark["scope"], mark["name"], mark["reason"], bool(mark["until"])) for mark in held["marks"]] == [
        ("project", "blog", "snoozed", True),
        ("session", "Finished", "done", False),
    ]
    first, second = cli.run("list", "--set-aside").stdout.splitlines()
    assert ("project snoozed just now, until" in first, "done just now" in second) == (True, True)


def test_one_session_comes_back_from_a_project_that_is_set_aside(history, workspace):
    wanted = history.claude("Wanted")
    history.claude("Other")
    set_aside(workspace, "shop", "project")
    assert set_aside(workspace, wanted.id, "session", undo=True).message == "“Wanted” is back on the recap."
    assert titles(workspace) == ["Other"]
    assert not set_aside(workspace, wanted.id, "session", undo=True).changed

    set_aside(workspace, "shop", "project", until=time.time() + DAY)
    assert titles(workspace) == ["Other", "Wanted"]
    restore(workspace, "project", wanted.cwd)
    assert titles(workspace) == ["Other"]
    set_aside(workspace, "shop", "project")
    assert titles(workspace) == ["Other", "Wanted"]


def test_done_outlasts_a_snooze_however_that_ends(history, workspace, monkeypatch):
    history.claude("Old", ago=2 * HOUR)
    set_aside(workspace, "shop", "project")
    history.claude("New")
    workspace.refresh()
    tomorrow = time.time() + DAY

    set_aside(workspace, "shop", "project", until=tomorrow)
    assert titles(workspace) == ["New", "Old"]
    assert "stays done" in set_aside(workspace, "shop", "project", until=tomorrow, undo=True).message
    assert titles(workspace) == ["Old"]

    set_aside(workspace, "shop", "project", until=tomorrow)
    monkeypatch.setattr(time, "time", lambda: tomorrow + 1)
    (mark,) = list_set_aside(workspace).marks
    assert (mark.reason, titles(workspace)) == ("done", ["Old"])
    restore(workspace, mark.scope, mark.target)
    assert titles(workspace) == []


def test_the_message_says_that_a_waiting_session_stays(history, workspace):
    session = history.claude("Work")
    history.run_claude(session, "waiting")
    result = set_aside(workspace, "shop", "project", until=time.time() + DAY)
    assert (result.waiting, result.message.endswith("except for 1 session waiting on you.")) == (
        [session.id],
        True,
    )
    assert "stays on the recap" in set_aside(workspace, session.id, "session").message
