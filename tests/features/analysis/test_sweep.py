import signal
import threading

import pytest

from backtrail.base.text.tokens import estimate_tokens
from backtrail.features.analysis.sweep import extraction
from tests.support.analyst import LAUNCH, Sweeper, decision, fact, launch_sweeper, task
from tests.support.meetings import series, write
from tests.support.model_server import CutOff, Hang, Status
from tests.support.ollama import CHAT_MODEL


def extractions(server):
    return [call for call in server.calls if extraction.INSTRUCTIONS in call.text]


def statuses(result):
    return [(item["description"], item["status"]) for item in result["decisions"]]


def test_a_series_gives_reversals_contradictions_owners_and_deadlines(cli, model_server):
    model_server.default = launch_sweeper()
    result = cli.json("analyse", LAUNCH)
    assert statuses(result) == [
        ("Launch on 4 May", "reversed"),
        ("Shipping outside Europe", "pending"),
        ("Launch on 15 June", "decided"),
    ]
    assert result["decisions"][0]["reversed_by"]["time"] == "0:00:29"
    assert [
        [claim["source"]["document_id"] for claim in item["claims"]] for item in result["contradictions"]
    ] == [
        ["doc-1", "doc-2"],
        ["doc-1", "doc-3"],
    ]
    assert [(item["item"], item["owner"]) for item in result["owners"]] == [("Catalogue photos", "Designer")]
    assert [item["date"] for item in result["deadlines"]] == ["20 March"]
    assert [item["summary"] for item in result["documents"]] == ["A meeting."] * 3
    assert (result["summary"], result["strategy"], result["partial"]) == ("The launch moved.", "sweep", False)


@pytest.mark.parametrize("joint", ["\nLead: Yes.\nChair: ", " "])
def test_overlapping_windows_miss_nothing_and_report_it_once(cli, model_server, home, joint):
    said = [f"Room r{number}x gets a lamp of its own." for number in range(120)]
    model_server.default = Sweeper(*map(fact, said), *map(decision, said[::3]))
    result = cli.json("analyse", series(home, joint.join(said)), "--context-limit", 1200)
    windows = [call.text for call in extractions(model_server)]
    assert all(any(sentence in window for window in windows) for sentence in said)
    assert any(sum(sentence in window for window in windows) > 1 for sentence in said[::3])
    assert [item["description"] for item in result["decisions"]] == said[::3]
    assert all(estimate_tokens(c.text) + c.body["options"]["num_predict"] <= 1200 for c in model_server.calls)


def test_a_wrong_quote_goes_back_once(cli, model_server, home):
    model_server.default = Sweeper(
        invented=[decision("we go for tea", "Tea"), decision("we hire a band", "Band"), decision("", "Cake")],
        corrections={"we go for tea": "Tea it is"},
    )
    result = cli.json("analyse", series(home, "Tea it is."))
    tea, band = result["decisions"]
    assert tea["source"]["excerpt"] == "Tea it is"
    assert ("source" in band, band["unverified_quote"]) == (False, "we hire a band")
    assert sum("we hire a band" in call.text for call in model_server.calls) == 1
    assert result["warnings"] == ["Left out 1 item that the model gave without a quote."]


def test_repeats_merge_open_questions_close_and_a_return_is_a_new_decision(cli, model_server, home):
    said = ["Paint colour is open", "Paint it red", "Paint stays red", "Paint it blue", "Paint it red again"]
    model_server.default = Sweeper(
        decision(said[0], status="pending"),
        *(decision(f"{text}.") for text in said[1:]),
        relations={
            ("open", "red"): "settles",
            ("red", "red"): "same",
            ("red", "blue"): "reverses",
            ("blue", "again"): "reverses",
        },
    )
    result = cli.json("analyse", series(home, *(f"{text}." for text in said)))
    assert statuses(result) == [
        ("Paint it red.", "reversed"),
        ("Paint it blue.", "reversed"),
        ("Paint it red again.", "decided"),
    ]


def test_two_owners_in_one_sentence_are_both_kept(cli, model_server, home):
    said = "Design and Sales share the launch poster."
    model_server.default = Sweeper(
        *(task(said, "Launch poster", owner, "n/a") for owner in ("Design", "Sales"))
    )
    result = cli.json("analyse", series(home, said))
    assert ([item["owner"] for item in result["owners"]], result["deadlines"]) == (["Design", "Sales"], [])


def test_a_repeated_run_pays_only_for_what_is_new(cli, model_server, home):
    model_server.default = launch_sweeper()
    first, again = cli.json("analyse", LAUNCH), cli.json("analyse", LAUNCH)
    assert (again["usage"]["calls"], again["usage"]["cached_calls"]) == (0, first["usage"]["calls"])
    assert again["decisions"] == first["decisions"]
    older = write(home / "2026-01-01.txt", "Chair: Nothing yet.")
    assert cli.json("analyse", LAUNCH, older)["usage"]["calls"] == 1


