import shlex
import shutil
import subprocess

from backtrail.core.notes.create import create_note
from tests.support.history import DAY, HOUR, git
from tests.support.sandbox import copy_writable, shared


def cards(cli, *arguments):
    return cli.json("recap", *arguments)["projects"]


def test_order_and_what_survives_the_limit(history, cli):
    def start(name, hours):
        return history.claude(f"Work on {name}", cwd=history.project(name), ago=hours * HOUR)

    start("newest", 1).reply("Done.")
    start("older", 2).reply("Done.")
    start("stopped", 3)
    start("todos", 4).todos(More="pending").reply("Done.")
    history.run_claude(start("running", 5), "busy")
    history.run_claude(start("waiting", 6), "waiting")
    urgent = ["waiting", "running", "todos", "stopped"]

    assert [card["name"] for card in cards(cli)] == [*urgent, "newest", "older"]
    assert [card["name"] for card in cards(cli, "--limit", 5)] == [*urgent, "newest"]
    limited = cli.json("recap", "--limit", 1)
    assert ([card["name"] for card in limited["projects"]], limited["more_projects"]) == (urgent, 2)


def test_a_card_has_four_sessions_and_counts_the_rest(history, cli):
    for number in range(6):
        history.codex(f"Task number {number}", "Done.", ago=HOUR * (number + 1))
    history.claude("Another agent", "Done.", ago=9 * HOUR)
    [card] = cards(cli)
    assert (len(card["sessions"]), card["more_sessions"]) == (4, 3)
    assert len(cards(cli, "--group", "session")) == 7
    assert [card["name"] for card in cards(cli, "--group", "session", "--source", "claude-code")] == [
        "Another agent"
    ]


def test_worktrees_and_subfolders_group_under_their_repository(history, cli, home):
    repository, worktree = history.repository(), home / "trees/wishlist"
    git(repository, "worktree", "add", "-b", "wishlist", worktree)
    (repository / "api").mkdir()
    (worktree / "new file.txt").touch()
    history.claude("In a subfolder", "Done.", cwd=repository / "api")
    linked = history.codex("In a worktree", "Done.", cwd=worktree, ago=2 * HOUR)

    [card] = cards(cli)
    assert (card["name"], card["path"]) == ("shop", str(repository))
    assert [(tree["branch"], tree["uncommitted_files"]) for tree in card["worktrees"]] == [
        ("main", []),
        ("wishlist", ["new file.txt"]),
    ]

    git(repository, "worktree", "remove", "--force", worktree)
    linked.prompt("More")
    [card] = cards(cli)
    assert card["worktrees"][1]["problem"] == "removed"


def test_projects_with_one_name_or_under_a_dotfiles_repository_stay_apart(history, cli, home):
    git(home, "init")
    history.claude("One", cwd=history.project("a/api"))
    history.claude("Two", cwd=history.project("b/api"))
    assert [card["name"] for card in cards(cli)] == ["api", "api"]


def test_unpushed_commits_with_and_without_an_upstream(history, cli, home):
    repository = history.repository()
    history.claude("Work", "Done.", cwd=repository)
    assert cards(cli)[0]["git"]["unpushed"] is None
    git(home, "init", "--bare", "remote.git")
    git(repository, "remote", "add", "origin", home / "remote.git")
    git(repository, "push", "-u", "origin", "main")
    git(repository, "commit", "--allow-empty", "-m", "One")
    assert cards(cli)[0]["git"]["unpushed"] == 1
    git(repository, "switch", "-c", "topic")
    git(repository, "commit", "--allow-empty", "-m", "Two")
    assert (cards(cli)[0]["git"]["branch"], cards(cli)[0]["git"]["unpushed"]) == ("topic", 2)


def test_a_git_that_hangs_or_is_absent_costs_only_the_git_state(history, cli, home, monkeypatch):
    history.claude("Work", "Done.", cwd=history.repository())
    sleep = shutil.which("sleep")
    monkeypatch.setenv("PATH", str(home))
    assert cards(cli)[0]["git"]["problem"] == "git is not installed"
    (home / "git").write_text(f"#!/bin/sh\nexec {sleep} 60\n")
    (home / "git").chmod(0o755)
    assert "did not answer" in cards(cli)[0]["git"]["problem"]


def test_todos_merge_with_the_newest_status_and_never_blend_with_plan_steps(history, cli):
    history.claude("First", ago=3 * HOUR).todos(Add_retries="pending", Add_a_cache="pending").reply("Later.")
    newer = history.claude("Second").todos(Add_retries="completed")
    newer.plan("## Build order\n1. Create `cache.py`").reply("Retries are in.")
    [card] = cards(cli)
    assert card["todos"] == [
        {"text": "Add a cache", "status": "open"},
        {"text": "Add retries", "status": "done"},
    ]
    assert card["plan_steps"] == [{"text": "Create `cache.py`", "status": "outstanding"}]
    assert card["next_step"] == "Add a cache."


