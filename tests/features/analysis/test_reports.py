import pytest
from markdown_it import MarkdownIt

from tests.support.analyst import LAUNCH, Sweeper, decision, fact, launch_sweeper
from tests.support.meetings import write
from tests.support.sandbox import raw_bytes

MARKUP = "<img src=x onerror=alert(1)> and ![a](//a.invalid/b) in _snake_case_"
BAND = decision("we hire a band", "Hire a band")


def test_the_terminal_report_keeps_unverified_quotes_apart(cli, model_server):
    model_server.default = launch_sweeper(invented=[BAND])
    done = cli.run("analyse", LAUNCH, "--quiet")
    assert "  reversed  Launch on 4 May\n" in done.stdout
    assert "Reversed by “We move the launch to the fifteenth of June.”" in done.stdout
    assert "Hire a band\n            Unverified, quote not found: we hire a band\n" in done.stdout
    assert done.stderr == ""


def test_markdown_has_a_timeline_with_quotes_in_context(cli, model_server):
    model_server.default = launch_sweeper()
    text = cli.run("analyse", LAUNCH, "--format", "markdown").stdout
    assert (
        text.index("## Timeline of decisions") < text.index("### 2026-03-02") < text.index("### 2026-03-16")
    )
    assert "> Chair: Then it is settled, **we launch on the fourth of May**.\n" in text
    assert "> — kickoff.txt, line 7, Chair" in text


def test_the_page_has_a_timeline_and_opens_each_quote_in_context(cli, model_server, page, home):
    model_server.default = launch_sweeper(invented=[BAND])
    page.goto(write(home / "report.html", cli.run("analyse", LAUNCH, "--format", "html").stdout).as_uri())
    assert page.locator(".timeline .day").all_inner_texts()[:4] == [
        "2026-03-02",
        "",
        "2026-03-16",
        "Without a source",
    ]
    first = page.locator(".timeline .reversed .quote").first
    first.locator("summary").click()
    assert first.locator("mark").inner_text() == "we launch on the fourth of May"
    assert "Engineer: On payments" in first.locator("blockquote").inner_text()
    assert page.locator("q", has_text="band").count() == 0
    assert "we hire a band" in page.locator(".unverified").first.inner_text()


@pytest.mark.parametrize("more", [(), ("--ask", MARKUP)])
def test_markup_in_a_document_stays_text(cli, model_server, page, home, more):
    model_server.default = Sweeper(decision(MARKUP))
    path = write(home / "<b>.txt", f"Chair: We use {MARKUP} from now on.")
    markdown = cli.run("analyse", path, "--format", "markdown", *more).stdout
    for html in (cli.run("analyse", path, "--format", "html", *more).stdout, MarkdownIt().render(markdown)):
        page.goto(write(home / "report.html", html).as_uri())
        assert page.locator("img, b, em").count() == 0
        assert MARKUP in page.locator("body").inner_text()


def test_secrets_reach_neither_the_model_nor_the_cache(cli, model_server, home, state):
    token = "ghp" + "_" + "a1B2" * 9
    model_server.default = Sweeper(decision("We rotate «redacted» today"))
    path = write(home / "m.txt", f"Chair: Hello.\nLead: We rotate {token} today.\x1b]0;title\x07")
    done = cli.run("analyse", path, "--ask", f"Who has {token}?")
    assert "m.txt, line 2, Lead" in done.stdout
    assert token not in done.stdout + "".join(call.text for call in model_server.calls)
    assert token.encode() not in raw_bytes(state)


def test_an_agent_that_goes_against_a_meeting_contradicts_it(cli, model_server, history, home):
    session = history.claude("Set up the database.", "I chose MySQL for the orders.").shell(
        "apt install mysql"
    )
    history.claude("Unrelated work.", "Done.", cwd=history.project("other"))
    meeting = write(home / "2020-03-02.txt", "Chair: The orders go in Postgres.")
    model_server.default = Sweeper(
        decision("The orders go in Postgres."),
        decision("I chose MySQL for the orders."),
        relations={("Postgres", "MySQL"): "reverses"},
    )
    result = cli.json("analyse", meeting, "--project", "shop")
    assert [item["origin"] for item in result["documents"]] == [str(meeting), f"claude-code:{session.id}"]
    assert [item["status"] for item in result["decisions"]] == ["decided", "decided"]
    _, agent = (claim["source"] for claim in result["contradictions"][0]["claims"])
    assert (agent["speaker"], agent["turn"]) == ("Claude Code", 2)
    assert "ran apt install mysql" in agent["after"]


def test_a_session_can_be_read_alone_and_a_forks_copied_turns_count_once(cli, history):
    parent = history.claude("Cache the rates.", "Cached.")
    fork = parent.fork().prompt("Now expire them.")

    def said(*arguments):
        documents = cli.json("analyse", *arguments, "--dry-run")["documents"]
        return " ".join(turn["text"] for document in documents for turn in document["turns"])

    assert said("--session", fork.id[:8]) == "Cache the rates. Cached. Now expire them."
    assert said("--project", "shop").count("Cache the rates.") == 1


def test_a_saved_result_is_found_later_but_is_never_evidence(cli, model_server, history, home):
    history.claude("Plan the shop.", "Planned.")
    note = write(
        home / ".notes/2026-03-01/a.md", "---\ntitle: Hosting\ntags: [shop]\n---\n\nWe host it ourselves.\n"
    )
    model_server.default = Sweeper(
        decision("We host it ourselves.", "Run our own zeppelin"), fact("Planned.")
    )

    result = cli.json("analyse", "--project", "shop", "--save")

    source = result["decisions"][0]["source"]
    assert note.read_text().split("\n")[source["line"] - 1] == source["excerpt"]
    assert [hit["kind"] for hit in cli.json("search", "zeppelin")["hits"]] == ["note"]
    assert "Run our own zeppelin" in (home / result["note"]).read_text()
    assert len(cli.json("analyse", "--project", "shop", "--dry-run")["documents"]) == 2


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--no-llm"], 2, "needs a language model"),
        ([], 1, "Ollama does not answer"),
        (["--ask", " "], 2, "question is empty"),
        (["--context-limit", "10"], 2, "1000 tokens or more"),
        (["--format", "html"], 2, "--json contradicts"),
        (["--dry-run", "--save"], 2, "makes no report"),
        (["--project", "typo"], 2, "No project is called 'typo'"),
        (["--session", "typo"], 2, "No session id"),
    ],
)
def test_a_run_that_cannot_work_says_why(cli, arguments, code, message):
    assert message in cli.json("analyse", LAUNCH, *arguments, code=code)["error"]


def test_a_session_in_an_excluded_folder_is_not_sent_to_a_model(cli, history, configure):
    session = history.claude("Private work.", "Done.")
    cli.run("index", "--no-embed")
    session.path.unlink()
    configure('exclude = ["~/code/shop"]')
    assert "error" in cli.json("analyse", "--session", session.id, "--dry-run", code=2)


def test_ask_with_a_path_answers_from_the_files(cli, model_server):
    model_server.default = Sweeper(fact("budget of 55,000"))
    answer = cli.json("ask", LAUNCH, "What is the budget?")
    assert (answer["answer"], answer["citations"][0]["document_name"]) == ("It changed.", "campaign.md")
