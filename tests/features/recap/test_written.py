"""Cards that a model writes."""

import json
import pty
import threading

import pytest

from backtrail.core.workspace import Workspace
from backtrail.features.recap.build import build_recap
from backtrail.features.recap.written import apply_written
from backtrail.features.search.indexer import on_battery
from backtrail.features.upkeep.schedule import Scheduler
from tests.support.model_server import TOO_LONG, CutOff, Hang, Status
from tests.support.sandbox import raw_bytes


def entries(call):
    return json.loads(call.messages[-1]["content"])


def writer(call):
    return {
        number: {"summary": f"You worked on {facts['project']}. It is going well.", "next_step": "Ship it."}
        for number, facts in entries(call).items()
    }


@pytest.fixture
def server(model_server):
    model_server.default = writer
    return model_server


def projects(history, number):
    return [
        history.claude(f"build part {n}", "Built it.", cwd=history.project(f"p{n}"), ago=1000 + n * 10)
        for n in range(number)
    ]


def warnings(done):
    return [line for line in done.stderr.splitlines() if not line.startswith("Tip:")]


def cards(cli, *arguments):
    return cli.json("recap", *arguments)["projects"]


def test_card_is_written_from_the_evidence_which_stays_computed(server, history, cli):
    folder = history.repository()
    (folder / "rates.py").write_text("")
    session = history.claude("cache the rates", cwd=folder).plan("## Next steps\n1. Create `limits.py`")
    session.edit("rates.py").todos(add_expiry="pending", read_docs="completed")
    session.shell("pytest", "1 failed", failed=True).reply("One test still fails.")
    [plain], [card] = cards(cli, "--no-llm"), cards(cli)

    facts = entries(server.calls[0])["1"]
    assert facts["last_turns"] == [
        "developer: cache the rates",
        "command (failed): pytest",
        "agent: One test still fails.",
    ]
    assert (facts["branch"], facts["git"]) == ("main", "1 uncommitted files, 0 unpushed commits")
    assert (facts["edited_files"], facts["open_todos"]) == (["rates.py"], ["add expiry"])
    assert facts["outstanding_plan_steps"] == ["Create `limits.py`"]
    assert plain["written_by"] is None
    assert card == plain | {
        "summary": "You worked on shop. It is going well.",
        "next_step": "Ship it.",
        "written_by": "qwen3:8b (ollama)",
    }


def test_cards_are_batched_and_only_changed_ones_are_written_again(server, history, cli):
    sessions = projects(history, 6)
    first = cards(cli)
    assert [card["summary"].split(".")[0] for card in first] == [f"You worked on p{n}" for n in range(6)]
    assert [len(entries(call)) for call in server.calls] == [4, 2]

    server.requests.clear()
    assert cards(cli) == first
    assert server.requests == []

    sessions[3].prompt("now add a limit").reply("Added.")
    cards(cli)
    assert [[facts["project"] for facts in entries(call).values()] for call in server.calls] == [["p3"]]
    assert {card["written_by"] for card in cards(cli, "--model", "other")} == {"other (ollama)"}
    assert {card["written_by"] for card in cards(cli, "--no-llm")} == {None}


def test_open_page_shows_the_waiting_agent_first_and_the_written_text_later(
    server, history, cli, state, page
):
    history.run_claude(
        history.claude("drop the cache").call("Bash", command="rm -r cache"), "waiting", "permission"
    )
    asked, release = threading.Event(), threading.Event()
    server.default = lambda call: (asked.set(), release.wait(120), writer(call))[2]
    with cli.start("recap", "--no-open") as running:
        assert asked.wait(120)
        assert running.stdout.readline() == "Waiting on you\n"
        page.goto((state / "recap.html").as_uri())
        assert "rm -r cache" in page.inner_text(".is-waiting")
        assert "is writing" in page.inner_text("[role=status]")
        release.set()
        assert "wrote 1 summary" in running.communicate()[0]
    page.wait_for_selector("[role=status]", state="detached")
    assert page.inner_text(".summary") == "You worked on shop. It is going well. Written by qwen3:8b (ollama)"
    assert page.inner_text("dd.next") == "Approve or refuse rm -r cache."
    assert page.locator("meta[http-equiv=refresh]").count() == 0


