import json
import signal
import threading

import pytest

from backtrail.features.titles.tickets import main_tickets, with_tickets
from tests.support.model_server import Hang


def titles(cli):
    return [session["title"] for session in cli.sessions()]


def test_title_comes_from_the_whole_course_and_keeps_the_ticket(model_server, history, cli):
    session = history.claude("look at PAY-412", "Looking.").title("Look at a ticket")
    for step in range(100):
        session.prompt(f"tune the cache, round {step}").reply(f"Tuned round {step}.")
    model_server.script({"title": '"Tune the rates cache (OPS-9)."'})

    done = cli.json("retitle")

    said = json.loads(model_server.calls[0].messages[-1]["content"])["conversation"]
    assert said[0] == "developer: look at PAY-412"
    assert said[-2:] == ["developer: tune the cache, round 99", "agent: Tuned round 99."]
    assert "developer: tune the cache, round 52" in said
    new = "PAY-412: Tune the rates cache"
    assert done["titles"] == [
        {"id": session.id, "source": "claude-code", "title": new, "previous": "Look at a ticket"}
    ]
    assert [(s["title"], s["native_title"]) for s in cli.sessions()] == [(new, "Look at a ticket")]


def test_runs_carry_on_and_redo_only_what_has_grown(model_server, history, cli):
    sessions = [history.claude(f"task {n}", "Done.", ago=1000 + n * 10) for n in range(3)]
    model_server.default = lambda _: {"title": f"Title number {len(model_server.calls)}"}

    assert "1 to go" in cli.run("retitle", "--limit", 2).stdout
    sessions[0].later().prompt("more work").reply("Done.")
    assert [new["id"] for new in cli.json("retitle", "--limit", 1)["titles"]] == [sessions[2].id]
    assert [new["id"] for new in cli.json("retitle")["titles"]] == [sessions[0].id]
    assert cli.run("retitle").stdout == "No session needs a new title.\n"
    assert titles(cli) == ["Title number 4", "Title number 2", "Title number 3"]


def test_interrupted_run_keeps_what_it_finished(model_server, history, cli):
    for n in range(2):
        history.claude(f"task {n}", "Done.", ago=1000 + n * 10)
    asked = threading.Event()
    model_server.script({"title": "The first one"}, lambda _: (asked.set(), Hang())[1])
    with cli.start("retitle") as running:
        assert asked.wait(120)
        running.send_signal(signal.SIGINT)
        assert "Interrupted" in running.communicate(timeout=60)[1]
    assert titles(cli) == ["The first one", "task 1"]


def test_names_that_the_user_gave_win(model_server, history, cli):
    named = history.claude("task one", "Done.", ago=900).title("Named in the agent", by_user=True)
    other = history.claude("task two", "Done.")
    model_server.default = {"title": "From the model"}
    cli.run("retitle")
    assert titles(cli) == ["Named in the agent", "From the model"]

    assert cli.json("rename", named.id[:8], "My", "own\nname")["title"] == "My own name"
    cli.run("rename", other.id, "Mine too")
    other.prompt("more work").title("Renamed in the agent", by_user=True)
    cli.run("retitle")
    cli.run("index", "--full")
    assert titles(cli) == ["My own name", "Mine too"]
    assert len(model_server.calls) == 1

    assert "Named in the agent" in cli.run("rename", named.id, "--clear").stdout


def test_name_is_scrubbed(history, cli):
    session = history.claude("task", "Done.")
    assert cli.json("rename", session.id, "\x1b[2Jkey ghp_" + "a1B2c3D4e5F6" * 3)["title"] == "key «redacted»"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([" "], "empty"), (["x" * 201], "Shorten it"), ([], "either"), (["a", "--clear"], "either")],
)
def test_bad_name_is_refused(history, cli, arguments, words):
    session = history.claude("task", "Done.")
    assert words in cli.json("rename", session.id, *arguments, code=2)["error"]
    assert titles(cli) == ["task"]


def test_rubbish_for_one_session_does_not_stop_the_rest(model_server, history, cli):
    for n in range(2):
        history.claude(f"task {n}", "Done.", ago=1000 + n * 10)
    model_server.script({"title": "..."}, {"title": "Developer: The second one"})
    done = cli.json("retitle")
    assert done["remaining"] == 1
    assert "replied with no title" in done["warnings"][0]
    assert titles(cli) == ["task 0", "The second one"]


@pytest.mark.parametrize(("arguments", "words"), [([], "ollama serve"), (["--no-llm"], "--summarizer")])
def test_without_a_model_titles_stay_and_one_line_says_why(history, cli, arguments, words):
    history.claude("task", "Done.")
    [line] = cli.run("retitle", *arguments).stderr.splitlines()
    assert words in line
    assert titles(cli) == ["task"]


@pytest.mark.parametrize(
    ("branch", "prompts", "expected"),
    [
        ("main", ["read UTF-8, hash with SHA-256, colour #333, step #2, ask GPT-4"], []),
        ("main", ["fix #318 and ENG-7, like OPS-1"], ["#318", "ENG-7"]),
        ("main", ["review https://git.example/a/b/pull/77"], ["#77"]),
        ("main", ["修复PAY-412的问题"], ["PAY-412"]),
        ("ana/eng-1234-retry", ["add retries"], ["ENG-1234"]),
        ("fix-2026-03-01", ["add retries"], []),
        ("main", ["hello there", "see OPS-1", "it is PAY-2", "close PAY-2"], ["PAY-2"]),
    ],
)
def test_ticket_ids_are_told_from_lookalikes(branch, prompts, expected):
    assert main_tickets("", branch, prompts) == expected


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Fix PAY-412 in UTF-8", "Fix PAY-412 in UTF-8"),
        ("Fix PAY-41 rounding", "PAY-412: Fix rounding"),
        ("#99: Fix rounding", "PAY-412: Fix rounding"),
    ],
)
def test_invented_tickets_go_and_real_ones_stay(title, expected):
    assert with_tickets(title, ["PAY-412"], "please do PAY-412") == expected
