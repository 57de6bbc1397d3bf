"""The queue, what is set aside, and the project pages."""

import re
import time
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.history import DAY
from tests.support.web import visit

COMMAND = "\n".join(
    [*(f"echo step {number} of the deployment to production" for number in range(5)), "rm -rf dist"]
)


def test_running_shows_the_queue_in_order_with_branches_pins_and_limits(history, serve, page):
    finished = history.claude("tidy up", "All tidy.")
    asking = history.claude()
    asking.branch = "fix/red"
    asking.prompt("fix the tests").reply("Tests are red on main. Shall I revert the last commit?")
    waiting = history.claude("deploy").call("Bash", command=COMMAND)
    history.run_claude(finished, "idle"), history.run_claude(asking, "idle")
    history.run_claude(waiting, "waiting", "permission prompt")
    window = {"used_percent": 62, "window_minutes": 300, "resets_at": int(time.time()) + 9000}
    history.codex("plot it", "Plotted.").event("token_count", rate_limits={"primary": window})
    server = serve()
    server.post(f"/api/pin/{asking.id}", {"note": "before the release"})
    page.set_viewport_size({"width": 360, "height": 900})
    visit(page, server, "/running")

    expect(page.locator(".need")).to_have_text(["needs approval", "needs an answer", "ready for review"])
    expect(page).to_have_title("(3) Running · backtrail")
    for words in ("fix/red", "Shall I revert the last commit?", "★", "before the release"):
        expect(page.locator(".running > li").nth(1)).to_contain_text(words)
    expect(page.locator("pre.need-detail")).to_contain_text("rm -rf dist")
    assert page.locator("pre.need-detail").evaluate("box => box.scrollHeight <= box.clientHeight")
    expect(page.locator(".limits")).to_contain_text("Codex: 62% of the 5-hour limit used")

    for key in ("j", "j", "j", "d", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".need")).to_have_count(2)
    expect(page).to_have_title("(2) Running · backtrail")


def test_the_recap_shows_a_pin_in_the_queue_and_keeps_an_old_one_in_view(history, serve, page):
    old = history.claude("the design", "Done.", ago=3 * DAY)
    for number in range(6):
        history.claude(f"errand {number}", "Done.", ago=600 + number)
    waiting = history.claude("deploy", ago=30).call("Bash", command=COMMAND)
    history.run_claude(waiting, "waiting", "permission prompt")
    server = serve()
    server.post(f"/api/pin/{old.id}", {"note": "read this first"})
    server.post(f"/api/pin/{waiting.id}", {"note": "before the release"})
    page.set_viewport_size({"width": 360, "height": 900})
    page.goto(server.link)

    expect(page.locator(".attention .pin-note")).to_have_text("before the release")
    expect(page.locator(".card").get_by_text("read this first")).to_be_visible()
    expect(page.locator(".attention .need-detail")).to_contain_text("rm -rf dist")
    assert page.locator(".attention .need-detail").evaluate("box => box.scrollHeight <= box.clientHeight")


def test_what_is_set_aside_is_listed_and_comes_back_by_keyboard(history, serve, page):
    older, _ = (
        history.claude("cache the rates", "Done.", ago=900),
        history.claude("fix the cart", "Done.", ago=600),
    )
    other = history.claude("plot latency", "Done.", cwd=history.project("metrics"))
    server = serve()
    server.post(f"/api/snooze/{other.id}", {"until": "1w"})
    server.post(f"/api/done/{older.id}", {"project": True})
    page.goto(server.link)
    page.keyboard.press("s")

    rows = page.locator(".shelf > li")
    expect(rows).to_contain_text(["The whole project", "fix the cart", "cache the rates", "snoozed until"])
    expect(rows.first).to_contain_text(re.compile(r"done.*set aside (just now|\d min ago)", re.DOTALL))
    for key in ("j", "j", "u"):
        page.keyboard.press(key)
    expect(page.locator("#toast")).to_have_text("“fix the cart” is back on the recap.")
    page.get_by_role("button", name="Undo: plot latency").press("Enter")
    expect(rows).to_contain_text(["The whole project · 1 session", "cache the rates"])
    expect(rows).to_have_count(2)
    page.keyboard.press("1")
    expect(page.locator(".card .sessions .title")).to_have_text(["fix the cart", "plot latency"])


def test_undoing_a_snooze_leaves_what_was_done_and_the_toast_is_true(history, serve, page):
    finished = history.claude("cache the rates", "Done.", ago=900)
    server = serve()
    server.post(f"/api/done/{finished.id}", {"project": True})
    history.claude("fix the cart", "Done.", ago=60)
    history.run_claude(
        history.claude("deploy", ago=30).call("Bash", command="make"), "waiting", "permission prompt"
    )
    page.goto(server.link)

    page.get_by_role("button", name="Done or snooze: fix the cart").dblclick(delay=40)
    page.get_by_label("Its whole project").check()
    page.get_by_role("button", name="For a week").click()
    expect(page.locator("#toast")).to_contain_text(re.compile(r"until \w{3} \d\d .*1 session waiting on you"))
    expect(page.locator(".card .sessions .title")).to_have_text(["deploy"])
    page.keyboard.press("u")
    expect(page.locator(".card .sessions .title")).to_have_text(["deploy", "fix the cart"])


def test_an_empty_title_is_refused_in_words_for_the_web(history, serve):
    session = history.claude("cache the rates", "Done.")
    message = serve().post(f"/api/rename/{session.id}", {"title": " "}, 400).json["error"]
    assert ("automatic title" in message, "--" in message) == (True, False)


def test_any_day_of_a_project_can_be_reached_and_back_clears_it(history, serve, page):
    today = datetime.now(UTC).replace(hour=12, minute=0)
    days = [today - timedelta(days=age) for age in (100, 101)]
    old, _ = (
        history.claude(f"work of {day:%d %b}", "Done.", ago=time.time() - day.timestamp()) for day in days
    )
    history.claude("new work", "Done.", ago=2 * DAY)
    server = serve()
    server.post(f"/api/pin/{old.id}", {"note": "the design"})
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, server, "/projects")
    expect(page.locator(".rows")).to_contain_text(f"★ work of {days[0]:%d %b} the design")
    page.get_by_role("link", name="shop").click()
    titles = page.locator(".rows .title")

    page.get_by_label("4 messages in 2 sessions").press("Enter")
    expect(titles).to_have_count(2)
    page.locator(".chips a").first.click()
    expect(titles).to_have_text([f"work of {days[1]:%d %b}"])
    page.get_by_label("Day", exact=True).select_option(f"{days[0]:%Y-%m-%d}")
    expect(titles).to_have_text([f"★ work of {days[0]:%d %b}"])
    for count in (1, 2, 3):
        page.go_back()
        expect(titles).to_have_count(count)
