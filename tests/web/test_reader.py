import re

from playwright.sync_api import expect

from tests.support.notes import write_note
from tests.support.web import visit

# Whether one of the ranges in a highlight can be seen, and is not covered by anything.
IS_SEEN = """name => [...CSS.highlights.get(name) ?? []].some(range => {
    const { left, top, width, height } = range.getBoundingClientRect();
    return width && document.elementFromPoint(left + 2, top + height / 2)?.contains(range.startContainer)
})"""


def long_session(history, exchanges=150):
    session = history.claude()
    for number in range(exchanges):
        session.prompt(f"question {number}").reply(f"answer {number}")
    return session


def top_of(page, selector):
    return round(page.locator(selector).bounding_box()["y"])


def is_at(page, selector, top):
    """A browser scrolls by whole pixels, and rows have fractions of one."""
    return abs(top_of(page, selector) - top) <= 3


def current_line(page):
    page.wait_for_function(IS_SEEN, arg="current")
    return page.evaluate(
        """() => { const [{ startContainer, startOffset }] = CSS.highlights.get("current");
                   return startContainer.data.slice(startOffset).split("\\n")[0] }"""
    )


def test_calls_unfold_to_their_diff_list_or_refusal_by_keyboard(history, serve, page):
    session = history.claude("add retries").edit("client.py", old="tries = 1\n", new="tries = 3\n")
    session.todos(Write_it="completed", Test_it="pending").call("Bash", command="git push -f 'a&b'").refuse(
        "not yet"
    )
    session.reply("- [x] retries\n- [ ] push", usage={"input_tokens": 1500, "output_tokens": 500})
    visit(page, serve(), f"/sessions/{session.id}")
    expect(page.locator("aside")).to_contain_text("2.0k tokens, unpriced")
    expect(page.locator("#turn-4 summary")).to_contain_text("refused")
    expect(page.locator("#turn-4 .gist")).to_have_text("git push -f 'a&b'")
    expect(page.locator(".assistant").get_by_role("checkbox", checked=True)).to_have_count(1)

    for key in ("j", "j", "Enter", "j", "Enter", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#turn-2 .diff > :is(.removed, .added)")).to_have_text(["tries = 1", "tries = 3"])
    expect(page.locator("#turn-3 .task")).to_have_text(["Write it", "Test it"])
    expect(page.get_by_text("You refused this call, so it never ran.")).to_be_visible()


def test_changes_and_find_cover_subagents_and_each_task_links_to_its_own(history, serve, page):
    session = history.claude("speed up the cart").edit("cart.py", old="slow()\n", new="fast()\n")
    session.call("Task", description="first").call("Task", description="second")
    first = session.subagent("Look at the taxes", "Fine.")
    session.tick()
    second = session.subagent("Look at the totals")
    second.edit("totals.py", old="a - b\n", new="a + quetzal\n").edit(".env", old="A=1\n", new="A=2\n")
    session.shell("git commit -m x", "[main 1a2b3c4] Speed up the cart\n")
    session.edit("big.py", new="".join(f"line {number}\n" for number in range(3000)))
    session.shell("gh pr create", "https://github.com/acme/shop/pull/7\n")
    visit(page, serve(), f"/sessions/{session.id}")

    for turn, subagent in ((3, first), (4, second)):
        expect(page.locator(f"#turn-{turn} .delegated")).to_have_attribute("href", re.compile(subagent.id))
    expect(page.locator("aside .files")).to_contain_text("totals.py")
    page.keyboard.press("f")
    page.keyboard.type("+ quetzal")
    expect(page.locator("#turn-4 .excerpts .added")).to_have_text("a + quetzal")
    page.wait_for_function(IS_SEEN, arg="current")

    page.keyboard.press("Escape")
    page.keyboard.press("v")
    expect(page.locator(".commits li")).to_contain_text(["Speed up the cart", "github.com/acme/shop/pull/7"])
    expect(page.locator(".edit", has_text=".env")).to_contain_text("The diff was not kept")
    expect(page.get_by_text("line 2999")).to_have_count(0)
    page.locator(".edit", has_text="big.py").locator("summary").click()
    expect(page.get_by_text("line 2999")).to_be_visible()
    page.locator(".edit", has_text="totals.py").get_by_role("link", name="a subagent’s turn 2").click()
    expect(page.locator("[data-focus] .added")).to_have_text("a + quetzal")


def test_a_hit_opens_with_its_match_in_view_wherever_it_is(history, serve, page, home):
    filler = "\n\n".join(f"Paragraph {number} of no interest." for number in range(120))
    session = long_session(history, 80).plan(f"# Plan\n\n{filler}\n\nThen feed the axolotl.")
    session.todos(**{f"chore_{number}": "pending" for number in range(30)}, groom_the_okapi="completed")
    session.edit("src/narwhal.py", old="a\n", new="b\n").reply(filler)
    write_note(home, f"{filler}\n\nWe chose **pangolin** scales.", title="Armour", summary="About the wombat")
    server = serve()
    for width, word in (
        (1280, "axolotl"),
        (1280, "okapi"),
        (360, "okapi"),
        (1280, "narwhal"),
        (1280, "wombat"),
        (360, "pangolin"),
    ):
        page.set_viewport_size({"width": width, "height": 700})
        visit(page, server, f"/search?q={word}")
        if word == "pangolin":
            expect(page.locator(".snippet strong mark")).to_have_text(word)
        page.locator(".hits [data-main]").click()
        page.wait_for_function(IS_SEEN, arg="found")
    expect(page.locator(".note")).to_contain_text("About the wombat")


def test_find_visits_each_match_and_keeps_the_place_when_there_is_none(history, serve, page):
    session = long_session(history).shell("ls", "quetzal one\n" + "line\n" * 200 + "quetzal two")
    session.reply("quetzal three")
    visit(page, serve(), f"/sessions/{session.id}?turn=140")
    page.mouse.wheel(0, 900)
    expect(page.locator("#turn-140")).not_to_be_in_viewport()
    expect(page.locator("#turn-152")).to_be_in_viewport()
    place = top_of(page, "#turn-152")

    page.keyboard.press("f")
    page.keyboard.type("quetzal")
    expect(page.locator(".matches")).to_contain_text("1 of 2 turns · match 1 of 2")
    assert current_line(page) == "quetzal one"
    page.keyboard.type("x")
    expect(page.get_by_text("No match")).to_be_visible()
    assert is_at(page, "#turn-152", place)

    page.keyboard.press("Backspace")
    for key, label, line in (
        (None, "match 1 of 2", "quetzal one"),
        ("Enter", "match 2 of 2", "quetzal two"),
        ("Enter", "2 of 2 turns", "quetzal three"),
        ("Shift+Enter", "1 of 2 turns · match 2 of 2", "quetzal two"),
    ):
        if key:
            page.keyboard.press(key)
        expect(page.locator(".matches")).to_contain_text(label)
        assert current_line(page) == line

    place = top_of(page, "#turn-301")
    page.get_by_label("Find in this session").fill("")
    expect(page.locator(".matches")).to_have_text("")
    assert is_at(page, "#turn-301", place)


def test_a_found_command_that_is_still_running_shows_how_it_ends(history, serve, page):
    session = history.claude("deploy").call("Bash", command="make quetzal")
    running = session.last_call
    for number in range(12):
        session.shell(f"echo {number}")
    history.run_claude(session, "busy")
    visit(page, serve(), f"/sessions/{session.id}?find=quetzal")
    expect(page.locator("#turn-2[data-focus]")).to_contain_text("make quetzal")

    session.last_call = running
    session.later().result("No rule to make it", failed=True)
    expect(page.locator("#turn-2.failed .output")).to_have_text("No rule to make it")


def test_back_and_reload_keep_the_place_in_a_list_and_a_transcript(history, serve, page):
    session = long_session(history).title("The long one")
    session.shell("ls", "the listing").reply("word " * 2000)
    for number in range(30):
        history.claude(f"errand {number}", "Done.", ago=100 + number)
    visit(page, serve(), "/sessions")
    for _ in range(31):
        page.keyboard.press("j")
    row = page.locator("[data-row]", has_text="The long one")
    place = round(row.bounding_box()["y"])
    page.keyboard.press("Enter")

    expect(page.locator("#turn-1")).to_be_visible()
    page.keyboard.press("G")
    expect(page.locator("#turn-302")).to_be_in_viewport()
    page.locator("#turn-301 summary").click()
    expect(page.get_by_text("the listing")).to_be_visible()
    page.keyboard.press("k")
    turn_place = top_of(page, "#turn-300")
    page.reload()
    expect(page.locator("#turn-300")).to_be_focused()
    expect(page.get_by_text("the listing")).to_be_visible()
    assert is_at(page, "#turn-300", turn_place)

    page.go_back()
    expect(page.locator("#turn-1")).to_be_in_viewport()
    for leave_and_return in ([page.go_back], [page.reload], [page.go_forward, page.go_back]):
        for move in leave_and_return:
            move()
            expect(page.locator("main:not([data-door])")).to_be_visible()
        expect(row).to_be_focused()
        assert abs(row.bounding_box()["y"] - place) <= 3
    page.keyboard.press("k")
    expect(page.locator("[data-row]", has_text="errand 29")).to_be_focused()
