import pytest
from markdown_it import MarkdownIt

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
