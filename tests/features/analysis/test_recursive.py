import os
import signal
import threading

import pytest

from backtrail.base.text.tokens import estimate_tokens
from backtrail.features.analysis import recursive_prompts as prompts
from backtrail.features.analysis.run import pick_strategy
from tests.support.analyst import LAUNCH, NOTHING, cite, launch_sweeper, python, submit
from tests.support.model_server import CutOff, Hang, Status

MAY = {"description": "Launch in May", "source": cite("doc-1", "we launch on the fourth of May")}
INVENTED = {"description": "Hire a band", "source": cite("doc-1", "we hire a brass band")}
DRAFT = python(f"draft({NOTHING | {'decisions': [MAY]}!r})")


@pytest.fixture
def run(cli, model_server):
    return lambda *more, **options: cli.json("analyse", LAUNCH, "--strategy", "recursive", *more, **options)


def last_message(call):
    return call.messages[-1]["content"]


def is_sub_call(call):
    return call.messages[0]["content"] == prompts.SUB_CALL


def test_documents_stay_out_of_the_prompt_and_variables_persist(cli, model_server):
    model_server.script(
        python(
            "lines = [l for l in documents[0]['content'].splitlines() if 'we launch' in l]\nprint(len(lines))"
        ),
        python(
            "source = {'document_id': 'doc-1', 'excerpt': lines[0]}\n"
            f"submit(dict({NOTHING!r}, decisions=[{{'description': 'May', 'source': source}}]))"
        ),
    )
    done = cli.run("analyse", LAUNCH, "--strategy", "recursive")
    assert not any("fourth of May" in call.text for call in model_server.calls)
    assert "“Then it is settled, we launch on the fourth of May.”" in done.stdout
    assert "2026-03-02, kickoff.txt, line 7, Chair" in done.stdout
    assert "│ print(len(lines))\n  → 1\nStep 2 (2 calls, " in done.stderr


def test_the_list_form_runs_its_calls_at_once_and_keeps_their_order(run, model_server):
    together = threading.Barrier(3)

    def answer(call):
        together.wait(60)
        return "kickoff" if "bicycle" in call.text else "other"

    model_server.script(
        python("print(llm_query_many([(d['content'], 'Which?') for d in documents]))"),
        *[answer] * 3,
        submit(),
    )
    assert run("--parallel", 3)["usage"]["calls"] == 5
    assert last_message(model_server.calls[-1]) == "['kickoff', 'other', 'other']"


def test_the_conversation_is_summarised_and_the_sandbox_kept(run, model_server):
    steps = iter([python("kept = 'still here'"), *(python(f"print('{n}' * 900)") for n in range(10, 99))])

    def reply(call):
        if call.messages[0]["content"] == prompts.SUMMARISE:
            return "I set `kept`."
        return (
            python(f"submit(dict({NOTHING!r}, summary=kept))") if "I set `kept`" in call.text else next(steps)
        )

    model_server.default = reply
    assert run("--context-limit", 3000)["summary"] == "still here"
    *_, before, _, after = sizes = [estimate_tokens(call.text) for call in model_server.calls]
    assert after < 1000 < 2200 < before < 2700
    replies = [call.body["options"]["num_predict"] for call in model_server.calls]
    assert max(map(sum, zip(sizes, replies, strict=True))) <= 3000


def test_a_limit_of_zero_never_summarises_and_sub_calls_still_work(run, model_server):
    model_server.window = 3000
    model_server.script(python("print(llm_query('some text', 'What?'))"), "an answer", DRAFT)
    model_server.default = lambda call: python(f"print('{len(call.text)}' * 300)")
    result = run("--context-limit", 0)
    assert last_message(model_server.calls[2]) == "an answer"
    assert not any(prompts.SUMMARISE in call.text for call in model_server.calls)
    assert "outgrew 3,000 tokens" in result["partial_reason"]
    assert len(result["decisions"]) == 1


def test_an_invented_quote_goes_back_once_and_is_then_unverified(run, model_server):
    model_server.script(*[submit(decisions=[INVENTED, MAY])] * 2)
    real, invented = run()["decisions"]
    assert "not in doc-1: 'we hire a brass band'" in last_message(model_server.calls[1])
    assert (real["source"]["line"], real["source"]["speaker"], real["status"]) == (7, "Chair", "decided")
    assert "source" not in invented
    assert invented["unverified_quote"] == "we hire a brass band"
    assert invented["reasoning"]


def test_a_quote_from_another_document_is_sent_back_and_its_correction_accepted(run, model_server):
    misplaced = MAY | {"source": cite("doc-2", "we launch on the fourth of May")}
    model_server.script(submit(decisions=[misplaced]), submit(decisions=[MAY]))
    assert run()["decisions"][0]["source"]["document_name"] == "kickoff.txt"


