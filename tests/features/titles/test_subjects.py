"""Titles and goals with no model."""

import pytest

from backtrail import Backtrail
from backtrail.base.text.subjects import Course, choose_subject

ASIDES = ["I see four uncommitted files?", *(f"tighten retry rule number {n}" for n in range(5))]


@pytest.mark.parametrize(
    ("course", "title"),
    [
        (Course(["Can you please add retries to the uploader?"]), "Add retries to the uploader?"),
        (Course(["/brainstorm an offline mode for checkout"]), "an offline mode for checkout"),
        (Course(["# Handoff: Rates\n\nYou are taking over from Codex, which stopped."]), "Handoff: Rates"),
        (
            Course(["Implement the following plan:\n\n# Plan: Export the invoices\n\nText"]),
            "Export the invoices",
        ),
        (Course(ASIDES, commits=["wip"], pull_requests=["Retry failed uploads"]), "Retry failed uploads"),
        (Course(ASIDES, commits=["chore: lint", "Tighten the retry rule"]), "Tighten the retry rule"),
        (
            Course(["hide this in cloud mode"], commits=["Hide costs in cloud mode"]),
            "Hide costs in cloud mode",
        ),
        (Course(["Cache the rates"], commits=["Add a cache for rates"]), "Cache the rates"),
        (Course(["the nightly export broke https://ci.example.com/runs/7"]), "the nightly export broke"),
        (
            Course(["Review the retry and backoff rules in this branch, and then tell me what you think"]),
            "Review the retry and backoff rules in this branch…",
        ),
        (Course(["look at this"], recap="Goal: mend the plugin path. It failed."), "Mend the plugin path."),
        (
            Course(["The other tool has an option called copyFiles. Research how changed files are found"]),
            "Research how changed files are found",
        ),
        (
            Course(["go on"], commits=[f"Mend export {n}" for n in range(9)]),
            "Mend export 0 (and 8 more commits)",
        ),
        (
            Course(["delete the stale branches", *(f"does the okapi dashboard show {n}" for n in range(4))]),
            "delete the stale branches (then: okapi, dashboard)",
        ),
        (Course(["review this"], branch="fix/retry-uploads"), "review this (retry-uploads)"),
        (Course(["fix", "the uploader drops large files"]), "the uploader drops large files"),
        (Course(["Traceback (most recent call last):\nKeyError: 'sku'"]), "KeyError: 'sku'"),
    ],
)
def test_a_title_is_taken_from_the_whole_session(course, title):
    assert choose_subject(course).title == title


def test_a_slash_commands_subject_is_the_title_and_the_goal(history, cli):
    command = "<command-name>/brainstorm</command-name>\n<command-args>an offline checkout</command-args>"
    history.claude(command, "There are two ways.").prompt("the second one").reply("Done.")
    [card] = cli.json("recap", "--no-llm")["projects"]
    assert card["sessions"][0]["title"] == "an offline checkout"
    assert card["story"][0] == {"label": "Goal", "text": "/brainstorm an offline checkout"}


def test_a_session_that_grows_is_named_by_what_it_came_to(history):
    session = history.claude(ASIDES[0], "Yes.")
    for request in ASIDES[1:]:
        session.prompt(request).reply("Done.")
    session.shell("gh pr create --title 'Retry failed uploads'", "https://github.com/acme/shop/pull/7")
    with Backtrail() as trail:
        assert trail.session(session.id).title == "Retry failed uploads"
        assert trail.recap().projects[0].story[0].text == "Retry failed uploads"
        assert "## Goal\n\n> The work: Retry failed uploads" in trail.handoff(session.id).brief


def test_one_commit_of_many_is_never_called_the_goal(history):
    session = history.claude("Why does the nightly export time out?", "It scans.")
    for number, request in enumerate(ASIDES[1:]):
        session.prompt(request).shell("git commit -a", f"[main 1a2b3c{number}] Rule {number}").reply("Done.")
    with Backtrail() as trail:
        assert trail.recap().projects[0].summary.startswith("Began with: Why does the nightly export")


def test_a_session_that_opens_with_a_plan_has_it_for_its_goal(history):
    plan = "# Export the invoices\n\nAs CSV."
    session = history.claude().prompt(f"Implement the following plan:\n\n{plan}", planContent=plan)
    session.reply("Exported.").prompt("Also sort them by date").reply("Sorted.")
    with Backtrail() as trail:
        assert (
            trail.recap().projects[0].summary.startswith("Goal: Export the invoices. Last asked: Also sort")
        )
        assert "## Goal\n\n> Implement the plan “Export the invoices”" in trail.handoff(session.id).brief
