"""A model's slip deletes no true finding, and makes no false one look sound."""

import pytest

from backtrail.features.analysis.deadlines import names_a_time
from tests.support.analyst import Sweeper, cite, decision, python, submit, task
from tests.support.meetings import series, write
from tests.support.model_server import CutOff

RECURSIVE = ("--strategy", "recursive")


def test_a_wrong_same_or_settles_deletes_nothing(cli, model_server, home):
    found = [
        decision("Welcome to the launch meeting", "Open the meeting"),
        decision("The launch party is still open", "Whether to hold a party", "pending"),
        decision("The launch is in Leeds", "Launch in Leeds"),
        decision("The launch budget is 40 euros", "Launch budget is 40 euros"),
        decision("The launch budget is 55 euros", "Launch budget is 55 euros"),
        decision("The launch is not in Leeds", "Do not launch in Leeds"),
    ]
    model_server.default = Sweeper(*found, relations={("", ""): "same"})
    result = cli.json("analyse", series(home, *(item["quote"] for _, item in found)))
    assert [item["description"] for item in result["decisions"]] == [item["description"] for _, item in found]
    assert sum("later: " in call.text for call in model_server.calls) == 5


def test_a_second_quote_must_resemble_the_first_or_support_the_finding(cli, model_server, home):
    model_server.default = Sweeper(
        invented=[
            decision("we hire a brass band", "Hire a band"),
            decision("the cheap movers get it", "Hire the cheapest movers"),
        ],
        corrections=dict.fromkeys(
            ["we hire a brass band", "the cheap movers get it"], "We hire the cheapest movers."
        ),
    )
    movers, band = cli.json("analyse", series(home, "We hire the cheapest movers."))["decisions"]
    assert movers["source"]["excerpt"] == "We hire the cheapest movers."
    assert (band.get("source"), band["unverified_quote"]) == (None, "we hire a brass band")


def test_a_resubmitted_finding_cannot_borrow_any_real_sentence(cli, model_server, home):
    def band(quote):
        return submit(decisions=[{"description": "Hire a band", "source": cite("doc-1", quote)}])

    model_server.script(band("we hire a brass band"), band("Good morning, everyone."))
    [found] = cli.json("analyse", series(home, "Good morning, everyone."), *RECURSIVE)["decisions"]
    assert (found.get("source"), found["unverified_quote"]) == (None, "we hire a brass band")


def test_a_refused_quote_has_its_true_reason(cli, model_server, home):
    text = "Meeting: Launch review\nDate: 2026-03-02\n---\nChair: How did it go?\nEngineer: Badly. We stop."
    path = write(home / "review.txt", text)
    model_server.default = Sweeper(
        decision("Meeting: Launch review", "Review"),
        decision("Badly.", "Poor"),
        decision("Engineer: Badly.", "Went badly"),
    )
    found = {item["description"]: item for item in cli.json("analyse", path)["decisions"]}
    assert found["Went badly"]["source"]["speaker"] == "Engineer"
    assert [found[name]["quote_fault"] for name in ("Review", "Poor")] == ["from the header", "too short"]
    assert "Unverified, quote too short: Badly." in cli.run("analyse", path).stdout
    cited = cli.json("analyse", path, "--ask", "What was it called?")["citations"]
    assert cited[0]["excerpt"] == "Meeting: Launch review"


@pytest.mark.parametrize(
    ("when", "quote", "is_time"),
    [
        ("decided", "We decided to paint it.", False),
        ("pending", "That is pending.", False),
        ("Designer", "I will do the photos.", False),
        ("20 March", "By the twentieth.", True),
        ("end of the week", "Soon.", True),
        ("übermorgen", "Das mache ich bis übermorgen.", True),
        ("before the launch", "I will finish before the launch.", True),
    ],
)
def test_a_deadline_names_a_time(when, quote, is_time):
    assert names_a_time(when, quote) == is_time


DEADLINES = [
    ("The lease ends in January.", "Lease", "January"),
    ("Photos are due on 20 March.", "Catalogue photos", "20 March"),
    ("Remember, photos by the twentieth of March.", "The catalogue photos", "the twentieth of March"),
    ("Photos move to 3 April.", "Catalogue photos", "3 April"),
    ("Posters by Friday.", "Posters", "Friday"),
    ("We decided on badges.", "Badges", "decided"),
]


@pytest.mark.parametrize("strategy", ["sweep", "recursive"])
def test_deadlines_come_once_in_date_order_and_a_moved_one_is_marked(cli, model_server, home, strategy):
    model_server.default = (
        Sweeper(*(task(quote, item, "", when) for quote, item, when in DEADLINES))
        if strategy == "sweep"
        else submit(deadlines=[{"item": i, "date": d, "source": {"excerpt": q}} for q, i, d in DEADLINES])
    )
    folder = series(home, *(quote for quote, _, _ in DEADLINES))
    write(folder / "2026-03-01.txt", "Chair: Hello.")
    write(folder / "2026-06-01.txt", f"Chair: {DEADLINES[0][0]}")
    arguments = ("analyse", folder, "--strategy", strategy)
    assert [
        (item["date"], item.get("superseded_by", {}).get("excerpt"))
        for item in cli.json(*arguments)["deadlines"]
    ] == [("Friday", None), ("20 March", "Photos move to 3 April."), ("3 April", None), ("January", None)]
    assert "20 March (superseded): Catalogue photos" in cli.run(*arguments).stdout
    assert "**20 March (superseded):**" in cli.run(*arguments, "--format", "markdown").stdout
    assert "<s>20 March</s>" in cli.run(*arguments, "--format", "html").stdout


def test_the_model_can_say_that_a_deadline_was_dropped(cli, model_server, home):
    said = "Photos are due on 20 March.", "We need no photos after all."
    model_server.default = Sweeper(
        task(said[0], "Photos", "", "20 March"), decision(said[1]), relations={("March", "no"): "reverses"}
    )
    assert cli.json("analyse", series(home, *said))["deadlines"][0]["superseded_by"]["excerpt"] == said[1]


def test_a_motion_that_failed_is_rejected_and_overturns_nothing(cli, model_server, home):
    said = "The park stays open.", "The motion fails, and the park is not closed.", "No majority for a pool."
    model_server.default = Sweeper(
        decision(said[0]),
        decision(said[1], "Close the park"),
        decision(said[2], "Build a pool", "rejected"),
        relations={("stays open", "Close"): "reverses"},
    )
    folder = series(home, *said)
    statuses = [item["status"] for item in cli.json("analyse", folder)["decisions"]]
    assert statuses == ["decided", "rejected", "rejected"]
    assert "rejected  Close the park" in cli.run("analyse", folder).stdout


@pytest.mark.parametrize(("window", "cap"), [(16_000, 2048), (200_000, 8192)])
def test_a_sub_calls_cap_is_stated_and_a_cut_reply_marked(cli, model_server, home, configure, window, cap):
    model_server.window = window
    configure(f"chat_context = {window}")
    model_server.script(python("print(llm_query('text', 'List all.'))"), CutOff("One, two"), submit())
    cli.json("analyse", series(home, "Hello."), *RECURSIVE)
    first, sub_call, last = model_server.calls
    assert f"cut at {cap:,} tokens" in first.text
    assert sub_call.body["options"]["num_predict"] == cap
    assert "One, two\n[Cut off here." in last.text