def test_killed_command_leaves_a_page_that_has_stopped_reloading(server, history, cli, state):
    projects(history, 5)
    asked = threading.Event()
    server.script(writer, lambda _: (asked.set(), Hang())[1])
    with cli.start("recap", "--no-open") as running:
        assert asked.wait(120)
        running.terminate()
        running.communicate()
    html = (state / "recap.html").read_text()
    assert html.count("Written by") == 4
    assert 'http-equiv="refresh"' not in html


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Hang(), "Raise chat_timeout"),
        (Status(404), "ollama pull qwen3:8b"),
        (Status(400, TOO_LONG), "Raise chat_context"),
        ("I cannot help with that", "broken JSON"),
        (CutOff('{"1": {"summary": "You'), "cut off"),
        ({"1": {"summary": "...", "next_step": ""}}, "no summary"),
    ],
)
def test_failing_model_leaves_the_plain_recap_and_one_line(
    server, history, cli, configure, state, reply, words
):
    configure("chat_timeout = 2" if isinstance(reply, Hang) else "")
    projects(history, 2)
    server.default = reply
    done = cli.run("recap", "--json")
    [line] = warnings(done)
    assert words in line
    assert json.loads(done.stdout)["warnings"] == [line.removeprefix("warning: ")]
    assert "No written summary for 2 cards" in (state / "recap.html").read_text()
    assert json.loads(done.stdout)["projects"] == cards(cli, "--no-llm")


def test_absent_ollama_is_a_notice_by_default_and_a_warning_once_named(history, cli, configure, state):
    projects(history, 1)
    done = cli.run("recap", "--json")
    recap = json.loads(done.stdout)
    assert (warnings(done), recap["warnings"]) == ([recap["model_notice"]], [])
    assert "ollama serve" in recap["model_notice"]
    assert "ollama serve" not in (state / "recap.html").read_text()

    named = cli.json("recap", "--summarizer", "ollama")
    assert named["model_notice"] is None
    assert "ollama serve" in named["warnings"][0]
    configure('summarizer = "none"')
    assert cli.run("recap", "--no-open").stderr == ""


def test_hopeless_model_is_not_asked_about_every_card(server, history, cli):
    projects(history, 12)
    server.default = "rubbish"
    cards(cli)
    assert len(server.calls) == 6


def test_spoiled_batch_is_retried_card_by_card(server, history, cli):
    projects(history, 3)
    server.script({"2": {"summary": "Only the second one came back."}})
    assert [card["summary"][:16] for card in cards(cli)] == [
        "You worked on p0",
        "Only the second ",
        "You worked on p2",
    ]


@pytest.mark.parametrize("borrowed", ["You still have to build it soon.", "You were editing `ledger.py`."])
def test_text_taken_from_another_card_in_the_batch_is_written_again(server, history, cli, borrowed):
    projects(history, 2)[1].prompt("then we have to build it").edit("ledger.py").reply("Done.")
    server.script(lambda call: writer(call) | {"1": {"summary": borrowed}})
    assert [card["summary"][:16] for card in cards(cli)] == ["You worked on p0", "You worked on p1"]
    assert len(server.calls) == 2


def test_long_session_is_shortened_until_it_fits(server, history, cli):
    session = history.claude()
    for _ in range(3):
        session.prompt("please tune it " * 300).reply("tuned it again " * 300)
    server.window = 600
    assert cards(cli)[0]["written_by"]
    assert len(server.calls) > 1