def test_only_outstanding_plan_steps_become_the_next_step(history, cli):
    history.claude("Plan it").plan("## Next steps\n- Ask legal\n- Create `terms.md`").reply("Planned.")
    assert "terms.md" in cards(cli)[0]["next_step"]
    (history.project() / "terms.md").touch()
    [card] = cards(cli)
    assert "legal" not in card["summary"] + card["next_step"]
    assert "terms.md" not in card["summary"] + card["next_step"]


def test_a_failed_last_test_is_said_whatever_the_reply_claims(history, cli):
    session = (
        history.claude("Fix it").shell("pytest -q", "1 failed", failed=True).shell("ls").reply("All done!")
    )
    [card] = cards(cli)
    assert [finding["text"] for finding in card["evidence"]] == ["The last test command failed: `pytest -q`"]
    assert card["next_step"] == "Fix the failing tests."

    history.codex("Fix it properly", ago=60).shell("pytest", "3 passed").reply("Fixed.")
    assert cards(cli)[0]["evidence"] == []
    session.later().shell("pytest | tail -1", "2 failed, 1 passed in 0.1s")
    assert cards(cli)[0]["evidence"][0]["kind"] == "tests_failed"


def test_the_sessions_own_uncommitted_edits_are_named(history, cli):
    repository = history.repository()
    (repository / "new").mkdir()
    for name in ("new/mine.py", "someone-elses.py"):
        (repository / name).touch()
    history.claude("Edit", cwd=repository).edit("new/mine.py").edit("README.md").reply("Done.")
    assert [finding["text"] for finding in cards(cli)[0]["evidence"]] == [
        "This session’s edits are still uncommitted: `mine.py`"
    ]
    git(repository, "add", "new")
    git(repository, "commit", "-m", "Mine")
    assert cards(cli)[0]["evidence"] == []


def test_a_projects_notes_are_on_its_card(history, cli, workspace, state):
    history.claude("Work", "Done.")
    history.claude("Other work", "Done.", cwd=history.project("blog"), ago=2 * HOUR)
    create_note(
        workspace, "We round half to even.", title="Rounding rule", project_path=str(history.project())
    )
    assert [[note["title"] for note in card["notes"]] for card in cards(cli)] == [["Rounding rule"], []]
    assert "Rounding rule" in (state / "recap.html").read_text()


def test_the_resume_command_is_safe_to_paste(history, cli, home, monkeypatch):
    folder = history.project("it's $(touch oops); café")
    session = history.claude("Work", "Done.", cwd=folder)
    (home / "claude").write_text('#!/bin/sh\npwd; echo "$@"\n')
    (home / "claude").chmod(0o755)
    command = cards(cli)[0]["sessions"][0]["resume_command"]
    monkeypatch.setenv("PATH", str(home))
    ran = subprocess.run(["/bin/sh", "-c", command], capture_output=True, text=True)
    assert ran.stdout == f"{folder}\n--resume {session.id}\n"
    assert shlex.split(command)[1] == str(folder)


def test_an_empty_recap_says_where_it_looked_and_how_to_widen(history, cli):
    printed = cli.run().stdout
    assert "~/.claude/projects (not found)" in printed
    assert "backtrail demo" in printed

    history.claude("Old work", "Done.", ago=20.5 * DAY).backdate()
    assert "There is older history" in cli.run().stdout
    cli.run("index")
    assert "backtrail --days 22" in cli.run().stdout
    assert len(cards(cli, "--days", 22)) == 1


def test_a_real_transcripts_card_gives_the_goal_and_where_it_stopped(cli, home):
    copy_writable(shared("samples/public/claude-code"), home / ".claude/projects/public")
    found = {
        card["sessions"][0]["id"]: card
        for card in cards(cli, "--days", 36500, "--group", "session", "--limit", 99)
    }
    card = found["example-claude-code"]
    assert card["summary"].startswith("Goal: Make the colors green and yellow.")
    assert "You interrupted it" in card["summary"]
    assert card["next_step"] == "Update EvalBar.tsx to use new player colors."
    assert len(found["b3a7bd3c-5a10-4e7b-8ff0-7fc0cd6d1093"]["sessions"][0]["subagent_ids"]) == 4
    assert found["b02ed4d8-1f00-45cc-949f-3ea63b2dbde2"]["sessions"][0]["message_count"] == 2
