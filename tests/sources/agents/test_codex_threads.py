"""Codex threads that span files or copy others, and what its apps write around the talk."""

import json
import time

import pytest
import zstandard

from tests.support.history import DAY, iso
from tests.support.reading import changes, found, listed, read, refused, said, warnings

PLAN = "# Split the settings page\n\n1. Add `part.py`"


def spend(session, name, output):
    usage = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": output}
    return session.record("token_usage_record", response_id=name, model="gpt-test", usage=usage)


@pytest.mark.parametrize("is_read_between", [False, True])
def test_a_rewound_thread_is_one_session(history, is_read_between):
    def pause(transcript):
        if is_read_between:
            read(transcript)
        return transcript

    first = spend(history.codex("start", "Started."), "r1", 1)
    kept = first.ordinal
    pause(spend(first.prompt("by bus").edit("bus.md"), "r2", 20).reply("Bus."))
    second = first.rewind(kept).prompt("by rail").reply("Rail.")
    kept = second.ordinal
    third = pause(second.prompt("by air").reply("Air.")).rewind(kept)
    shown = read(spend(pause(third).prompt("by sea"), "r3", 300).reply("Sea."))

    assert (listed(), warnings()) == ([first.id], [])
    assert (said(shown), shown.source_path) == (["start", "by rail", "by sea"], str(third.path))
    assert set(said(read(first, superseded=True))) - set(said(shown)) == {"by bus", "by air"}
    assert (shown.usage.input, shown.usage.output, shown.usage.cache_read) == (120, 321, 180)
    assert shown.files_edited == [f"{first.cwd}/bus.md"]


def test_a_rewind_further_back_passes_over_whole_files(history):
    first = history.codex("start", "Started.")
    after_start = first.ordinal
    after_second = first.prompt("second").reply("Done.").ordinal
    skipped = first.prompt("third").rewind(after_second).prompt("other third").reply("Done.")
    first.clock = skipped.clock

    assert said(read(first.rewind(after_start).prompt("other second"))) == ["start", "other second"]


def test_an_earlier_file_may_be_compressed(history):
    first = history.codex("start", "Started.")
    kept = first.ordinal
    first.prompt("regret").rewind(kept).prompt("instead")
    first.path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(first.path.read_bytes()))
    first.path.unlink()

    assert said(read(first)) == ["start", "instead"]


def test_a_declined_command_or_patch_is_refused_and_a_stopped_command_is_not(history):
    session = history.codex("clean up").call("exec_command", cmd="rm -rf build")
    session.item("CommandExecution", command=["bash", "-lc", "rm -rf build"], status="declined")
    session.result("aborted by user after 2s").event("turn_aborted").prompt("patch it")
    session.call("apply_patch", input="*** Begin Patch\n*** Delete File: a.py\n*** End Patch")
    session.result("aborted by user after 2s").event("turn_aborted").prompt("wait")
    session.call("exec_command", cmd="sleep 99").result("aborted by user after 2s").event("turn_aborted")

    assert (refused(read(session)), changes(session).edits) == (["rm -rf build", "a.py"], [])


def test_a_repeated_total_is_no_new_request(history):
    session = history.codex("count", "Counted.", history_mode=None)
    for total, last in [(10, 10), (10, 10), (25, 15), (25, 999)]:
        info = {"total_token_usage": {"output_tokens": total}, "last_token_usage": {"output_tokens": last}}
        session.event("token_count", info=info).event("token_count", info=None)

    assert read(session).usage.output == 25


def test_the_apps_markup_is_not_talk(history):
    session = history.codex("watch the import", 'Pushed.\n\n::git-push{cwd="/shop" branch="main"}')
    session.prompt("<heartbeat><instructions>check</instructions></heartbeat>")
    shown = read(session.reply('<heartbeat decision="NOTIFY" message="Bread &amp; milk are in."/>'))

    assert (said(shown), said(shown, "assistant")) == (
        ["watch the import"],
        ["Pushed.", "Bread & milk are in."],
    )


def test_a_scheduled_run_is_known_by_its_prompt(history):
    run = history.codex("Automation: Nightly triage\nAutomation ID: triage\n\nLabel new issues.", "Done.")
    assert (listed(), listed(everything=True)) == ([], [run.id])


def test_a_plan_handed_to_a_fresh_thread_links_the_two(history):
    planning = history.codex("plan the page", ago=900).item("Plan", text=PLAN).reply("Here it is.")
    opening = "A previous agent produced the plan below to accomplish the user's task. Implement the plan."
    shown = read(history.codex(f"{opening}\n\n{PLAN}", "It is split.", ago=600))

    assert (shown.continued_from, shown.plan, said(shown)) == (planning.id, PLAN, [])
    assert (shown.title, shown.stopped_mid_task) == ("Split the settings page", False)


def test_a_plan_that_the_app_sends_back_is_not_the_persons_words(history):
    session = history.codex("plan the page").item("Plan", text=PLAN).reply("Here it is.")
    shown = read(session.prompt(f"PLEASE IMPLEMENT THIS PLAN:\n{PLAN}"))

    assert said(shown) == ["plan the page", "Implement the plan."]
    assert [turn.text for turn in shown.turns if turn.kind == "plan"] == [PLAN]


def test_a_fork_that_copied_a_turn_is_not_found_by_it(history):
    parent = history.codex("rename the zebra module", "Renamed.", ago=9000)
    fork = history.codex(forked_from_id=parent.id)
    for line in parent.path.read_text().splitlines():
        fork.write(json.loads(line) | {"timestamp": iso(fork.clock)})
    fork.clock = time.time() - 60
    fork.prompt("now the okapi").reply("Done.")

    assert (found("zebra"), found("okapi")) == ([parent.id], [fork.id])


def imported(history, original):
    copy = history.codex("forgive typos in the zebra box")
    copy.reply("[external_agent_tool_call: Bash]\ncommand: ls\n[/external_agent_tool_call]")
    copy.reply("Forgiven.").reply("<EXTERNAL SESSION IMPORTED>")
    record = {"source_path": str(original.path), "imported_thread_id": copy.id}
    (history.home / ".codex/external_agent_session_imports.json").write_text(
        json.dumps({"records": [record]})
    )
    return copy


def test_an_imported_copy_is_listed_only_once_it_goes_on(history):
    original = history.claude("forgive typos in the zebra box", "Forgiven.", ago=3 * DAY)
    copy = imported(history, original)
    assert (listed(), found("zebra")) == ([original.id], [original.id])

    copy.prompt("and plurals").reply("Done.")
    assert (listed(), found("zebra")) == ([copy.id, original.id], [original.id])
    assert said(read(copy), "assistant") == ["Forgiven.", "Done."]


def test_an_imported_copy_stands_in_for_an_original_that_was_never_read(history):
    original = history.claude()
    original.path.unlink()
    copy = imported(history, original)

    assert (listed(), found("zebra")) == ([copy.id], [copy.id])
