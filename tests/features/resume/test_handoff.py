import shutil

import pytest

from backtrail.features.resume.handoff import write_handoff
from tests.support.history import git

WISHES = "The user's constraints, corrections and later requests"


def parts(brief):
    return dict(part.strip().split("\n\n", 1) for part in brief.split("\n## ")[1:])


@pytest.fixture
def stalled(history):
    shop = history.repository()
    git(shop, "switch", "-c", "search")
    (shop / "search.js").write_text("new")
    session = history.claude("Add a search box to the shop.")
    session.plan("## Build order\n1. Create `search.js`\n2. Create `search.css`")
    session.edit("search.js").edit("cart.js", failed=True).reply("The box is in. Should it debounce?")
    session.prompt("yes").reply("It debounces at 300 ms.")
    session.prompt("No, use 150 ms. Never add a dependency.").todos(
        add_the_box="completed", fix_the_test="in_progress"
    )
    session.call("Bash", command="npm i lodash").result(
        "Rejected. The user said:\nwrite it by hand", failed=True
    )
    session.reply("Changed.").prompt("Now make the tests pass.")
    session.shell("npm test", "noise\n" * 900 + "## expected 150, got 300", failed=True)
    return session.shell("grep -r nothing", failed=True).api_error("Limit reached, resets 3pm")


def test_the_brief_has_what_the_next_agent_needs(stalled, cli):
    brief = cli.run("handoff", stalled.id).stdout
    found = parts(brief)
    assert "Claude Code, which hit a usage limit" in brief
    assert found["Goal"] == "> Add a search box to the shop."
    assert found[WISHES].splitlines() == [
        "- Asked “Should it debounce?”, the user said: yes",
        "- No, use 150 ms. Never add a dependency.",
        "- The user refused Bash (npm i lodash) and said: write it by hand",
    ]
    assert found["Latest request"] == "> Now make the tests pass."
    assert "search.css" in found["Plan"]
    assert "- add the box" in found["Done"]
    assert "- fix the test (in progress)\n- Plan step, outstanding: Create `search.css`" in found["Open"]
    assert found["Files changed"] == "- search.js"
    assert all(
        text in found["Last failure"] for text in ("resets 3pm", "`npm test` failed", "expected 150, got 300")
    )
    assert found["Git state"] == "Branch search (the session was on main), 1 uncommitted file.\n\n- search.js"
    command = found["Read more"].split("`")[1].split()
    assert "Never add a dependency" in cli.run(*command[1:]).stdout


@pytest.mark.parametrize("filler", ["Lorem ipsum dolor sit amet. ", "搜索框需要防抖。", "x"])
def test_every_budget_is_kept_and_rules_outlast_chatter(filler, history, workspace):
    session = history.claude(
        f"Port the importer to Rust.\n{filler * 2000}\nNever touch the schema.\n{filler * 2000}"
    )
    session.reply("Started.").prompt("Do not use unsafe.")
    for number in range(150):
        session.edit(f"src/part_{number}.rs").reply(f"Part {number}. {filler * 40}").prompt(
            f"Next part {number}. {filler * 20}"
        )
    workspace.refresh()
    for budget in (200, 350, 1000, 3000, 20_000):
        handoff = write_handoff(workspace, session.id, budget=budget)
        assert min(budget * 0.6, 5000) < handoff.tokens <= budget
        assert len(handoff.brief.encode()) <= budget * 3
        assert all(
            text in handoff.brief
            for text in ("> Port the importer", f"backtrail show claude-code:{session.id}")
        )
        if budget >= 1000:
            assert all(
                text in handoff.brief
                for text in ("Never touch the schema.", "Do not use unsafe.", "Next part 149", "part_149.rs")
            )


def test_a_failure_that_was_mended_says_so(history, cli):
    session = (
        history.codex("fix it")
        .shell("pytest", "1 failed", failed=True)
        .shell("pytest")
        .edit("a.py")
        .reply("Fixed.")
    )
    found = parts(cli.run("handoff", session.id).stdout)
    assert found["Last failure"].endswith("It succeeded later.")
    assert "The last test run passed, but edits followed" in found["Done"]


def test_to_starts_the_agent_in_the_project_and_the_way_back_keeps_the_goal(stalled, history, machine, cli):
    calls = machine.install("codex")
    cli.run("handoff", stalled.id, "--to", "codex")
    (call,) = calls()
    brief = cli.json("handoff", stalled.id)["brief"]
    assert (call["cwd"], call["argv"]) == (stalled.cwd, ["--", brief])

    thread = history.codex(brief, "Tests pass.").prompt("Style it next.")
    found = parts(cli.run("handoff", thread.id).stdout)
    assert found["Goal"] == "> Add a search box to the shop."
    assert found[WISHES] == parts(brief)[WISHES] + "\n- Now make the tests pass."
    assert found["Latest request"] == "> Style it next."


