import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

REFUSE_STORAGE = """for (const name of ["localStorage", "sessionStorage"])
    Object.defineProperty(window, name, {get() { throw new DOMException("refused", "SecurityError") }});
    navigator.locks.request = () => Promise.reject(new DOMException("refused", "SecurityError"));"""


@pytest.fixture
def other_site():
    """Frames `other_site.framed` as VS Code's Simple Browser does, and records the headers that it gets."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.seen.append(f"{self.path} {self.headers}")
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            sandbox = "allow-scripts allow-forms allow-same-origin allow-downloads"
            self.wfile.write(
                f'<iframe sandbox="{sandbox}" width=1000 height=600 src="{site.framed}"></iframe>'.encode()
            )

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.seen, site.framed = [], "about:blank"
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site
        site.shutdown()


def test_after_the_link_reload_bookmarks_and_new_tabs_work(history, serve, page, browser, other_site):
    history.claude("the quetzal migration", f"See [this](http://127.0.0.1:{other_site.server_port}/away).")
    server = serve()
    page.goto(server.link)
    page.get_by_role("link", name="the quetzal migration").click()
    expect(page.locator(".turn")).to_have_count(2)
    assert (page.errors, server.token in page.url, page.context.cookies()) == ([], False, [])

    page.reload()
    with page.expect_popup():
        page.get_by_role("link", name="this", exact=True).click()
    assert "/away" in other_site.seen[0]
    assert server.token not in other_site.seen[0]
    assert "Referer" not in other_site.seen[0]
    bookmark = page.url
    page.go_back()
    expect(page.locator(".card")).to_have_count(1)

    # More tabs than a browser has connections for one server.
    for _ in range(7):
        (tab := page.context.new_page()).goto(f"{bookmark}?token=somebody-elses-guess")
        expect(tab.locator(".turn")).to_have_count(2)

    stranger = browser.new_context().new_page()
    stranger.goto(bookmark)
    expect(stranger.get_by_text("This browser needs the link")).to_be_visible()
    assert "quetzal" not in stranger.content()
    stranger.get_by_label("The link").fill(server.link)
    stranger.keyboard.press("Enter")
    expect(stranger.locator(".turn")).to_have_count(2)

    # Another port of 127.0.0.1 is the same site to a browser, and would share the stored token.
    other_site.framed = bookmark
    page.goto(f"http://127.0.0.1:{other_site.server_port}/")
    expect(page.frame_locator("iframe").get_by_text("This browser needs the link")).to_be_visible()


@pytest.mark.parametrize("has_storage", [True, False])
def test_it_works_in_a_cross_site_frame(history, serve, page, other_site, has_storage):
    session = history.claude("the quetzal migration", "Done.")
    server = serve()
    if not has_storage:
        page.add_init_script(REFUSE_STORAGE)
    other_site.framed = f"{server.link}&vscodeBrowserReqId=1"
    page.goto(f"http://localhost:{other_site.server_port}/")
    frame = page.frames[1]

    frame.get_by_role("link", name="the quetzal migration").click()
    expect(frame.locator(".turn")).to_have_count(2)
    frame.get_by_role("button", name="Pin: the quetzal").click()
    frame.get_by_role("button", name="Pin", exact=True).click()
    expect(frame.locator("h1")).to_contain_text("★")
    assert page.errors == []

    with frame.expect_navigation():
        frame.evaluate("location.reload()")
    expect(frame.locator(".turn")).to_have_count(2)
    frame.evaluate("history.back()")
    expect(frame.locator(".card")).to_have_count(1)
    history.run_claude(session, "waiting", "input needed")
    expect(frame.locator(".is-waiting")).to_be_visible()


def test_an_open_tab_says_when_the_server_is_away_and_recovers(history, serve, page):
    server = serve()
    page.goto(server.link)
    expect(page.get_by_text("Nothing in the last 7 days")).to_be_visible()
    assert server.stop() == 0
    expect(page.locator("#banner")).to_contain_text("The server does not answer")

    history.claude("the quetzal migration", "Done.")
    serve(port=server.port)
    expect(page.locator(".card")).to_contain_text("quetzal")
    expect(page.locator("#banner")).to_be_hidden()
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]
