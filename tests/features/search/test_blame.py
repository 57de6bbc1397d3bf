import pytest

from tests.support.history import DAY, git


@pytest.fixture
def blame(cli):
    return lambda path, *flags, **options: cli.json("blame", path, *flags, **options)["sessions"]


def ids(sessions):
    return [session["id"] for session in sessions]


def test_the_latest_edit_comes_first_with_the_prompt_that_led_to_it(history, blame, cli):
    shop = history.project()
    old = history.claude("Add the rates endpoint", ago=9 * DAY).edit("src/rates.py").reply("Shall I cache?")
    old.prompt("Cache the rates").reply("With Redis?").prompt("yes").edit("src/rates.py")
    old.later().prompt("Now the docs").edit("README.md")
    new = history.codex("Round the rates", ago=DAY).edit("src/rates.py")
    history.claude("Break the rates").edit("src/rates.py", failed=True).edit("src/rates.pyi")

    found = blame("src/rates.py", cwd=shop)
    assert ids(found) == [new.id, old.id]
    assert [(edit["prompt"], edit["prompt_turn"], edit["turn"]) for edit in found[1]["edits"]] == [
        ("Cache the rates", 4, 7),
        ("Add the rates endpoint", 1, 2),
    ]
    assert ids(blame(shop / "src/rates.py", "--since", "3d")) == [new.id]
    assert ids(blame("~/code/shop/src/rates.py", "--source", "claude-code")) == [old.id]
    shown = cli.run("blame", "rates.py", "-n", 1)
    assert "src/rates.py  Round the rates" in shown.stdout
    assert "1 of 2 shown" in shown.stderr


def test_a_folder_holds_its_files_and_not_its_namesakes(history, blame):
    inside = history.claude("One").edit("api/v1/100%_café.py")
    history.claude("Two").edit("api-old/users.py")
    history.claude("Three", cwd=history.project("other")).edit("api/users.py")
    assert ids(blame("api/", cwd=history.project())) == [inside.id]
    assert ids(blame("./api/v1/100%_café.py", cwd=history.project())) == [inside.id]
    assert len(blame(".", cwd=history.project())) == 2


def test_a_file_that_is_here_is_not_mistaken_for_another_projects(history, blame):
    history.claude("Elsewhere", cwd=history.project("other")).edit("README.md")
    assert blame("README.md", cwd=history.repository()) == []


def test_subagents_count_for_their_parent_and_forks_only_for_their_own_edits(history, blame):
    parent = history.claude("Tidy the rates")
    child = parent.subagent("Rename things").edit("rates.py")
    parent.edit("tax.py").reply("Done.")
    parent.fork().later().prompt("Go further")
    (session,) = blame("rates.py")
    (edit,) = session["edits"]
    assert (session["id"], edit["subagent_id"], edit["prompt"]) == (parent.id, child.id, "Tidy the rates")
    assert ids(blame("tax.py")) == [parent.id]


def test_the_same_file_in_a_worktree_or_through_a_symlink_counts(history, blame, home):
    shop = history.repository()
    git(shop, "worktree", "add", home / "shop-fix")
    session = history.claude("Fix the title", cwd=home / "shop-fix").edit("README.md")
    (home / "link").symlink_to(shop)
    assert ids(blame("./README.md", cwd=shop)) == ids(blame(home / "link/README.md")) == [session.id]


def test_no_edit_is_a_success_and_no_path_an_error(cli):
    assert "No session edited nothing.py" in cli.run("blame", "nothing.py").stdout
    assert "The path is empty" in cli.json("blame", " ", code=2)["error"]
