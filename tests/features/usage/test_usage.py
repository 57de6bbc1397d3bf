import subprocess
import sys
import time
from datetime import UTC, datetime

import genai_prices
import pytest

from backtrail.core.sessions.filters import Filters
from backtrail.core.sessions.lookup import find_session
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.usage.price_table import list_rates
from backtrail.features.usage.prices import cost_of
from backtrail.features.usage.report import usage
from backtrail.features.usage.spending import session_usage
from backtrail.store.usage import Spent
from tests.support.history import DAY

SONNET = "claude-sonnet-4-5-20250929"


def spend(session, tokens, model=SONNET, **options):
    return session.reply("Done.", model=model, usage={"input_tokens": tokens, "output_tokens": 1}, **options)


@pytest.mark.parametrize("marked", [True, False])
def test_a_request_counts_once_across_streamed_rows_forks_and_subagents(history, workspace, marked):
    parent = history.claude("Cache the rates")
    spend(spend(parent, 1, message_id="streamed"), 1, message_id="streamed")
    spend(parent.subagent("Help"), 10)
    fork = spend(parent.fork(marked=marked).later().prompt("Go further"), 100)

    report = usage(workspace, by="session")

    assert {row.key: row.input for row in report.rows} == {parent.id: 11, fork.id: 100}
    assert (report.total.input, report.total.output) == (111, 3)
    own = [session_usage(workspace, find_session(workspace, each.id)).input for each in (parent, fork)]
    assert own == [1, 100]


def test_forks_of_a_session_that_has_gone_answer_for_it_once(history, workspace):
    parent = spend(history.claude("Cache the rates"), 1)
    forks = [spend(parent.fork().later().prompt("Go on"), 100) for _ in range(2)]
    parent.path.unlink()

    assert usage(workspace).total.input == 201
    assert [session_usage(workspace, find_session(workspace, each.id)).input for each in forks] == [100, 100]


def test_the_dates_apply_to_each_request_in_local_days(history, workspace, monkeypatch):
    session = history.claude("A long one")
    for hour, minute, tokens in ((18, 14, 1), (18, 16, 10)):
        session.clock = datetime(2026, 3, 1, hour, minute, tzinfo=UTC).timestamp()
        spend(session, tokens)
    spend(session.later(), 100)
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "NPT-5:45")
        time.tzset()
        march = Filters.parse(since="2026-03-01", until="2026-03-31")
        rows = {
            by: [(r.key, r.input) for r in usage(workspace, march, by=by).rows]
            for by in ("day", "week", "month")
        }
    time.tzset()

    assert rows["day"] == [("2026-03-01", 1), ("2026-03-02", 10)]
    assert rows["week"] == [("2026-02-23", 1), ("2026-03-02", 10)]
    assert rows["month"] == [("2026-03", 11)]
    assert usage(workspace).total.input == 100
    with pytest.raises(InputError, match="Use one of: day"):
        usage(workspace, by="colour")


@pytest.mark.parametrize("model", [SONNET, "claude-opus-4-6", "gpt-5.4", "gemini-2.5-pro", "deepseek-chat"])
def test_the_cost_is_what_the_price_table_itself_works_out(model):
    for prompt in (10_000, 200_000, 200_001, 300_000):
        for moment in (datetime(2026, 2, 1, 3, tzinfo=UTC), datetime(2026, 6, 1, 20, tzinfo=UTC)):
            written = 2000 if "claude" in model else 0
            counts = genai_prices.Usage(
                input_tokens=prompt,
                output_tokens=500,
                cache_read_tokens=3000,
                cache_write_tokens=written,
                cache_write_1h_tokens=written // 4,
            )
            theirs = genai_prices.calc_price(counts, model, genai_request_timestamp=moment).total_price
            spent = Spent(
                1,
                model,
                moment.timestamp(),
                prompt,
                prompt - 3000 - written,
                500,
                3000,
                written,
                written // 4,
            )
            assert cost_of(spent, list_rates(model)) == pytest.approx(float(theirs))
    assert list_rates(f"gateway/{model}") == list_rates(model)


def test_a_long_prompt_does_not_raise_the_price_of_its_neighbours(history, workspace):
    session = history.claude("Read everything")
    session.clock = session.clock // 900 * 900
    spend(spend(session, 100_000), 300_000)

    assert usage(workspace).total.cost == pytest.approx(0.3 + 1.8, abs=0.001)


def test_an_unknown_model_is_unpriced_until_the_settings_price_it(history, cli, configure):
    spend(spend(history.claude("Try it"), 2_000_000, model="homemade-7b"), 1000)

    printed = cli.run("usage", "--by", "model").stdout
    configure('[[prices]]\nmodel = "Homemade*"\ninput = 2\noutput = 0\n')
    with Workspace() as workspace:
        priced = usage(workspace, by="model")

    for part in ("unpriced  █", "<$0.01+", "estimate at list prices", "No price is known for homemade-7b"):
        assert part in printed
    assert (priced.rows[0].key, priced.rows[0].cost, priced.total.unpriced_models) == ("homemade-7b", 4, [])


def test_the_price_table_is_loaded_once_and_never_for_a_listing(history):
    spend(history.claude("Cache the rates", ago=DAY), 1000)

    def loads_table(*words):
        command = [sys.executable, "-X", "importtime", "-m", "backtrail", *words]
        return "genai_prices" in subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert [loads_table(name) for name in ("list", "usage", "usage")] == [False, True, False]
