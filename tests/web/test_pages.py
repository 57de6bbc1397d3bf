import re
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.editors import CursorApp, request, vscode_chat, window
from tests.support.history import DAY
from tests.support.notes import write_note
from tests.support.web import eventually, visit

HOSTILE = (
    "zork <img src=x onerror=alert(1)></title></script><script>x()</script> [a](javascript:x()) "
    "![b](http://127.0.0.1:0/b.png) {{ 7*7 }} \"'\n\n```html\n<img src=y onerror=x()>\n```"
)


def long_session(history, exchanges):
    session = history.claude()
    for number in range(exchanges):
        session.prompt(f"question {number}").reply(
            "the quetzal flew" if number == 200 else f"answer {number}"
        )
    return session


def test_search_as_you_type_opens_at_the_hit_and_back_returns(history, serve, page):
    long_session(history, 400).title("Bird work")
    history.codex("a quetzal elsewhere", "Done.", cwd=history.project("zoo"))
    page.goto(serve().link)

    page.keyboard.press("/")
    page.keyboard.type("quetzal", delay=30)
    expect(page).to_have_url(re.compile(r"/search\?q=quetzal$"))
    expect(page.locator(".hits mark")).to_have_text(["quetzal"] * 2)
    page.get_by_label("Project", exact=True).select_option("shop")
    expect(page.locator(".hits > li")).to_have_count(1)
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    page.keyboard.press("Enter")

    expect(page.locator("[data-focus]")).to_contain_text("the quetzal flew")
    expect(page.locator("[data-focus]")).to_be_in_viewport()
    assert page.evaluate("[...CSS.highlights.get('found')].map(String)") == ["quetzal"]
    assert page.locator(".turn").count() < 400
    page.go_back()
    expect(page.locator(".hits > li")).to_have_count(1)
    expect(page.get_by_label("Search sessions and notes")).to_have_value("quetzal")
    page.go_back()
    expect(page.locator(".card")).to_have_count(2)


def test_a_row_can_be_pinned_renamed_copied_and_set_aside(history, serve, page, cli):
    session = history.claude("cache the rates", "Done.").title("Agent's title")
    page.goto(serve().link)
    keys = page.keyboard

    keys.press("j")
    keys.press("p")
    page.get_by_label("Note", exact=True).fill("the plan")
    keys.press("Enter")
    expect(page.locator(".card .pin-note")).to_have_text("the plan")
    keys.press("r")
    page.get_by_label("Title", exact=True).fill(" ")
    keys.press("Enter")
    expect(page.locator("#rename .failure")).to_contain_text("The title is empty")
    page.errors.remove("Failed to load resource: the server responded with a status of 400 (Bad Request)")
    page.get_by_label("Title", exact=True).fill("Rates cache")
    keys.press("Enter")
    expect(page.locator(".card .title")).to_have_text("★ Rates cache")
    assert [(each["title"], each["pin_note"]) for each in cli.sessions()] == [("Rates cache", "the plan")]

    keys.press("c")
    expect(page.locator("#toast")).to_contain_text("Copied")
    assert (
        page.evaluate("navigator.clipboard.readText()") == f"cd {session.cwd} && claude --resume {session.id}"
    )
    keys.press("d")
    keys.press("Enter")
    expect(page.locator(".card")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".card")).to_have_count(1)

    page.get_by_label("Search sessions and notes").fill("rates")
    expect(page.locator(".hits s")).to_have_text("Agent's title")
    page.get_by_role("button", name="Edit the pin").click()
    page.get_by_role("button", name="Unpin").click()
    expect(page.locator(".hits .title")).to_have_text("Rates cache")
    keys.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()


def test_open_goes_through_the_server(history, serve, page, stand_in):
    opened = stand_in("xdg-open", "open", "wslview")
    session = history.claude("cache the rates", "Done.")
    page.goto(serve().link)

    page.get_by_role("button", name="Open its terminal or editor").click()
    expect(page.locator("#toast")).to_contain_text("Opened vscode://")
    eventually(lambda: opened.exists() and session.id in opened.read_text())


def test_the_recap_file_offers_the_command_that_opens_an_editors_chat(history, home, cli, page, stand_in):
    opened = stand_in("cursor", "code")
    CursorApp(home).chat(cwd=history.project("shop"))
    vscode_chat(window(home / ".config/Code/User", history.project("zoo")), request("Go", "Done."))
    gone = history.claude("old work", "Done.", cwd=history.project("attic"))
    cli.run("index", "--no-embed")
    gone.path.unlink()
    cli.run("index", "--no-embed")
    page.goto(Path(cli.json("recap")["page"]).as_uri())

    expect(page.locator(".card", has_text="not resumable").locator("h3")).to_have_text(["attic"])
    for project in ("shop", "zoo"):
        button = page.locator(".card", has_text=f"~/code/{project}").get_by_role("button")
        button.click()
        expect(button).to_have_text("Copied")
        program, *arguments = page.evaluate("navigator.clipboard.readText()").split()
        assert (program, arguments[0]) == ("backtrail", "open")
        assert f"Open: backtrail open {arguments[1]}" in cli.run("show", arguments[1]).stdout
        cli.run(*arguments)
        eventually(lambda project=project: opened.exists() and f"code/{project}" in opened.read_text())


