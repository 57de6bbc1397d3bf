import re
import threading
import time
from datetime import UTC, datetime
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.history import DAY
from tests.support.model_server import Hang, Status, Stream
from tests.support.notes import write_note
from tests.support.web import eventually, visit


def date_of(ago):
    return f"{datetime.fromtimestamp(time.time() - ago, UTC):%Y-%m-%d}"


def test_dates_branches_and_kinds_are_chosen_on_the_page(history, serve, page, home):
    for age, branch in ((2, "main"), (10, "feature"), (20, "main")):
        session = history.claude(ago=age * DAY)
        session.branch = branch
        session.prompt(f"cache work {age}").reply("Done.")
    write_note(home, "We chose Redis.", title="Choice")
    server = serve()
    titles = page.locator(".rows .title")
    for path in ("/sessions", "/search?q=cache&kind=session"):
        visit(page, server, path)
        page.get_by_label("From", exact=True).fill(date_of(12 * DAY))
        expect(titles).to_have_count(2)
        page.get_by_label("To", exact=True).fill(date_of(5 * DAY))
        expect(titles).to_have_text(["cache work 10"])
        page.get_by_label("Time").select_option("30d")
        expect(titles).to_have_count(2)
        expect(page.get_by_label("From", exact=True)).to_have_value("")
        page.get_by_label("Branch").select_option("main")
        expect(titles).to_have_text(["cache work 20"])

    visit(page, server, "/search")
    page.get_by_label("Kind").select_option("note")
    expect(titles).to_have_text(["Choice"])


def test_an_error_shows_what_fixed_it(history, serve, page):
    session = history.claude("run the tests")
    session.shell("pytest", "/a/app.py:3: ModuleNotFoundError: No module named 'quetzal'", failed=True)
    session.edit("requirements.txt", old="flask\n", new="flask\nquetzal\n").shell("pytest", "3 passed")
    error = "/b/app.py:9: ModuleNotFoundError: No module named 'quetzal'"
    visit(page, serve(), f"/search?q={quote(error)}")

    expect(page.locator(".fixes .badge")).to_have_text("confirmed")
    expect(page.locator(".fixes .added")).to_have_text("quetzal")
    frames = [f'  File "/c/part{number}.py", line {number}, in load' for number in range(90)]
    traceback = [
        "Traceback (most recent call last):",
        *frames,
        "ModuleNotFoundError: No module named 'quetzal'",
    ]
    page.keyboard.press("3")
    expect(page.locator(".fixes")).to_have_count(0)
    page.evaluate("text => navigator.clipboard.writeText(text)", "\r\n".join(traceback))
    page.keyboard.press("/")
    page.keyboard.press("ControlOrMeta+v")
    page.locator(".fixes .title").press("Enter")
    expect(page.locator("[data-focus].failed")).to_contain_text("ModuleNotFoundError")


def test_with_no_model_the_answer_is_a_dated_trail(history, serve, page):
    history.claude("Should the rates cache use Redis?", "I propose **Redis**.", ago=9 * DAY)
    history.claude("Drop Redis for the rates cache, a dict will do", "Replaced it.", ago=2 * DAY)
    visit(page, serve("--no-llm"), "/search")
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    page.get_by_label("Ask your history").fill("what did we decide about Redis for the rates cache?")
    page.keyboard.press("Enter")

    stops = page.locator(".trail > li")
    expect(stops).to_contain_text(["Claude Code: I propose Redis.", "You: Drop Redis"])
    for stop, days in zip(stops.all(), (9, 2), strict=True):
        expect(stop.locator("time")).to_have_attribute("datetime", re.compile(date_of(days * DAY)))
    stops.last.get_by_role("link").press("Enter")
    expect(page.locator("[data-focus]")).to_contain_text("a dict will do")