def test_models_words_stay_text_on_the_page(server, history, cli, state, page):
    projects(history, 1)
    server.script({"1": {"summary": "See <img src=x onerror=alert(1)> now.", "next_step": "<b>Go</b>"}})
    cards(cli)
    page.goto((state / "recap.html").as_uri())
    assert "<img src=x onerror=alert(1)>" in page.inner_text(".summary")
    assert page.inner_text("dd.next") == "<b>Go</b>"


def test_stored_text_is_applied_without_a_model_until_the_work_moves_on(server, history, cli, workspace):
    [session] = projects(history, 1)
    cards(cli, "--model", "other")
    server.requests.clear()

    def writer_shown():
        recap = build_recap(workspace)
        apply_written(workspace, recap)
        return recap.projects[0].written_by

    assert writer_shown() == "other (ollama)"
    session.prompt("and one more thing")
    assert writer_shown() is None
    assert server.requests == []


def test_background_index_starts_only_after_a_recap_on_a_terminal(history, cli, state):
    projects(history, 1)
    log = state / "logs" / "background-index.log"
    cli.run("recap", "--no-open", "--no-llm")
    assert not log.exists()
    if on_battery():
        pytest.skip("nothing is indexed in the background on battery")
    screen, terminal = pty.openpty()
    with open(screen), open(terminal) as output, cli.start("--no-open", "--no-llm", stdout=output) as running:
        assert "Indexing for search in the background" in running.communicate()[1]
    assert log.exists()


@pytest.mark.parametrize("forgotten", [0, 1, 2])
def test_summary_goes_with_any_session_it_was_written_from(server, history, cli, state, forgotten):
    sessions = [history.claude("first thing", "Done.", ago=900), history.claude("second thing", "Done.")]
    sessions.append(history.claude("in the same batch", "Done.", cwd=history.project("wiki"), ago=5000))
    server.script(lambda call: writer(call) | {"1": {"summary": "You tamed the quetzalcoatl module."}})
    cards(cli)
    assert b"quetzalcoatl" in raw_bytes(state)
    cli.run("forget", sessions[forgotten].id, "--yes")
    assert b"quetzalcoatl" not in raw_bytes(state)
    with Workspace() as workspace:
        assert workspace.store.value("SELECT count(*) FROM sessions") == 2


def test_session_forgotten_while_the_model_writes_does_not_come_back(server, history, cli, state):
    session = history.claude("tame the quetzalcoatl", "Done.")

    def forget_first(_call):
        cli.run("forget", session.id, "--yes")
        return {"1": {"summary": "You tamed the quetzalcoatl module."}}

    server.script(forget_first)
    assert cards(cli)[0]["written_by"]
    assert b"quetzalcoatl" not in raw_bytes(state)


def test_schedule_is_suggested_once(history, cli):
    projects(history, 1)
    said = [cli.run("--no-open", "--no-llm").stderr for _ in range(2)]
    with Workspace() as workspace:
        assert said[0].count("schedule --hourly") == Scheduler(workspace).is_supported
    assert said[1] == ""


def test_model_sees_the_middle_of_a_long_session(server, history, cli):
    session = history.claude("look at the build", "Looked.")
    for topic in ["the okapi migration", *(f"warning number {n}" for n in range(6))]:
        session.prompt(f"now do {topic}").reply("Done.")
    cards(cli)
    assert "developer: now do the okapi migration" in entries(server.calls[0])["1"]["earlier_turns"]


def test_finished_work_is_not_asked_for_a_next_step(server, history, cli):
    projects(history, 2)[1].todos(add_expiry="pending").reply("Begun.")
    server.default = lambda call: {number: {"summary": "You built the part."} for number in entries(call)}
    assert [card["next_step"] for card in cards(cli)] == ["add expiry.", "No open work is on record."]
    asked = server.calls[0].body["format"]["properties"]
    assert [list(each["properties"]) for each in asked.values()] == [["summary", "next_step"], ["summary"]]
