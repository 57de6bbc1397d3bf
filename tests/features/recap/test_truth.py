"""A card tells one story, and claims only what the evidence shows."""

import os
import time

import pytest

from tests.support.history import DAY, HOUR, git

NOTHING_OPEN = "No open work is on record."
FAILING = ("pytest", "1 failed, 2 passed in 0.1s")
PLAN = "# Split the settings page\n\n## Steps\n1. Create `README.md`\n2. Add `parts.py`\n"


def story(card):
    return {line.label: line.text for line in card.story}


@pytest.mark.parametrize(
    ("command", "output", "failed", "step"),
    [
        ("go test ./...", "zsh:1: command not found: go", True, NOTHING_OPEN),
        ("npm test && git push", "Tests: 3 passed, 3 total\nfatal: no upstream", True, NOTHING_OPEN),
        ("pytest | tail -1", "1 error in 0.2s", False, "Fix the failing tests."),
        ("node --test | tail", "# pass 1\n# fail 2", False, "Fix the failing tests."),
    ],
)
def test_only_a_runners_report_makes_tests_fail(history, card, command, output, failed, step):
    history.claude("Fix the rounding").shell(command, output, failed=failed).reply("That is all.")
    assert card().next_step == step


@pytest.mark.parametrize("by", ["task runner", "script", "subagent", "done session", "edit"])
def test_a_failure_that_later_work_overtook_is_not_reported(history, card, cli, by):
    session = history.claude("Fix the rounding").shell(*FAILING, failed=True)
    assert card().next_step == "Fix the failing tests."
    if by == "task runner":
        session.shell("mise run fmt && mise run test:ci", "fine")
    elif by == "script":
        session.shell("./ci.sh", "3 passed in 0.1s")
    elif by == "subagent":
        session.subagent("Mend it").shell("pytest", "3 passed in 0.1s").reply("Mended.")
    elif by == "edit":
        session.edit("price.py")
    else:
        cli.run("done", history.codex("Mend it", ago=60).shell("pytest", "3 passed").reply("Mended.").id)
    session.reply("That is all.")
    assert (card().next_step, card().evidence) == (NOTHING_OPEN, [])


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        (
            "Still open if you want them: the cache and its tests.",
            "Still open if you want them: the cache and its tests.",
        ),
        ("### What's left\n\n- Try it on a phone", "What's left: Try it on a phone."),
        ("**Deferred:** the migration of old rows.", "Deferred: the migration of old rows."),
        ("Remaining work: none.", None),
        ("Remaining files are unrelated: they were there before.", None),
        ("```\nTODO: remove\n```", None),
    ],
)
def test_work_that_a_reply_leaves_open_is_quoted(history, card, ending, said):
    history.claude("Fix the rounding", f"It rounds half up now.\n\n{ending}")
    assert card().next_step == (f"From its last reply: “{said}”" if said else NOTHING_OPEN)


def test_a_plan_is_not_done_because_its_files_were_there_already(history, card):
    shop = history.repository()
    (shop / "parts.py").touch()
    session = history.claude("Plan the split", cwd=shop).plan(PLAN).reply("Approved.")
    assert [step.status for step in card().plan_steps] == ["unverified", "unverified"]
    os.utime(shop / "README.md", (0, 0))
    session.edit("parts.py").reply("Begun.")
    assert [step.status for step in card().plan_steps] == ["unverified", "done"]


def test_edits_that_the_person_took_back_are_no_evidence(history, card):
    session = history.claude("Plan it", cwd=history.repository()).plan("## Steps\n1. Update `README.md`")
    session.edit("README.md").reply("Done.").prompt("I've reverted your changes").reply("Noted.")
    assert [step.status for step in card().plan_steps] == ["unverified"]


def test_a_second_plan_does_not_inherit_the_first_ones_edits(history, card):
    session = history.claude("Plan the split", cwd=history.repository())
    session.plan("# Reword the intro\n## Steps\n1. Update `README.md`").edit("README.md").reply("Done.")
    assert [step.status for step in card().plan_steps] == ["done"]
    session.prompt("Plan the badges").plan("# Add the badges\n## Steps\n1. Update `README.md`").reply("Ok.")
    assert [step.status for step in card().plan_steps] == ["unverified"]


def test_a_todo_that_the_conversation_left_behind_is_counted_apart(history, card):
    session = history.claude("Go through the audit").todos(Mark_each_item="in_progress").reply("Begun.")
    assert card().next_step == "Mark each item."
    for name in ("orders", "users"):
        session.prompt(f"Speed up the {name} query").reply("It is faster.")
    assert card().next_step == "The latest work has nothing open on record. Left from earlier: 1 older todo."


def test_another_sessions_todo_is_shown_with_its_session_and_age(history, card, cli, state):
    old = history.claude("Go through the audit", ago=3 * DAY + HOUR).todos(Mark_each_item="pending")
    old.reply("Begun.")
    history.codex("Speed up the orders query", "It is faster.")
    assert "Mark each" not in card().next_step + card().summary
    assert [(each.session_id, each.title) for each in card().older_todos] == [
        (old.id, "Go through the audit")
    ]
    cli.run("recap", "--no-llm")
    assert "1 older todo from “Go through the audit”" in (state / "recap.html").read_text()