def test_a_live_change_reaches_the_page_its_title_and_a_notification(history, serve, page):
    sessions = [history.claude("deploy it", ago=60).edit("app.py").title("Deploy") for _ in range(2)]
    processes = [
        history.run_claude(each.call("Bash", command="make"), "busy", name="Deploy") for each in sessions
    ]
    server = serve()
    page.context.grant_permissions(["notifications"])
    page.add_init_script(
        """window.raised = [];
        window.Notification = new Proxy(Notification, {
            construct: (real, given) => (raised.push(given[0]), new real(...given)) })"""
    )
    visit(page, server, "/running")
    expect(page.locator(".doing")).to_have_text(["Bash make"] * 2)
    expect(page.get_by_text("same name")).to_have_count(2)
    expect(page.locator(".collisions")).to_contain_text("app.py")
    expect(page.locator("#running-count")).to_have_text("2")
    page.get_by_label("Notify me in this browser").click()
    expect(page.locator("#bell")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("j")
    focused = page.evaluate("document.activeElement.dataset.key")

    history.run_claude(sessions[1], "waiting", "permission prompt", process=processes[1])
    expect(page.locator(".running > .waiting")).to_contain_text("permission prompt")
    expect(page).to_have_title("(1) Running · backtrail")
    assert page.evaluate("raised") == ["Claude Code is waiting in shop"]
    assert page.evaluate("document.activeElement.dataset.key") == focused

    page.keyboard.press("1")
    expect(page.locator(".is-waiting")).to_contain_text("make")
    processes[1].kill()
    processes[1].wait()
    page.keyboard.press("2")
    expect(page.locator(".running > .died")).to_contain_text("make")
    expect(page).to_have_title("(1) Running · backtrail")


def test_a_transcript_shows_its_work_and_follows_the_agent(history, serve, page):
    session = history.claude("add retries").shell("pytest -q", "3 failed", failed=True).edit("client.py")
    session.plan("# Plan\n1. Create `retry.py`").todos(Write_it="in_progress")
    session.reply("Use **this**:\n```python\ndef retry(): pass\n```").subagent("find the callers", "Three.")
    history.run_claude(session, "busy")
    visit(page, serve(), f"/sessions/{session.id}")

    expect(page.locator(".prose .code-keyword")).to_have_text(["def", "pass"])
    for text in ("Write it", "client.py", "retry.py"):
        expect(page.locator("aside")).to_contain_text(text)
    expect(page.get_by_text("3 failed")).to_have_count(0)
    page.locator("#turn-2 summary").click()
    expect(page.get_by_text("3 failed")).to_be_visible()

    session.later().reply("All green now.")
    expect(page.locator(".turn").last).to_contain_text("All green now.")
    expect(page.get_by_text("3 failed")).to_be_visible()

    page.locator("#turn-3 .anchor").click()
    expect(page).to_have_url(re.compile(rf"{session.id}\?turn=3$"))
    with page.expect_download() as download:
        page.get_by_role("link", name="Markdown").click()
    assert "All green now." in Path(download.value.path()).read_text()
    page.get_by_role("link", name="find the callers").click()
    expect(page.locator(".turn").last).to_contain_text("Three.")


def test_on_a_phone_the_transcript_comes_first_and_its_details_are_a_tap_away(history, serve, page):
    session = long_session(history, 30).call("Read", file_path=str(history.project() / "src/app.py")).result()
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, serve(), f"/sessions/{session.id}?turn=last")
    expect(page.locator(".gist")).to_have_text("src/app.py")
    expect(page.locator("aside")).to_be_hidden()
    page.get_by_label("Details").check()
    expect(page.get_by_role("link", name="Markdown")).to_be_in_viewport()


