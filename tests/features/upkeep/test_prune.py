import os
import pty
import shutil

import pytest

from backtrail.core.workspace import Workspace
from backtrail.features.upkeep.routine import after_recap
from tests.support.history import DAY, git
from tests.support.sandbox import texts

OLD = 100 * DAY


def verdicts(cli, *arguments):
    return {v["id"]: (v["keep"], v["reason"]) for v in cli.json("prune", *arguments)["verdicts"]}


def test_the_first_rule_that_fits_decides(history, cli):
    gone = history.project("gone")
    pinned = history.claude("pinned", "Done.", cwd=gone, ago=OLD)
    open_todo = history.claude("todo", cwd=gone, ago=OLD).todos(add_tests="in_progress")
    orphan = history.claude("orphan", "Done.", cwd=gone)
    recent = history.codex("recent", "Done.", ago=89 * DAY)
    planned = (
        history.claude("planned", ago=OLD + 60)
        .plan("## Next steps\n1. Create `missing.py`")
        .todos(a="completed")
    )
    cli.run("pin", pinned.id)
    gone.rmdir()
    expected = {
        pinned.id: (True, "pinned"),
        open_todo.id: (True, "has an open todo"),
        orphan.id: (False, "project directory is gone"),
        recent.id: (True, "active within 90 days"),
        planned.id: (False, "idle for 100 days"),
    }

    assert verdicts(cli, "--dry-run") == expected
    assert "Would drop 2 of 5 sessions." in cli.run("prune", "--dry-run").stdout
    assert verdicts(cli) == expected
    assert {session["id"] for session in cli.sessions()} == {pinned.id, open_todo.id, recent.id}


def test_max_age_days_moves_the_limit(history, configure, cli):
    session = history.claude("fix the build", "Fixed.", ago=8 * DAY + 60)
    configure("max_age_days = 7")

    assert verdicts(cli, "--dry-run") == {session.id: (False, "idle for 8 days")}


def test_a_folder_that_may_come_back_is_not_gone(history, home, cli):
    (home / "nas").mkdir()
    (home / ".codex/worktrees").mkdir(parents=True)
    folders = [
        "/Volumes/Backtrail Test Disk/shop",
        "/home/backtrail-test-user/shop",
        "/mnt/backtrail-test-disk/shop",
        "/backtrail-test-container/shop",
        "C:\\Users\\me\\shop",
        home / "nas/projects/shop",
        home / ".codex/worktrees/a1b2/shop",
        history.project("ghp_" + "a1B2" * 9),
    ]
    sessions = {history.claude("fix the build", "Fixed.", cwd=folder).id: folder for folder in folders}

    assert [sessions[each] for each, (keep, _) in verdicts(cli).items() if not keep] == []


@pytest.mark.parametrize("read_first", [True, False])
def test_a_removed_worktree_is_gone_only_with_its_repository(read_first, history, cli):
    repository, worktree = history.repository(), history.home / "code" / "shop-fix"
    history.project("another")
    git(repository, "worktree", "add", worktree)
    history.claude("on main", "Done.", cwd=repository)
    session = history.claude("on the branch", "Done.", cwd=worktree)
    if read_first:
        cli.run("index")
        git(repository, "worktree", "remove", worktree)
    else:
        shutil.rmtree(worktree)
    assert verdicts(cli, "--dry-run")[session.id][0]

    shutil.rmtree(repository)

    assert verdicts(cli, "--dry-run")[session.id] == (False, "project directory is gone")


def test_a_pruned_session_returns_whole_but_only_with_new_activity(history, cli):
    session = history.claude("first", "One.", ago=OLD)
    session.subagent("look it up", "Found.")
    assert list(verdicts(cli)) == [session.id]
    session.path.touch()
    cli.run("index", "--full")
    assert cli.json("search", "found")["hits"] == cli.sessions("--all") == []

    session.later().prompt("second").reply("Two.")

    assert texts(cli.show(session), "user") == ["first", "second"]


def test_a_fork_keeps_the_shared_turns_of_its_pruned_parent_searchable(history, cli):
    parent = history.claude("plan the zanzibarq merger", "Planned.", ago=OLD)
    fork = parent.fork().later().prompt("go on").reply("Done.")
    cli.run("search", "zanzibarq")

    cli.run("prune")

    assert [hit["id"] for hit in cli.json("search", "zanzibarq")["hits"]] == [fork.id]


def test_dropping_the_only_copy_is_warned_of_and_asked_about_on_a_terminal(history, cli):
    session = history.claude("fix the build", "Fixed.", ago=OLD)
    cli.run("index")
    session.path.unlink()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")

    assert "would drop the only copy of 1 session" in cli.run("prune", "--dry-run").stderr
    assert "Dropped 0" in cli.run("prune", input=None, stdin=terminal).stdout
    assert "dropped the only copy" in cli.run("prune", "--yes", input=None, stdin=terminal).stderr
    assert cli.sessions() == []


def test_pruning_runs_by_itself_only_when_asked_and_once_a_day(history, configure):
    def recap():
        with Workspace() as workspace:
            workspace.refresh()
            return after_recap(workspace), workspace.refresh().sessions

    assert recap() == ([], 0)
    history.claude("fix the build", "Fixed.", ago=OLD)
    [tip], stored = recap()
    assert ("schedule --hourly" in tip, stored) == (True, 1)
    assert recap() == ([], 1)

    configure("auto_prune = true")
    assert recap() == (["Pruned 1 session, as auto_prune is on."], 0)
    history.claude("fix the tests", "Fixed.", ago=OLD)
    assert recap() == ([], 1)


@pytest.mark.parametrize("command", [("index",), ("recap", "--no-open", "--no-llm")])
def test_the_recap_and_index_honour_auto_prune(command, history, configure, cli):
    history.claude("fix the build", "Fixed.", ago=OLD).backdate()
    recent = history.claude("fix the tests", "Fixed.")
    configure("auto_prune = true")

    assert "Pruned 1 session" in cli.run(*command).stderr
    assert [session["id"] for session in cli.sessions()] == [recent.id]