def test_blame_leads_from_a_line_or_a_commit_to_its_turn(history, serve, page):
    line = "total = round_half_up(subtotal + taxes)"
    session = history.claude("Round the totals half up").edit("totals.py", old="total = 0\n", new=f"{line}\n")
    session.shell("git commit -am x", "[main 1a2b3c4] Round totals\n")
    (history.project() / "totals.py").write_text(f"{line}\nprint('written by a person')\n")
    visit(page, serve(), "/sessions")
    for target, said in (
        ("~/code/shop/totals.py:2", "No session is known to have written this line"),
        ("~/code/shop/totals.py:9", "has no line 9"),
        ("1a2b3c4", "1a2b3c4 Round totals"),
        ("~/code/shop/totals.py:1", "turn 2"),
    ):
        page.keyboard.press("b")
        expect(page.get_by_label("File, line or commit")).to_be_focused()
        page.keyboard.type(f"{target}\n")
        expect(page).to_have_title(re.compile(target.rpartition("/")[2]))
        expect(page.locator("main")).to_contain_text(said)
        page.keyboard.press("Escape")
    page.locator(".prompts").get_by_role("link", name="Round the totals half up").press("Enter")
    expect(page.locator("[data-focus] .added")).to_have_text(line)


def test_a_blank_box_asks_the_latest_search_and_the_answer_survives_paging(
    model_server, history, serve, page
):
    for number in range(22):
        history.claude(f"why is build {number} slow", "The cache key held the hash.")
    history.claude("where is the quetzal", "In the tree.")
    model_server.script("It is **in the tree** [1].", "The **cache key** did it [1].")
    visit(page, serve(), "/search?q=quetzal")
    for words, bold in (("quetzal", "in the tree"), ("build slow", "cache key")):
        page.get_by_label("Search sessions and notes").fill(words)
        page.get_by_label("Ask your history").press("Enter")
        expect(page.locator(".written strong")).to_have_text(bold)
        assert model_server.calls[-1].text.endswith(words)

    page.get_by_role("link", name="Next →").click()
    expect(page.locator(".hits > li")).to_have_count(2)
    expect(page.locator(".written")).to_contain_text("cache key")
    page.go_back()
    expect(page.locator(".hits > li")).to_have_count(20)
    expect(page.locator(".written")).to_contain_text("cache key")


def test_passages_come_at_once_and_a_model_can_be_stopped(model_server, history, serve, page):
    for number in range(6):
        history.claude(f"why is build {number} slow", "The cache key held the hash. " * 30)
    model_server.script(Hang(), Hang(), Status(400, "no such model"))
    visit(page, serve(), "/search?q=build+slow")
    question, stop = page.get_by_label("Ask your history"), page.get_by_role("button", name="Stop")

    for calls, give_up in enumerate((stop.click, lambda: page.keyboard.press("Escape")), 1):
        question.press("Enter")
        eventually(lambda calls=calls: len(model_server.calls) == calls)
        expect(page.locator("[data-writing]")).to_be_visible()
        expect(page.locator(".citations > li").first).to_contain_text("cache key")
        give_up()
        expect(page.locator("#answer")).to_contain_text("Stopped")
        expect(page.locator(".citations > li").first).to_be_visible()
        expect(stop).to_be_hidden()

    question.press("Enter")
    expect(page.locator("#answer .warning", has_text="no such model")).to_be_in_viewport()


def test_an_answer_that_was_stopped_is_not_written_to_its_end(model_server, history, serve, page):
    history.claude("why is the build slow", "The cache key held the hash.")
    stopped = threading.Event()
    model_server.script(
        Stream(["The first ", stopped, "answer [1]. ", "It goes on."]), "The second answer [1]."
    )
    server = serve()
    visit(page, server, "/search?q=build+slow")
    page.get_by_label("Ask your history").press("Enter")
    eventually(lambda: model_server.calls)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#answer")).to_contain_text("Stopped")
    server.settle()
    stopped.set()
    server.settle()

    # A whole answer would have been kept, and given again.
    page.get_by_label("Ask your history").press("Enter")
    expect(page.locator(".written")).to_contain_text("The second answer")
