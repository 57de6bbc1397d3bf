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


def test_recap(route, session, cli):
    recap = cli.json("recap")
    assert recap["warnings"] == []
    assert recap["projects"][0]["written_by"] == f"{CHAT_MODEL} ({route})"
    assert not recap["projects"][0]["summary"].startswith("Goal:")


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