def test_a_fork_with_only_its_own_turns_takes_the_goal_from_its_parent(history, cli):
    parent = history.codex("Add gift cards.", "Added.", ago=900).later().prompt("Said after the fork.")
    fork = history.codex("Try a ledger instead.", ago=600, forked_from_id=parent.id)
    brief = cli.run("handoff", fork.id).stdout
    assert (parts(brief)["Goal"], parts(brief)["Latest request"]) == (
        "> Add gift cards.",
        "> Try a ledger instead.",
    )
    assert "after the fork" not in brief


def test_a_last_go_ahead_follows_the_request_that_it_belongs_to(history, cli):
    session = history.claude("Add search.", "Added.").prompt("Style it.").reply("Styled.").prompt("push it")
    assert parts(cli.run("handoff", session.id).stdout)["Latest request"] == "> Style it.\n>\n> Then: push it"


def test_an_edit_without_a_result_is_listed_as_such(history, cli):
    session = history.claude("Fix it.").call("Edit", file_path="cart.js")
    found = parts(cli.run("handoff", session.id).stdout)
    assert found["Files changed"] == "- cart.js (no result recorded)"
    assert "It is not known how this ended: Edit `cart.js`" in found["Open"]


def test_a_huge_budget_still_fits_in_one_argument(history, machine, cli):
    calls = machine.install("codex")
    cli.run("handoff", history.claude("Port it. " * 100_000).id, "--to", "codex", "--budget", "1000000")
    assert 80_000 < len(calls()[0]["argv"][1]) <= 90_000


def test_bad_requests_name_the_fix(stalled, machine, cli):
    assert "Use one of: claude-code, codex" in cli.run("handoff", stalled.id, "--to", "codx", code=2).stderr
    assert "200 or more" in cli.run("handoff", stalled.id, "--budget", "10", code=2).stderr
    assert "`codex` is not on PATH" in cli.run("handoff", stalled.id, "--to", "codex", code=1).stderr


def test_a_remote_session_is_not_checked_against_local_files(stalled, home, configure, cli):
    shutil.move(home / ".claude", home / "laptop/.claude")
    configure('[[roots]]\npath = "~/laptop"\nhost = "laptop"')
    handoff = cli.json("handoff", stalled.id, "--to", "codex")
    assert parts(handoff["brief"])["Git state"].startswith("Not read: it is on another machine.")
    assert handoff["launch"]["argv"][:4] == ["ssh", "-t", "--", "laptop"]


def test_a_refusal_is_a_constraint_and_never_work_to_carry_on_with(history, workspace):
    session = history.claude("Clean up the build").call("Bash", command="rm -rf dist").refuse()
    brief = parts(write_handoff(workspace, session.id).brief)
    assert brief[WISHES] == "- The user refused Bash (rm -rf dist). Do not do it without asking."
    assert (
        brief["Open"] == "- The user stopped the work by refusing Bash `rm -rf dist`. Ask what to do instead."
    )
    assert "Last failure" not in brief


def test_logs_and_asking_for_news_are_no_constraints(history, workspace):
    log = "\n".join(f"2026-03-01T10:00:0{n}Z step {n}: do not cache, only retry" for n in range(9))
    session = history.claude("Mend the build", "Looking.").prompt("how's it going?").reply("Nearly.")
    session.prompt(f"Never skip a test.\n\n{log}\nError: the lock file is stale").reply("Mended.")
    session.prompt("Now update the changelog").reply("Updated.")
    assert parts(write_handoff(workspace, session.id).brief)[WISHES] == (
        "- Never skip a test.\n  [pasted output, with: Error: the lock file is stale]"
    )


def test_the_brief_names_the_commits(history, workspace):
    session = history.claude("Cache the rates").shell("git commit -m x", "[main 1a2b3c4] Cache rates")
    brief = parts(write_handoff(workspace, session.id).brief)
    assert brief["Commits and pull requests"] == "- 1a2b3c4 Cache rates"


def test_an_answer_that_came_last_is_told_once_and_an_earlier_slip_not_at_all(history, workspace):
    session = history.claude("Mend the lint job").shell("rg nothing", failed=True)
    session.reply("It is mended. Should I push?").prompt("yes").reply("Pushed.")
    brief = write_handoff(workspace, session.id).brief
    assert (brief.count("the user said: yes"), "Last failure" in brief) == (1, False)


def test_what_the_agent_only_announced_is_not_listed_as_done(history, workspace):
    session = history.claude("Add the rules", "Let me create the rules file.")
    session.prompt("Add the index instead").reply("The index is in.").prompt("Name it better").reply("Named.")
    assert (
        parts(write_handoff(workspace, session.id).brief)["Done"] == "- Reported at turn 4: The index is in."
    )
