"""A worktree that was deleted before the first run still belongs to its repository."""

import shutil

import pytest

from tests.support.history import git
from tests.support.reading import read

REMOTE = "https://example.com/dev/shop.git"


def test_git_still_remembers_it(history, home):
    shop = history.repository()
    git(shop, "worktree", "add", home / "elsewhere")
    shutil.rmtree(home / "elsewhere")
    history.claude("start", cwd=shop)
    shown = read(history.claude("try a layout", cwd=home / "elsewhere/src"))

    assert (shown.project_path, shown.worktree) == (str(shop), str(home / "elsewhere"))


@pytest.mark.parametrize(
    "place",
    [
        "code/shop/.claude/worktrees/layout",
        ".codex/worktrees/77c0/shop",
        "code/shop.worktrees/layout",
        "code/shop__worktrees/layout/src",
        "wt/shop/layout",
    ],
)
def test_its_path_tells(history, home, place):
    shop = history.project()
    history.codex("start", cwd=shop)
    assert read(history.codex("try a layout", cwd=home / place)).project_path == str(shop)


def test_the_remote_decides_between_projects_of_one_name(history, home):
    ours, theirs = history.repository("mine/shop"), history.repository("other/shop")
    git(ours, "remote", "add", "origin", "git@example.com:dev/shop")
    history.claude("start", cwd=ours)
    history.claude("start", cwd=theirs)
    known = history.codex("try", cwd=home / ".codex/worktrees/1/shop", git={"repository_url": REMOTE})
    unclear = history.codex("try", cwd=home / ".codex/worktrees/2/shop")

    assert (read(known).project_path, read(unclear).project_path) == (str(ours), unclear.cwd)


def test_of_two_projects_of_one_name_it_goes_to_the_one_beside_it(history, home):
    ours, theirs = history.project("mine/shop"), history.project("other/shop")
    history.claude("start", cwd=ours)
    history.claude("start", cwd=theirs)

    assert read(history.claude("try", cwd=home / "code/mine/shop.worktrees/cart")).project_path == str(ours)


def test_a_folder_that_is_merely_gone_stays_a_project_of_its_own(history, home):
    history.claude("start", cwd=history.repository())
    gone = history.claude("try", cwd=home / "old/shop")

    assert read(gone).project_path == gone.cwd
