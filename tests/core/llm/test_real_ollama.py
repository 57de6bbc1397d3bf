"""A real Ollama with a tiny model, through both of its routes. It shows the protocol, not the quality."""

import pytest

from backtrail.core.llm import errors
from backtrail.core.llm.choose import choose_model
from backtrail.core.llm.health import checks
from backtrail.core.llm.protocol import Message
from backtrail.core.workspace import Workspace
from tests.support.ollama import CHAT_MODEL, EMBED_MODEL


@pytest.fixture(params=["ollama", "openai"])
def route(request, real_ollama, configure):
    configure(f'summarizer = "{request.param}"\nchat_model = "{CHAT_MODEL}"\nchat_timeout = 280')
    return request.param


@pytest.fixture
def session(history):
    return history.claude("PAY-412: cache the rates API", "I added a Redis cache to the rates API.")


def test_recap(route, session, history, cli):
    """A model this small now and then says nothing, so it gets more than one card."""
    for project, work in (
        ("blog", "the RSS feed"),
        ("docs", "the broken links"),
        ("game", "the high scores"),
    ):
        history.claude(f"Fix {work}", f"I fixed {work}, and the tests pass.", cwd=history.project(project))
    recap = cli.json("recap")
    written = [card for card in recap["projects"] if card["written_by"]]

    assert all("No written summary" in warning and "replied with" in warning for warning in recap["warnings"])
    assert {card["written_by"] for card in written} == {f"{CHAT_MODEL} ({route})"}
    assert not all(card["summary"].startswith("Goal:") for card in written)


def test_retitle(route, session, cli):
    done = cli.json("retitle")
    assert (done["warnings"], done["remaining"]) == ([], 0)
    assert "PAY-412" in cli.sessions()[0]["title"].upper()


def test_ask(route, session, cli):
    streamed = cli.run("ask", "what was I doing with the rates API?").stdout
    answer = cli.json("ask", "what was I doing with the rates API?")
    assert (answer["outcome"], answer["written_by"]) == ("answered", f"{CHAT_MODEL} ({route})")
    assert streamed.startswith(answer["answer"])
    assert {each["id"] for each in answer["retrieved"]} == {session.id}


def test_doctor_and_a_missing_model(route):
    assert [check.status for check in checks(Workspace())] == ["ok"]
    with pytest.raises(errors.ModelUnavailable, match="has no model absent"):
        choose_model(Workspace(), model="absent").complete([Message("user", "Hello")])


def test_cut_off_reply_is_noticed(route):
    with pytest.raises(errors.CutOff):
        choose_model(Workspace()).structured(
            [Message("user", "Count in JSON.")], dict[str, int], max_tokens=1
        )


@pytest.mark.parametrize("route", ["ollama"], indirect=True)
def test_long_prompt_is_refused_instead_of_cut_and_an_embedding_model_is_named(route):
    with pytest.raises(errors.ContextTooLong):
        choose_model(Workspace()).complete([Message("user", "one more word " * 4000)])
    with pytest.raises(errors.ModelUnavailable, match="cannot chat"):
        choose_model(Workspace(), model=EMBED_MODEL).check()
