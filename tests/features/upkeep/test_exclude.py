import pytest

from tests.support.doctor import diagnose, said
from tests.support.history import git
from tests.support.sandbox import raw_bytes, texts

PRIVATE = 'exclude = ["~/code/private"]'


def test_what_was_stored_before_the_setting_is_erased_and_returns_without_it(history, configure, state, cli):
    repository = history.repository("private")
    git(repository, "worktree", "add", history.home / "elsewhere")
    private = [
        history.claude("the zanzibarq merger", "Noted.", cwd=cwd)
        for cwd in (repository, history.home / "elsewhere")
    ]
    neighbour = history.claude("fix the build", "Fixed.", cwd=history.project("private-not"))
    cli.run("recap", "--no-open")
    assert len(cli.json("search", "zanzibarq")["hits"]) == 2

    configure(PRIVATE)

    assert [session["id"] for session in cli.sessions("--all")] == [neighbour.id]
    assert b"nzibar" not in raw_bytes(state)
    configure("")
    assert {hit["id"] for hit in cli.json("search", "zanzibarq")["hits"]} == {each.id for each in private}


@pytest.mark.parametrize("unique", ["transcript gone", "pinned"])
def test_the_only_copy_is_hidden_everywhere_but_not_destroyed(unique, history, configure, cli):
    session = (
        history.claude("the zanzibarq merger", cwd=history.project("private")).edit("deal.py").reply("Noted.")
    )
    cli.run("search", "zanzibarq")
    session.path.unlink() if unique == "transcript gone" else cli.run("pin", session.id)

    configure(PRIVATE)

    assert "hides 1 session" in cli.run("list").stderr
    for command in (
        ("list", "--all"),
        ("search", "merger"),
        ("blame", "~/code/private/deal.py"),
        ("recap", "--no-open"),
        ("pins",),
        ("status",),
        ("prune", "--dry-run"),
    ):
        assert "zanzibarq" not in str(cli.json(*command)), command
    cli.run("show", session.id, code=2)
    assert "forget --project" in said(diagnose(cli), "exclude", "warn")
    configure("")
    assert texts(cli.show(session), "user") == ["the zanzibarq merger"]


def test_a_hidden_session_can_be_forgotten(history, configure, state, cli):
    session = history.claude("the zanzibarq merger", "Noted.", cwd=history.project("private"))
    cli.run("index")
    session.path.unlink()
    configure(PRIVATE)

    cli.run("forget", "--project", "~/code/private", "--yes")

    assert b"nzibar" not in raw_bytes(state)
    assert said(diagnose(cli), "exclude", "ok")


def test_turns_made_while_excluded_are_read_only_afterwards(history, configure, state, cli):
    session = history.claude("first", "One.", cwd=history.project("private"))
    cli.run("pin", session.id)
    configure(PRIVATE)
    session.prompt("zanzibarq").reply("Two.")
    cli.run("index")
    assert b"nzibar" not in raw_bytes(state)

    configure("")

    assert texts(cli.show(session), "user") == ["first", "zanzibarq"]