def test_what_the_person_changed_after_the_agents_commit_is_not_the_sessions(history, card, monkeypatch):
    shop = history.repository()
    history.claude("Reword the intro", cwd=shop, ago=10 * HOUR).edit("README.md").reply("Done.")
    (shop / "README.md").write_text("the agent's")
    os.utime(shop / "README.md", (time.time() - 10 * HOUR,) * 2)
    assert card().next_step == "Review and commit the edits."

    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) - 10 * HOUR + 30} +0000")
    git(shop, "commit", "-am", "Reword")
    (shop / "README.md").write_text("the person's")
    assert (card().git.uncommitted, card().evidence, card().next_step) == (1, [], NOTHING_OPEN)


def test_a_word_typed_to_leave_is_no_request(history, card):
    history.claude("Fix the rounding", "It rounds half to even now.").prompt("exit")
    assert (card().next_step, card().standing) == (NOTHING_OPEN, "recent")
    assert "exit" not in card().summary


def test_a_bare_question_comes_with_what_it_offers(history, card):
    history.claude("Why is it slow?", "It scans the table. I could add an index on `sku`. Want me to?")
    assert card().next_step == "Answer: I could add an index on `sku`. Want me to?"


def test_a_pasted_log_is_told_by_the_persons_words_and_its_error(history, card):
    log = "\n".join(
        [*(f"#{n} sha256:{n}abc 1.2MB / 9MB [=====>    ]" for n in range(30)), "ERROR: no space left"]
    )
    history.claude("Build the image", "Built.").prompt(f"{log}\n\nwhy does this fail?").reply("It is full.")
    assert story(card())["Last asked"] == "why does this fail? (pasted: `ERROR: no space left`)"


def test_a_request_that_holds_a_little_code_is_kept(history, card):
    history.claude(
        "Register the empty loader. Use f(func() {\n  return x\n})\n\nThat drops gpgsign.", "Done."
    )
    assert story(card())["Goal"].startswith("Register the empty loader.")


def test_words_typed_above_a_shell_session_are_the_persons(history, card):
    prompt = "nope I see no plugin\n~/code $ ls plugins\n~/code $ rm plugins/a\nlocal"
    history.claude("Install the plugin", "Done.").prompt(prompt).reply("Sorry.")
    assert story(card())["Last asked"] == "nope I see no plugin"


def test_a_refused_command_is_not_work_to_carry_on_with(history, card):
    session = history.claude("Clean up the build").call("Bash", command="rm -rf dist").refuse()
    assert story(card())["Stopped"] == "You refused `rm -rf dist`"
    assert card().next_step == "Say what to do instead of `rm -rf dist`."
    session.prompt("Only list it").shell("ls dist").reply("Two files.")
    assert (story(card())["Refused"], card().next_step) == ("You refused `rm -rf dist`", NOTHING_OPEN)
    session.prompt("Delete it after all").shell("rm -rf dist").reply("Gone.")
    assert "Refused" not in story(card())


def test_a_card_names_the_commits_and_the_pull_request(history, card):
    session = history.claude("Cache the rates")
    session.shell("git commit -m 'Cache rates'", "[main 1a2b3c4] Cache rates\n 1 file changed")
    session.shell("gh pr create --fill", "https://github.com/acme/shop/pull/7").reply("Opened.")
    assert story(card())["Committed"] == "`1a2b3c4` Cache rates"
    assert card().pull_requests == [story(card())["Pull request"]] == ["https://github.com/acme/shop/pull/7"]


def test_a_plan_that_was_handed_on_is_one_piece_of_work(history, card):
    planning = history.claude("Plan how to split it", ago=2 * HOUR).call("ExitPlanMode", plan=PLAN).refuse()
    doing = history.claude().prompt(
        f"Implement the following plan:\n\n{PLAN}\n\nIf you need specific details from before exiting plan "
        f"mode, read the full transcript at: {planning.path}",
        planContent=PLAN,
    )
    for name in ("README.md", "parts.py"):
        (history.project() / name).touch()
        doing.edit(name)
    doing.reply("The page is split.")
    assert [(each.title, each.stopped_mid_task) for each in card().sessions] == [
        ("Split the settings page", False)
    ] * 2
    assert (card().next_step, "Refused" in story(card())) == (NOTHING_OPEN, False)


def test_one_request_is_enough_to_leave_a_todo_behind_if_much_work_came_between(history, card):
    session = history.claude("Start the workers").todos(Watch_the_workers="in_progress")
    for _ in range(101):
        session.shell("sleep 60")
    session.reply("All have ended.").prompt("Now compare the frameworks").reply("Compared.")
    assert [todo.text for todo in card().older_todos[0].todos] == ["Watch the workers"]
