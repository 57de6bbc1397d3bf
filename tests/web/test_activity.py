from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from backtrail.features.usage.report import UsageReport, UsageRow
from backtrail.model import Usage
from backtrail.web.usage_chart import SERIES, draw, period_for
from tests.support.history import DAY
from tests.support.web import visit

PRICES = '[[prices]]\nmodel = "claude-test"\ninput = 1\noutput = 10\n'
MILLION = 10**6


def test_the_chart_and_the_log_agree_and_a_bar_narrows_the_log(history, serve, page, configure):
    configure(PRICES)
    recent = history.claude("cache the rates", ago=2 * DAY).edit("rates.py", old="a\n", new="b\n")
    recent.shell("git commit -m x", "[main 1a2b3c4] Cache the rates\n")
    recent.reply("Done.", usage={"input_tokens": 3 * MILLION})
    older = history.claude("plot latency", cwd=history.project("metrics"), ago=5 * DAY)
    older.reply("Done.", usage={"input_tokens": MILLION}).reply(
        "Yes.", model="mystery", usage={"input_tokens": 5}
    )
    page.goto(serve().link)
    page.keyboard.press("6")

    expect(page.locator(".totals dd")).to_have_text(["$4.00+", "4.0M", "2", "1", "0", "1"])
    expect(page.locator(".legend li")).to_have_text(["shop", "metrics"])
    heights = page.locator(".plot rect:not(.reach)").evaluate_all(
        "all => all.map(r => r.height.baseVal.value)"
    )
    assert heights[1] / heights[0] == pytest.approx(3, rel=0.01)
    expect(page.locator("aside")).to_contain_text("No price is known for mystery")
    page.get_by_label("Colours").select_option("model")
    expect(page.locator(".legend li")).to_have_text(["claude-test", "mystery"])
    page.get_by_role("button", name="Copy as Markdown").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert "- Committed: Cache the rates (1a2b3c4)" in page.evaluate("navigator.clipboard.readText()")

    page.locator(".plot a").first.press("Enter")
    expect(page.locator(".log .title")).to_have_text(["metrics"])
    expect(page.locator(".totals dd").first).to_have_text("$1.00+")
    page.go_back()
    page.get_by_title("The turn that made it").click()
    expect(page.locator("[data-focus]")).to_contain_text("git commit")


def test_a_quiet_month_leads_to_the_last_busy_one_and_odd_dates_do_no_harm(history, serve, page):
    history.claude("cache the rates", ago=200 * DAY).reply("Done.", usage={"input_tokens": 50})
    server = serve()
    visit(page, server, "/activity")
    page.get_by_role("link", name="Show the 30 days up to it").click()
    expect(page.locator(".log")).to_contain_text("cache the rates")
    expect(page.locator(".usage figcaption b")).to_have_text("Tokens per day")
    for query in (
        "since=0002-01-01",
        "until=1960-01-01",
        "since=2999-01-01",
        "day=9999-12-31",
        "day=0001-01-01&days=9",
    ):
        assert server.request("GET", f"/activity?{query}").status in (200, 400), query


@pytest.mark.parametrize(("days", "key"), [(30, "2026-03-31"), (200, "2026-03-30"), (2000, "2026-03")])
def test_the_bars_cover_each_day_once_and_small_parts_share_a_colour(days, key):
    last = date(2026, 3, 31)
    first = last - timedelta(days=days - 1)
    parts = [UsageRow(key=f"p{size}", label="", input=size) for size in range(1, 10)]
    row = UsageRow(key=key, label="", input=45, parts=parts)
    chart = draw(
        UsageReport(by=period_for(first, last), rows=[row], total=Usage(), limits=[]), first, last, "tokens"
    )

    assert sum((column.last - column.first).days + 1 for column in chart.columns) == days
    assert chart.marks == ["50", "25", "0"]
    assert chart.columns[-1].segments[-1] == (SERIES, pytest.approx(78), pytest.approx(12))
