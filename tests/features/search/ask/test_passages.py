"""Which passages a question gets, and what comes with each."""

import re

import pytest

from backtrail.base.text.tokens import estimate_tokens
from backtrail.core.workspace import Workspace
from backtrail.features.search.ask.answer import find_passages
from backtrail.features.search.ask.retrieval import TOKEN_BUDGET
from tests.support.history import DAY

FILLER = "Some other matter was talked over at length. " * 18
QUESTION = "what did we decide about the queue?"


def retrieved(question=QUESTION):
    with Workspace() as workspace:
        return find_passages(workspace, question, mode="keyword").retrieved


@pytest.fixture
def overruled(history):
    """Three proposals say more of the queue than the decision does."""
    session = history.claude(ago=3 * DAY)
    for reason in ("fast", "simple", "cheap"):
        session.prompt(f"Which queue? {FILLER}").reply(
            f"For the queue I propose a Redis queue: it is {reason}."
        )
    session.prompt(FILLER).reply(FILLER)
    session.clock += DAY
    return session.prompt("Drop that. The queue goes in Postgres.").reply("Moved it.")


def test_the_later_decision_reaches_the_model_with_its_speaker_and_time(overruled, model_server, cli):
    model_server.script("Postgres [1].")
    passages = cli.json("ask", QUESTION)["retrieved"]
    said = [each for passage in passages for each in passage["said"]]
    decision = next(each for each in said if "Postgres" in each["text"])
    proposal = next(each for each in said if "Redis" in each["text"])
    assert (decision["speaker"], decision["turn"], proposal["speaker"]) == ("You", 9, "Claude Code")
    assert decision["at"][:10] > proposal["at"][:10]
    assert re.search(r"> You \(turn 9, \d{4}-\d\d-\d\d \d\d:\d\d\): Drop that", model_server.calls[0].text)


def test_without_a_model_the_trail_is_dated_in_order_and_fits_a_screen(overruled, cli):
    shown = cli.run("ask", QUESTION, "--no-llm").stdout
    days = re.findall(r"(?m)^\[\d+\] .*(\d{4}-\d\d-\d\d \d\d:\d\d)", shown)
    assert days == sorted(days)
    assert days[0] < days[-1]
    assert shown.rindex("Redis") < shown.index("You: Drop that")
    assert len(shown.splitlines()) <= 36


def test_an_ok_is_seen_beside_what_it_approved(history):
    session = history.claude("Have a look", f"Shall the queue go in Postgres? {FILLER} Say so.")
    session.prompt("ok").reply(f"Moved it. {FILLER}").prompt(FILLER)
    said = retrieved()[0].said
    assert [(each.speaker, each.text[:8]) for each in said[-3:]] == [
        ("Claude Code", "Shall th"),
        ("You", "ok"),
        ("Claude Code", "Moved it"),
    ]


def test_passages_fill_the_budget_and_none_repeats_a_turn(history):
    session = history.claude()
    for number in range(80):
        session.prompt(f"Queue step {number}?").reply(f"The queue has part {number}. {FILLER}")
    passages = retrieved()
    assert TOKEN_BUDGET / 2 < sum(estimate_tokens(each.text) for each in passages) <= TOKEN_BUDGET
    turns = [turn for each in passages for turn in each.turns]
    assert len(turns) == len(set(turns))


def test_what_did_we_decide_is_not_where_did_i_leave_off(history):
    decided = history.claude("Pick a colour", "We decided on blue.", ago=2 * DAY)
    newest = history.claude("Tidy the wiki", "Tidied.")
    assert {each.id for each in retrieved("what did we decide?")} == {decided.id}
    assert retrieved("where did I leave off?")[0].id == newest.id


def test_a_question_about_a_day_gets_that_days_turns(history):
    session = history.claude("Tune the pool size", "Tuned.", ago=DAY)
    session.later().prompt("Now restyle the footer").reply("Restyled.")
    assert [each.turns for each in retrieved("what was I doing yesterday?")] == [[1, 2]]
