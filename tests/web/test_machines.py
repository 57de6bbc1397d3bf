"""Other machines and teammates, through a real sshd and a real PostgreSQL."""

import pytest
from playwright.sync_api import expect

from tests.support.history import git
from tests.support.web import eventually, visit


def test_another_machines_need_is_in_the_queue_and_then_unknown(computers, serve, page):
    laptop, devbox = computers("laptop", "devbox")
    own = laptop.history.claude("Plot latency", "Plotted.")
    laptop.reach(devbox)
    server = serve(env=laptop.env)
    eventually(lambda: server.get("/api/remotes").json["remotes"][0]["synced_at"])
    assert devbox.trail().session(own.id).host == "laptop"
    visit(page, server, "/running")
    expect(page.get_by_role("heading", name="No agent is running", exact=True)).to_be_visible()

    session = devbox.history.claude("Clean up").call("Bash", command="rm -rf dist")
    devbox.history.run_claude(session, "waiting", "permission prompt")
    for words in ("needs approval", "devbox:shop", "rm -rf dist"):
        expect(page.locator(".running > li")).to_contain_text(words)
    assert [need["host"] for need in server.get("/api/live").json["queue"]] == ["devbox"]
    eventually(lambda: server.get("/api/sessions").json["total"] == 2)
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("#turn-2")).to_contain_text("rm -rf dist")
    expect(page.locator("main .notice")).to_contain_text("Waiting on you")

    server.stop()
    devbox.sshd.kill()
    page.goto("about:blank")
    page.errors.clear()
    visit(page, serve(env=laptop.env), "/running")
    expect(page.locator(".unknown")).to_contain_text("What runs on devbox is unknown, last seen")
    expect(page.get_by_role("heading", name="No agent is running here")).to_be_visible()


def test_a_session_that_is_seen_before_it_is_synced_says_so_and_then_shows(computers, hub, serve, page):
    laptop, container = computers("laptop", "container")
    hub.join(laptop, container)
    session = container.history.claude("Clean up").call("Bash", command="rm -rf dist")
    container.history.run_claude(session, "waiting", "permission prompt")
    with container.start("status", "--watch", "--json") as watch:
        try:
            visit(page, serve(env=laptop.env), "/running")
            page.get_by_role("link", name="Clean up").click()
            expect(page.locator("main")).to_contain_text("once a sync has brought it")
            container.sync()
            expect(page.locator("#turn-2")).to_contain_text("rm -rf dist")
        finally:
            watch.kill()
    page.errors[:] = [error for error in page.errors if "503" not in error]


def test_clones_on_two_machines_are_one_project(computers, hub, serve, page):
    laptop, devbox = computers("laptop", "devbox")
    for computer in (devbox, laptop):
        git(computer.history.repository(), "remote", "add", "origin", "git@example.com:acme/shop.git")
        computer.history.claude(f"Work on the {computer.folder.name}", "Done.")
        hub.join(computer)
        computer.sync()
    visit(page, serve(env=laptop.env), "/projects")
    expect(page.locator(".rows .title")).to_have_text(["shop"])
    page.keyboard.press("3")
    page.get_by_role("link", name="devbox:shop").click()
    expect(page.locator(".chart")).to_contain_text("in 2 sessions")


def test_remotes_are_added_synced_and_removed_through_the_api(computers, hub, serve):
    (laptop,) = computers("laptop")
    session = laptop.history.claude("Plot latency", "Plotted.")
    server = serve(env=laptop.env)
    assert "needs a hub" in server.get("/api/sessions?team=true", 400).json["error"]
    server.post("/api/remotes/add", {"name": "hub", "url": "ftp://x"}, 400)

    (planned,) = server.post("/api/sync", {"name": hub.url(), "dry_run": True}).json["remotes"]
    assert [each["id"] for each in planned["sessions"]] == [session.id]
    added = server.post("/api/remotes/add", {"name": "hub", "url": hub.url()}).json
    assert [each["name"] for each in added["remotes"]] == ["hub"]
    assert server.post("/api/sync").json["remotes"][0]["problem"] is None
    assert hub.sql("admin", "SELECT id FROM backtrail.sessions") == [(session.id,)]
    assert server.post("/api/remotes/remove", {"name": "hub"}).json["remotes"] == []


@pytest.fixture
def team(computers, hub, serve):
    """The reader's server, and the author, who shares one project and keeps another."""
    author, reader = computers("author", "reader")
    hub.join(author)
    hub.join(reader, role="second")
    author.configure('share = ["~/code/shop"]')
    author.shared = author.history.claude("Round the okapi totals half up")
    author.shared.edit("totals.py", old="int(total)\n", new="round(total)\n")
    author.shared.shell("git commit -am Round", "[main 1a2b3c4] Round").reply("Rounded.")
    author.private = author.history.claude("My okapi diary", "Noted.", cwd=author.history.project("diary"))
    author.sync()
    reader.history.claude("My own okapi", "Fed.")
    return serve(env=reader.env), author


def test_a_teammates_session_is_found_read_and_blamed_in_the_pages(team, page):
    server, _ = team
    visit(page, server, "/search?q=okapi")
    expect(page.locator(".hits .title")).to_have_text(["My own okapi"])
    page.get_by_label("Team", exact=True).press("Space")
    expect(page.locator(".hits .title")).to_have_text(["Round the okapi totals half up"])
    expect(page.locator(".hits .owner")).to_have_text("first")
    page.keyboard.press("j")
    page.keyboard.press("Enter")

    expect(page.locator("aside .owner")).to_have_text("first")
    expect(page.locator("#turn-1 header b")).to_have_text("first")
    expect(page.locator("main [data-action]")).to_have_count(0)
    page.locator("#turn-2 summary").click()
    expect(page.locator("#turn-2 .added")).to_have_text("round(total)")
    page.keyboard.press("v")
    expect(page.locator(".commits")).to_contain_text("1a2b3c4")
    page.get_by_role("link", name="Every shared session that edited this file").click()
    expect(page.locator(".prompts")).to_contain_text("Round the okapi totals half up")
    page.locator(".blamed").get_by_role("link", name="shop", exact=True).click()
    expect(page.get_by_role("heading", name="Sessions 1")).to_be_visible()
    expect(page.locator(".rows .owner")).to_have_text(["first"])


def test_the_api_reads_only_what_is_shared_now_and_keeps_none_of_it(team):
    server, author = team
    session = author.shared.id
    for path, name in (
        ("search?q=okapi", "hits"),
        ("sessions?", "sessions"),
        ("blame?path=1a2b3c4", "sessions"),
    ):
        found = server.get(f"/api/{path}&team=true").json[name]
        assert [(each["id"], each["owner"]) for each in found] == [(session, "first")], path
    assert "+round(total)" in server.get(f"/api/diff/{session}?team=true").json["edits"][0]["patch"]
    assert "okapi" in server.get(f"/api/handoff/{session}?team=true").json["brief"]
    assert "Shared by: `first`" in server.get(f"/api/export/{session}?team=true").text
    assert server.get(f"/api/sessions/{session}?team=true").json["owner"] == "first"
    server.get(f"/api/sessions/{author.private.id}?team=true", 404)
    server.get(f"/api/sessions/{session}", 404)
    server.post(f"/api/done/{session}?team=true", status=404)

    author.configure("")
    author.sync()
    server.get(f"/api/sessions/{session}?team=true", 404)
