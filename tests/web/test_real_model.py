"""Asking through the web app, with a real Ollama and a tiny model behind both of its routes."""

import pytest

from tests.support.ollama import CHAT_MODEL

QUESTION = "what did we decide about the queue?"


@pytest.mark.parametrize("route", ["ollama", "openai"])
def test_the_web_app_asks_a_real_model(real_ollama, configure, history, serve, route):
    configure(f'summarizer = "{route}"\nchat_model = "{CHAT_MODEL}"\nchat_timeout = 110')
    session = history.claude("Where does the queue go?", "The queue goes in Postgres.")
    answer = serve().post("/api/ask", {"question": QUESTION}).json
    assert (answer["outcome"], answer["written_by"]) == ("answered", f"{CHAT_MODEL} ({route})")
    assert [each["id"] for each in answer["retrieved"]] == [session.id]