def test_a_long_transcript_scrolls_to_both_ends_and_finds_everywhere(history, serve, page):
    session = (
        long_session(history, 250).shell("ls", "line\n" * 100 + "QUETZAL.txt").reply("word " * 4000 + "finis")
    )
    visit(page, serve(), f"/sessions/{session.id}?turn=250")
    for side in ("earlier", "later"):
        while (count := page.locator(".turn").count()) and page.locator(f"[data-key={side}]").count():
            page.evaluate(f"document.querySelector('[data-key={side}]')?.scrollIntoView()")
            page.wait_for_function(f"() => document.querySelectorAll('.turn').length > {count}")
    assert page.locator(".turn").evaluate_all("all => all.map(turn => turn.id)") == [
        f"turn-{n}" for n in range(1, 503)
    ]
    expect(page.get_by_text("finis")).to_have_count(0)
    page.get_by_role("link", name="Show all 20005 characters").click()
    expect(page.get_by_text("finis")).to_be_visible()

    page.keyboard.press("f")
    page.keyboard.type("Quetzal")
    expect(page.locator(".matches")).to_contain_text("1 of 2 turns")
    expect(page.locator("#turn-402")).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.locator(".matches")).to_contain_text("2 of 2 turns")
    expect(page.get_by_text("QUETZAL.txt")).to_be_in_viewport()
    page.keyboard.press("Escape")
    page.keyboard.press("g")
    expect(page.locator("#turn-1")).to_be_in_viewport()


def test_citations_are_links_and_the_recap_calls_no_model(model_server, history, serve, page, cli):
    history.claude("why is the build slow", "The cache key held the commit hash.")
    server = serve()
    page.goto(server.link)
    expect(page.locator(".card")).to_have_count(1)
    assert model_server.calls == []

    model_server.script("The `key[1]` held the hash <b>[1]</b>.")
    page.keyboard.press("a")
    page.get_by_label("Ask your history").fill("why was the build slow?")
    page.keyboard.press("Enter")
    expect(page.locator(".written")).to_have_text("The key[1] held the hash <b>[1]</b>.")
    page.locator(".citation").click()
    expect(page.locator("[data-focus]")).to_contain_text("why is the build slow")
    page.go_back()
    expect(page.locator(".citation")).to_be_visible()


def test_a_project_has_a_chart_that_filters_and_its_notes(history, serve, page, home):
    history.claude("new work", "Done.", ago=10)
    history.claude("old work", "Done.", ago=5 * DAY)
    write_note(home, "We chose **Redis**.", title="Cache choice", project=str(history.project()))
    page.goto(serve().link)
    page.get_by_role("link", name="shop").click()
    expect(page.locator(".rows .title")).to_have_text(["new work", "old work"])
    page.get_by_label("2 messages in 1 session").first.click()
    expect(page.locator(".rows .title")).to_have_text(["old work"])
    page.get_by_role("link", name="Cache choice").click()
    expect(page.locator(".prose strong")).to_have_text("Redis")


def test_on_every_page_markup_stays_text_controls_have_labels_and_a_phone_fits(history, serve, page, home):
    folder = history.project('<i>"shop&x=1#' + "long" * 30)
    session = history.claude(HOSTILE, HOSTILE + "unbroken" * 80, cwd=folder).title(HOSTILE).plan(HOSTILE)
    session.shell(HOSTILE, HOSTILE).edit('<img src="z">.py', old="a", new=HOSTILE).todos(
        **{HOSTILE: "pending"}
    )
    history.run_claude(session.call("Bash", command=HOSTILE), "waiting", "permission prompt")
    write_note(home, HOSTILE, title="zork <img src=x>", project=str(folder))
    server = serve()
    server.post(f"/api/pin/{session.id}", {"note": HOSTILE})
    note = server.get("/api/search?q=zork&kind=note").json["hits"][0]["id"]
    requested = []
    page.on("request", lambda sent: requested.append(sent.url))
    page.set_viewport_size({"width": 360, "height": 700})

    for path in (
        "/",
        "/running",
        "/sessions",
        "/projects",
        "/activity",
        f"/changes/{session.id}",
        f"/blame?path={quote(str(folder))}",
        f"/search?q={quote('zork <img src=x onerror=x()>')}",
        f"/sessions/{session.id}?turn=4&find={quote('<img')}",
        f"/project?path={quote(str(folder))}",
        f"/note?path={quote(note)}",
    ):
        visit(page, server, path)
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert page.locator("body :is(img, script, i, a[href^=javascript])").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        unlabelled = page.locator("input:not([type=hidden]), select, button").evaluate_all(
            """all => all.filter(each =>
                !(each.ariaLabel || each.labels.length || each.matches("button") && each.textContent))"""
        )
        assert unlabelled == [], path
    assert {url.startswith(server.address) for url in requested} == {True}


def test_empty_pages_say_what_to_do(serve):
    server = serve()
    advice = {
        "/": "These folders were searched",
        "/running": "No agent is running",
        "/sessions": "~/.claude",
        "/projects": "No projects yet",
        "/activity": "Nothing was done in this time",
        "/set-aside": "Nothing is set aside",
        "/search": "an exact phrase",
        "/search?q=anything": "Nothing found",
        "/search?q=since:nev": 'id="asking"',
    }
    for path, words in advice.items():
        assert words in server.get(path).text, path