@pytest.mark.parametrize("parallel", [1, 4])
def test_a_spent_budget_gives_a_partial_result_and_the_next_run_carries_on(cli, model_server, parallel):
    model_server.default = launch_sweeper()
    runs = [cli.json("analyse", LAUNCH, "--max-calls", 1, "--parallel", parallel)]
    assert (runs[0]["partial"], len(model_server.calls)) == (True, 1)
    assert "Only 1 of 3 windows" in runs[0]["partial_reason"]
    while runs[-1]["partial"] and len(runs) < 9:
        runs.append(cli.json("analyse", LAUNCH, "--max-calls", 3, "--parallel", parallel))
    assert (runs[-1]["partial"], len(runs[-1]["contradictions"])) == (False, 2)
    assert len({call.text for call in model_server.calls}) == len(model_server.calls)


def test_an_interrupted_run_keeps_what_it_paid_for(cli, model_server):
    waiting = threading.Event()
    model_server.script(launch_sweeper(), lambda _: waiting.set() or Hang()).default = launch_sweeper()
    with cli.start("analyse", LAUNCH) as process:
        assert waiting.wait(120)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    assert cli.json("analyse", LAUNCH)["usage"]["cached_calls"] == 1


def test_a_reply_that_is_cut_off_is_asked_for_again_in_halves(cli, model_server):
    model_server.script(CutOff('{"summary": "A')).default = launch_sweeper()
    result = cli.json("analyse", LAUNCH)
    assert (len(result["decisions"]), result["partial"], len(extractions(model_server))) == (3, False, 5)


@pytest.mark.parametrize(
    ("reply", "reason"), [("rubbish", "no usable reply"), (Status(400, "it broke"), "it broke")]
)
def test_a_failure_part_way_keeps_the_rest(cli, model_server, reply, reason):
    model_server.script(launch_sweeper(), reply).default = launch_sweeper()
    result = cli.json("analyse", LAUNCH)
    assert result["decisions"][0]["description"] == "Launch on 4 May"
    assert reason in result["partial_reason"]


def test_a_model_that_never_answers_usefully_is_given_up_on(cli, model_server, home):
    model_server.default = "rubbish"
    assert "broken JSON" in cli.json("analyse", series(home, *["Hello."] * 25), code=1)["error"]
    assert len(model_server.calls) == 10


def test_a_question_is_answered_from_verified_quotes_in_date_order(cli, model_server):
    model_server.default = Sweeper(
        fact("budget of 55,000"), fact("budget of 40,000"), invented=[fact("a million")]
    )
    result = cli.json("analyse", LAUNCH, "--ask", "What is the budget?")
    assert result["answer"] == "It changed."
    assert [(item["excerpt"], item["speaker"]) for item in result["citations"]] == [
        ("budget of 40,000", "Treasurer"),
        ("budget of 55,000", "Marketer"),
    ]
    assert result["unverified_quotes"] == ["a million"]
    assert "a million" not in model_server.calls[-1].text
    assert [hit["kind"] for hit in result["retrieved"]] == ["document"] * 2


def test_an_answer_that_cites_nothing_says_so(cli, model_server, home):
    model_server.script({"quotes": ["Tea it is."]}, {"answer": "Coffee.", "quotes": [7]})
    result = cli.json("analyse", series(home, "Tea it is."), "--ask", "What do we drink?")
    assert "cited no quote" in result["reasoning"]


def test_a_question_with_no_evidence_gets_no_made_up_answer(cli, model_server):
    model_server.default = Sweeper()
    result = cli.json("analyse", LAUNCH, "--ask", "Who won the cup?")
    assert (result["answer"], result["citations"]) == ("Nothing that was read answers this.", [])


def test_sweep_runs_end_to_end_against_a_real_model(cli, real_ollama, configure, home):
    configure("chat_timeout = 280")
    path = write(
        home / "2026-03-02.txt", "Chair: We launch on the fourth of May.\nDesigner: I will take the photos."
    )
    result = cli.json("analyse", path, "--model", CHAT_MODEL)
    assert (result["strategy"], result["partial"]) == ("sweep", False)
    assert result["usage"]["output_tokens"] > 0
    assert result["documents"][0]["summary"]
    lines = path.read_text().split("\n")
    for item in result["decisions"] + result["owners"] + result["deadlines"]:
        source = item.get("source")
        assert source["excerpt"] in " ".join(lines[source["line"] - 1 :]) if source else item["reasoning"]
