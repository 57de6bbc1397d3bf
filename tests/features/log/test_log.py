import json
from datetime import datetime

from markdown_it import MarkdownIt

from backtrail.core.sessions.filters import Filters
from backtrail.features.chats.importing import import_chats
from backtrail.features.log.build import log
from backtrail.features.log.markdown import to_markdown
from tests.support.history import DAY

MARCH = Filters.parse(since="2026-03-01", until="2026-03-31")


def on(day, session):
    session.clock = datetime(2026, 3, day, 12).astimezone().timestamp()
    return session


def test_a_session_appears_on_each_of_its_days_and_is_open_on_the_last(history, workspace):
    session = on(2, history.claude()).prompt("Cache the rates").edit("rates.py").todos(Expire_them="pending")
    session.reply("Shall I commit?", usage={"input_tokens": 7})
    on(3, session).prompt("yes")
    session.subagent("Commit").shell("git commit -am Cache", "[cache 1a2b3c4] Cache rates")
    session.shell("gh pr create", "https://github.com/acme/shop/pull/7").reply("Should they expire hourly?")
    on(3, session.fork()).prompt("Try Redis").todos().reply("Done.")
    other = on(3, history.claude())
    other.branch = "tax"
    other.prompt("Add VAT").call("Bash", command="make")

    found = log(workspace, MARCH)

    assert to_markdown(found) == (
        "**Tuesday 2026-03-03**\n\n"
        "**shop** on `main`\n"
        "- Continued: Cache the rates\n"
        "- Asked: Try Redis\n"
        "- Committed: Cache rates (1a2b3c4 on cache)\n"
        "- Pull request: https://github.com/acme/shop/pull/7\n"
        "- Open: Expire them\n"
        "- Open: Should they expire hourly?\n\n"
        "**shop** on `tax`\n"
        "- Asked: Add VAT\n"
        "- Open: Stopped mid-task: Add VAT\n\n"
        "**Monday 2026-03-02**\n\n"
        "**shop** on `main`\n"
        "- Asked: Cache the rates\n"
        "- Edited: rates.py\n"
    )
    assert [day.projects[0].usage and day.projects[0].usage.input for day in found.days] == [None, 7]
    (monday,) = log(workspace, Filters.parse(since="2026-03-02", until="2026-03-02")).days
    assert (monday.projects[0].commits, monday.projects[0].open) == ([], [])


def test_by_default_it_is_the_last_week_and_can_be_one_projects(history, cli):
    history.claude("Long ago", "Done.", ago=9 * DAY)
    history.claude("Cache the rates", "Done.", ago=2 * DAY)
    history.codex("Write the post", "Done.", cwd=history.project("blog"))

    def asked(*flags):
        days = cli.json("log", *flags)["days"]
        return [each["text"] for day in days for project in day["projects"] for each in project["requests"]]

    assert asked() == ["Write the post", "Cache the rates"]
    assert asked("--project", "shop", "--since", "2w") == ["Cache the rates", "Long ago"]


def test_later_requests_that_say_something_alone_are_shown_first(history, workspace):
    session = history.claude("Cache the rates")
    for text in (
        "remove the decorator",
        "Let old rates expire after an hour",
        "Add a test for the expiry too",
    ):
        session.reply("Done.").prompt(text)
    session.reply("Done.")

    assert to_markdown(log(workspace)).splitlines()[-3:] == [
        "- Asked: Cache the rates",
        "- Then: Let old rates expire after an hour",
        "- Then: Add a test for the expiry too (and 1 more)",
    ]


def test_imported_chats_are_left_out(history, home, workspace):
    said = {"uuid": "1", "sender": "human", "text": "Plan a soup", "created_at": "2026-03-02T10:00:00Z"}
    (export := home / "conversations.json").write_text(json.dumps([{"uuid": "c", "chat_messages": [said]}]))
    assert import_chats(workspace, export).sessions == 1
    on(2, history.claude()).prompt("Cache the rates").reply("Done.")

    (day,) = log(workspace, MARCH).days

    assert [each.text for project in day.projects for each in project.requests] == ["Cache the rates"]


def test_what_was_typed_stays_text_in_the_markdown_and_notifies_nobody(history, workspace):
    typed = "Tell @channel that <img src=x> and *stars* break __init__ in snake_case"
    history.claude(typed, "Done.")

    page = MarkdownIt().render(to_markdown(log(workspace)))

    assert (
        "Tell <code>@channel</code> that &lt;img src=x&gt; and *stars* break __init__ in snake_case" in page
    )