def test_an_item_needs_a_source_or_reasoning(run, model_server):
    owners = [
        {"item": "Photos", "owner": "Designer", "reasoning": "Offered."},
        {"item": "Tea", "owner": "Chair"},
    ]
    model_server.script(*[submit(owners=owners)] * 2)
    result = run()
    assert "'Tea' has no source" in last_message(model_server.calls[1])
    assert result["owners"] == owners[:1]
    assert "neither a source nor reasoning: Tea" in result["warnings"][0]


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (python("documents[9]"), "IndexError"),
        (submit(decisions=[MAY | {"status": "maybe"}]), "$.decisions[0].status"),
        (python("llm_query('x' * 100_000, 'What?')"), "context is too long"),
        (python("llm_query_many(['a', 'b'])"), "(context, query) pairs"),
        (python("print('x' * 100_000)"), "characters were cut"),
        ("I think we launch in May.", prompts.NO_CODE),
        (CutOff("```python\nprint("), prompts.CUT_OFF),
    ],
)
def test_a_mistake_goes_back_to_the_model(run, model_server, reply, told):
    model_server.script(reply, submit())
    assert run()["partial"] is False
    assert told in last_message(model_server.calls[1])


@pytest.mark.parametrize(
    ("flag", "value", "calls"), [("--max-steps", 3, 3), ("--max-calls", 2, 2), ("--max-tokens", 1, 1)]
)
def test_a_spent_budget_returns_the_draft_marked_partial(run, model_server, flag, value, calls):
    model_server.script(DRAFT, python("print(1)"), python("print(2)"), python("print(3)"))
    result = run(flag, value)
    assert (result["partial"], len(result["decisions"]), len(model_server.calls)) == (True, 1, calls)
    assert f"{flag} {value}" in result["partial_reason"]


def test_sub_calls_are_limited(run, model_server):
    model_server.script(python("for n in range(9):\n    llm_query(str(n), 'What?')"), "a", "b", submit())
    assert "--max-sub-calls 2" in run("--max-sub-calls", 2)["partial_reason"]
    assert sum(map(is_sub_call, model_server.calls)) == 2
    assert "Only 0 of the 2 sub-calls are left" in last_message(model_server.calls[-1])


def test_a_server_that_fails_during_a_sub_call_ends_the_run(run, model_server):
    model_server.script(python("llm_query('text', 'What?')"), Status(400, "out of memory"))
    assert "out of memory" in run(code=1)["error"]


@pytest.mark.parametrize("interrupt", [os.kill, os.killpg])
def test_the_models_code_cannot_swallow_ctrl_c(cli, model_server, interrupt):
    waiting = threading.Event()
    code = "try:\n    llm_query('text', 'What?')\nexcept BaseException:\n    pass"
    model_server.script(python(code), lambda _: waiting.set() or Hang(), submit())
    with cli.start("analyse", LAUNCH, "--strategy", "recursive", start_new_session=True) as process:
        assert waiting.wait(120)
        interrupt(process.pid, signal.SIGINT)
        assert process.wait(120) == 130


def test_a_question_is_answered_with_checked_citations(run, model_server):
    answer = {"answer": "In May.", "citations": [MAY["source"], INVENTED["source"]]}
    model_server.script(*[python(f"submit({answer!r})")] * 2)
    result = run("--ask", "When do we launch?")
    assert "When do we launch?" in model_server.calls[0].text
    assert [source["line"] for source in result["citations"]] == [7]
    assert result["unverified_quotes"] == ["we hire a brass band"]


def test_auto_falls_back_to_sweep_when_the_loop_gets_nowhere(cli, model_server):
    model_server.script(*["I cannot write code."] * 4).default = launch_sweeper()
    result = cli.json("analyse", LAUNCH, "--model", "big:70b")
    assert (result["strategy"], len(result["decisions"]), result["partial"]) == ("sweep", 3, False)
    assert "no progress" in result["warnings"][0]


def test_a_chosen_strategy_is_not_swapped(run, model_server):
    model_server.default = python("print('again')")
    result = run()
    assert (result["strategy"], len(model_server.calls)) == ("recursive", 5)
    assert "no progress" in result["partial_reason"]


@pytest.mark.parametrize(
    ("backend", "name", "window", "strategy"),
    [
        ("ollama", "qwen3:8b", 40_000, "sweep"),
        ("ollama", "qwen3-coder:30b-a3b", 40_000, "recursive"),
        ("ollama", "qwen3-coder:30b", 8000, "sweep"),
        ("ollama", "mixtral:8x7b", 32_000, "recursive"),
        ("ollama", "mistral", 32_000, "sweep"),
        ("openai", "SmolLM2-135M-Instruct", 32_000, "sweep"),
        ("openai", "gpt-5.4", 272_000, "recursive"),
        ("claude", "haiku", 200_000, "recursive"),
    ],
)
def test_auto_picks_by_model(backend, name, window, strategy):
    assert pick_strategy(backend, name, window) == strategy
