import re
from html import unescape

import pytest
from markdown_it import MarkdownIt

from backtrail.features.browse.exporting import export_session
from backtrail.features.browse.reading import read_session

HOSTILE = '<script>document.title = "ran"</script> <img src="x.png"> ![a](x.png)'


@pytest.fixture
def session(history):
    made = history.claude(f"Why is this odd? {HOSTILE}").title("Fix <b>*it*</b> 検索")
    made.shell("cat README.md", "```\n</pre>fenced output\n```").edit("cart.js").todos(ship_it="pending")
    return (
        made.reply("It is **broken**.\n\n```js\nunclosed(").prompt("Thanks, and now?").reply("All `<fine>`.")
    )


def test_markdown_keeps_each_message_inside_its_turn(session, cli):
    document = cli.run("show", session.id, "--format", "markdown", "--tools").stdout
    html = MarkdownIt("commonmark").render(document)
    assert "<h1>Fix &lt;b&gt;*it*&lt;/b&gt; 検索</h1>" in html
    assert (html.count("<h2>You"), html.count("<h2>Claude Code"), html.count("<h2>Todos")) == (2, 2, 1)
    assert "<p>All <code>&lt;fine&gt;</code>.</p>" in html
    assert "```\n&lt;/pre&gt;fenced output\n```\n</code>" in html
    assert "<script" not in html
    assert "<img" not in html
    assert "cat README.md" not in cli.run("show", session.id, "--format", "markdown").stdout


def test_html_stands_alone_and_shows_text_as_text(session, cli, page, tmp_path):
    file = tmp_path / "session.html"
    file.write_text(cli.run("show", session.id, "--format", "html", "--tools").stdout, encoding="utf-8")
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(file.as_uri())

    assert page.title() == "Fix <b>*it*</b> 検索"
    assert HOSTILE in page.locator(".user").first.inner_text()
    assert page.locator(".assistant strong").inner_text() == "broken"
    assert not page.get_by_text("</pre>fenced output").is_visible()
    page.locator("summary").first.click()
    assert page.get_by_text("</pre>fenced output").is_visible()
    assert fetched == [file.as_uri()]


@pytest.fixture
def delegated(history):
    made = history.claude("speed up the cart").edit("cart.py", old="slow()\n", new="fast()\n")
    made.call("Bash", command="rm -rf dist").refuse("leave dist alone")
    helper = made.call("Task", description="Check the totals").subagent("Check the totals of the cart")
    helper.shell("pytest totals", "2 failed", failed=True).edit("totals.py", old="a - b\n", new="a + b\n")
    made.result("Mended.").shell("git commit -m x", "[main 1a2b3c4] Speed up the cart\n 2 files changed")
    return made.shell("gh pr create", "https://github.com/acme/shop/pull/7\n")


def exported(workspace, session, form, first=None, around=None, *, tools):
    detail = read_session(workspace, session.id, first, tools=tools, around=around)
    return export_session(workspace, detail, form, tools=tools, focus=first)


@pytest.mark.parametrize("form", ["markdown", "html"])
@pytest.mark.parametrize("tools", [True, False])
def test_an_export_holds_subagents_changes_and_refusals(delegated, workspace, form, tools):
    text = re.sub(r"</?em>", "", exported(workspace, delegated, form, tools=tools))
    for once in (
        "fast()",
        "a + b",
        "refused by you",
        "Check the totals of the cart\n" if form == "markdown" else "a - b",
    ):
        assert text.count(once) == 1, once
    for words in ("rm -rf dist", "totals.py", "1a2b3c4", "Speed up the cart", "github.com/acme/shop/pull/7"):
        assert words in text
    assert ("pytest totals" in text, "2 failed" in text) == (tools, tools)


def test_a_folded_command_is_escaped_once(history, workspace):
    session = history.claude("look").shell('grep "a" b && ls')
    assert '<code>grep "a" b && ls</code>' in unescape(exported(workspace, session, "html", tools=True))


def test_an_export_of_a_few_turns_leaves_out_what_the_others_did(delegated, workspace):
    text = exported(workspace, delegated, "markdown", first=2, around=0, tools=True)
    assert ("+fast()" in text, "Check the totals" in text, "1a2b3c4" in text) == (True, False, False)


def test_links_in_the_html_lead_to_a_subagent_and_to_an_edit(delegated, workspace, page, tmp_path):
    file = tmp_path / "session.html"
    file.write_text(exported(workspace, delegated, "html", tools=True), encoding="utf-8")
    page.goto(file.as_uri())
    page.locator(".delegated a").click()
    assert "pytest totals" in page.locator(":target").inner_text()
    page.locator(".changed-files").get_by_role("link", name="subagent #3").click()
    page.locator(":target .diff .added", has_text="a + b").wait_for()
