"""Both Cursor programs write agent transcripts, so one conversation can be seen by two sources."""

import shutil

import pytest

from tests.support.editors import CliSession, cursor_transcript, said


@pytest.fixture
def session(history, home):
    session = CliSession(home / ".cursor", history.project())
    records = said("user", "<user_query>Retry the webhooks</user_query>"), said("assistant", "Done.")
    cursor_transcript(home, history.project(), session.id, *records)
    return session


def listed(cli):
    return [(each["source"], each["pin_note"]) for each in cli.sessions("--all")]


def test_it_stays_with_its_owner_when_the_owners_files_go(session, home, cli):
    session.save()
    assert listed(cli) == [("cursor-cli", None)]

    shutil.rmtree(home / ".cursor" / "chats")
    assert listed(cli) == [("cursor-cli", None)]
    cli.run("forget", session.id, "--yes")
    assert listed(cli) == []


def test_it_moves_to_its_owner_with_its_pin(session, home, tmp_path, cli):
    session.save()
    (home / ".cursor" / "chats").rename(tmp_path / "chats")
    cli.run("pin", session.id, "-m", "keep")
    assert listed(cli) == [("cursor", "keep")]

    (tmp_path / "chats").rename(home / ".cursor" / "chats")

    assert listed(cli) == [("cursor-cli", "keep")]
    assert len(cli.json("search", "webhooks")["hits"]) == 1


def test_forgetting_it_before_its_owner_appears_holds_afterwards(session, home, tmp_path, cli):
    session.save()
    (home / ".cursor" / "chats").rename(tmp_path / "chats")
    cli.run("forget", session.id, "--yes")

    (tmp_path / "chats").rename(home / ".cursor" / "chats")

    assert listed(cli) == []
    cli.run("forget", "--undo", session.id)
    assert listed(cli) == [("cursor-cli", None)]
