"""Cached replies do not outlive what they quote."""

import pytest

from backtrail.core.llm.choose import choose_model
from backtrail.core.llm.protocol import Message
from backtrail.store.sessions import session_by_id


@pytest.fixture
def stored(model_server, history, workspace):
    model_server.default = "A reply."
    made = [history.claude("one", "Done."), history.claude("two", "Done.")]
    workspace.refresh()
    return [session_by_id(workspace.store, "claude-code", session.id).pk for session in made]


def delete(workspace, session):
    workspace.store.rows("DELETE FROM sessions WHERE pk = ?", (session,))


def test_reply_goes_with_a_session_that_it_may_quote(stored, workspace):
    model = choose_model(workspace)
    quoting = {"both": stored, "second": stored[1:], "neither": (), "unknown": None}

    def cached():
        return {
            name
            for name, pks in quoting.items()
            if model.complete([Message("user", name)], sessions=pks).cached
        }

    assert cached() == set()
    assert cached() == set(quoting)
    delete(workspace, stored[0])
    assert cached() == {"second", "neither"}


def test_reply_about_a_session_deleted_meanwhile_is_not_kept(model_server, stored, workspace):
    model_server.script(lambda _: (delete(workspace, stored[0]), "A reply.")[1])
    choose_model(workspace).complete([Message("user", "hello")], sessions=stored)
    assert workspace.store.value("SELECT count(*) FROM d_replies") == 0
