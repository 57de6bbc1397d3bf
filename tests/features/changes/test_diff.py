import os
import pty
import subprocess
import sys

import pytest

from backtrail.errors import NotFound
from backtrail.features.changes.diff import diff
from tests.support.history import git


def test_a_diff_has_the_edits_of_the_session_and_its_subagents_and_its_commits(history, cli):
    session = history.claude("Round the rates").edit("src/rates.py", old="up\n", new="even\n")
    child = session.subagent("Fix the docs").edit("docs/rates.md", old="a\n", new="b\nc\n")
    session.clock = child.clock
    session.edit("broken.py", old="a", new="b", failed=True).edit(".env", old="", new="KEY=walrus\n")
    session.shell("git commit -am Round", "[main 1a2b3c4] Round\n 2 files changed")
    session.shell("gh pr create --fill", "https://github.com/acme/shop/pull/7\n")

    found = cli.json("diff", session.id)
    printed = cli.run("diff", session.id).stdout

    assert [(edit["session_id"], edit["added"]) for edit in found["edits"]] == [
        (session.id, 1),
        (child.id, 2),
        (session.id, 1),
    ]
    assert [(commit["hash"], commit["certain"]) for commit in found["commits"]] == [("1a2b3c4", True)]
    assert [each["url"] for each in found["pull_requests"]] == ["https://github.com/acme/shop/pull/7"]
    assert "--- a/src/rates.py\n+++ b/src/rates.py\n@@ -1,1 +1,1 @@\n-up\n+even\n" in printed
    assert f"of subagent {child.id}" in printed
    assert "The diff was not kept" in printed
    assert "walrus" not in printed
    assert " docs/rates.md | 3 ++-\n" in cli.run("diff", session.id, "--stat").stdout


def test_a_path_or_a_turn_narrows_it(history, workspace):
    session = history.claude("First").edit("api/a.py", new="1").edit("api-old/a.py", new="2").reply("Done.")
    session.prompt("Second").subagent("Help").edit("b.py", new="3")

    def paths(*path, **options):
        edits = diff(workspace, session.id, *path, **options).edits
        return [os.path.relpath(edit.path, session.cwd) for edit in edits]

    assert paths("api") == paths("~/code/shop/api/a.py") == paths(turn=2) == ["api/a.py"]
    assert paths("a.py") == paths(turn=1) == ["api/a.py", "api-old/a.py"]
    assert paths(turn=5) == ["b.py"]
    assert paths("pi/a.py") == paths(turn=4) == []
    with pytest.raises(NotFound, match="no turn 9"):
        paths(turn=9)


def test_a_silent_commit_is_inferred_only_from_its_time_and_its_message(history, workspace):
    shop = history.repository()
    git(shop, "commit", "--allow-empty", "-m", "Don't round twice")
    made = git(shop, "rev-parse", "HEAD").strip()
    command = """git commit -qm 'Don'"'"'t round twice'"""
    author = history.claude("Commit", ago=2).shell(command).reply("Done.")
    earlier = history.claude("Commit").shell(command).reply("Done.")
    other = history.claude("Commit", ago=2).shell("git commit -qm 'Something else'").reply("Done.")
    unsure = history.claude("Commit", ago=2).shell("git commit -q -F message.txt").reply("Done.")
    reader = history.claude("Look", ago=2).shell("git log --grep commit", f"{made} Don't round twice")

    (commit,) = diff(workspace, author.id).commits
    assert (commit.hash, commit.subject, commit.turn, commit.certain) == (made, "Don't round twice", 2, False)
    assert [diff(workspace, each.id).commits for each in (earlier, other, unsure, reader)] == [[]] * 4


def test_without_the_repository_a_listing_in_the_same_call_names_the_commit(history, workspace):
    command = "git commit -q -m 'Cache rates'; git log --oneline -2"
    session = history.claude("Commit").shell(command, "1a2b3c4 (HEAD -> main) Cache rates\n5d6e7f8 Start")
    session.shell("git commit -q -m 'Nothing new'; git log --oneline -1", "5d6e7f8 Start")

    assert [(each.hash, each.certain) for each in diff(workspace, session.id).commits] == [("1a2b3c4", False)]


def test_a_session_from_before_diffs_were_kept_says_so(history, workspace, cli):
    session = history.claude("Round the rates").edit("rates.py")
    workspace.refresh()
    session.path.unlink()
    workspace.store.rows("DELETE FROM edits; UPDATE sessions SET has_work = 0")

    assert diff(workspace, session.id).recorded is False
    assert "changes were not recorded" in cli.run("diff", session.id).stdout
    assert "the changes of 1 session were not recorded" in cli.run("log").stdout


def test_on_a_terminal_it_is_coloured_and_goes_through_the_pager(history, home, monkeypatch):
    session = history.claude("Round").edit("rates.py", old="up\n", new="even\n")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("GIT_PAGER", '{ echo "$LESS"; cat; } > paged')
    screen, terminal = pty.openpty()

    subprocess.run([sys.executable, "-m", "backtrail", "diff", session.id], stdout=terminal, check=True)

    os.close(screen)
    os.close(terminal)
    paged = (home / "paged").read_text()
    assert paged.startswith("FRX\n")
    assert "\x1b[31m-up\x1b[0m\n\x1b[32m+even\x1b[0m" in paged
