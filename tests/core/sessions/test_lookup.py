import pytest

from backtrail.core.sessions.filters import Filters
from backtrail.core.sessions.lookup import find_session
from backtrail.errors import NotFound
from backtrail.features.browse.listing import filter_choices, list_sessions
from tests.support.history import DAY, HOUR, git


def ids(workspace, **filters):
    return [each.id for each in list_sessions(workspace, Filters.parse(**filters)).sessions]


def test_last_is_the_newest_of_this_project_or_else_of_all(history, home, workspace, monkeypatch):
    with pytest.raises(NotFound, match="no session yet"):
        find_session(workspace, "last")
    shop = history.repository()
    git(shop, "worktree", "add", home / "tree")
    (home / "tree" / "src").mkdir()
    history.claude("older", ago=3 * HOUR)
    own = history.claude("newer", ago=2 * HOUR)
    elsewhere = history.codex("newest", cwd=history.project("blog"), ago=HOUR)
    workspace.refresh()
    for folder, expected in ((shop, own), (home / "tree" / "src", own), (home, elsewhere)):
        monkeypatch.chdir(folder)
        assert find_session(workspace, "last").id == expected.id


def test_claude_names_claude_code(history, workspace, cli):
    session = history.claude("one")
    history.codex("two")
    assert ids(workspace, source="claude") == [session.id]
    assert find_session(workspace, f"claude:{session.id[:8]}").id == session.id
    assert len(cli.json("recap", "--source", "claude")["projects"][0]["sessions"]) == 1


def test_a_branch_narrows_the_list(history, workspace, cli):
    history.claude("on main")
    feature = history.claude()
    feature.branch = "fix/cart"
    feature.prompt("on a branch")
    assert [each["id"] for each in cli.json("list", "--branch", "fix/cart")["sessions"]] == [feature.id]
    assert set(filter_choices(workspace, "shop").branches) == {"main", "fix/cart"}


def test_dates_go_by_when_the_turns_happened(history, workspace):
    session = history.claude("begun long ago", "Yes.", ago=20 * DAY)
    session.later().prompt("and picked up today")
    assert ids(workspace, since="21d", until="19d") == ids(workspace, until="19d") == [session.id]
    assert ids(workspace, since="1d") == [session.id]
    assert ids(workspace, since="15d", until="5d") == ids(workspace, until="25d") == []
