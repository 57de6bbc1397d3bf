"""Everything that the person said to Claude Code, and nothing else."""

import pytest

from tests.support.reading import found, listed, read, refused, said, warnings

REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
PLAN = "# Split the settings page\n\n## Steps\n\n1. Add `part.py`"


def test_words_typed_with_a_refusal_are_a_prompt(history):
    session = history.claude("upload the reports").call("Bash", command="upload --to production")
    session.refuse("no, use the marmalade bucket\n\nNote: The user's next message may contain a preference.")
    shown = read(session.reply("Understood."))

    assert said(shown) == ["upload the reports", "no, use the marmalade bucket"]
    assert refused(shown) == ["upload --to production"]
    assert found("marmalade") == [session.id]


def test_a_refusal_in_the_editor_extension_or_in_a_subagent(history):
    session = history.claude("install it").call("Bash", command="npm install")
    session.result(
        f"{REJECTED} The user provided the following reason for the rejection:  use pnpm", failed=True
    )
    child, denied = session.subagent("clean up"), "Permission for this tool use was denied."
    child.call("Bash", command="rm -r build").result(f"{denied} The tool use was rejected.", failed=True)
    child.call("Bash", command="make").result(f"{denied} It requires approval.", failed=True)

    assert (said(read(session)), refused(read(session))) == (["install it", "use pnpm"], ["npm install"])
    assert refused(read(child)) == ["rm -r build"]


def test_words_that_follow_the_mark_of_an_interruption_are_a_prompt(history):
    blocks = [{"type": "text", "text": text} for text in ("[Request interrupted by user]", "use pnpm")]
    assert said(read(history.claude("install it").prompt(blocks))) == ["install it", "use pnpm"]


def test_the_clients_wording_for_a_skipped_question_is_no_prompt_and_no_refusal(history):
    session = history.claude("pick one").call("AskUserQuestion", questions=[{"question": "Which?"}])
    shown = read(session.refuse("The user wants to clarify these questions."))

    assert (said(shown), refused(shown)) == (["pick one"], [])


@pytest.mark.parametrize(
    ("sign", "is_refusal"),
    [
        (None, True),
        ({"type": "call-started", "toolUseId": "CALL"}, False),
        ({"type": "progress", "parentToolUseID": "CALL", "data": {"type": "bash_progress"}}, False),
        ({"type": "progress", "parentToolUseID": "CALL", "data": {"type": "hook_progress"}}, True),
    ],
)
def test_stopping_a_command_that_ran_is_no_refusal(history, sign, is_refusal):
    session = history.claude("build it").call("Bash", command="make")
    if sign:
        session.write({name: session.last_call if value == "CALL" else value for name, value in sign.items()})

    assert refused(read(session.result(REJECTED, failed=True))) == ["make"] * is_refusal


def test_nothing_is_refused_where_nobody_is_asked(history):
    session = history.claude().prompt("build it", permissionMode="bypassPermissions")
    assert refused(read(session.call("Bash", command="make").result(REJECTED, failed=True))) == []


def attach(session, words):
    return session.write(session.row("attachment", attachment={"type": "queued_command", "prompt": words}))


@pytest.mark.parametrize(
    ("then", "times"),
    [
        pytest.param(lambda s: s.queue("remove"), 1, id="only in the queue"),
        pytest.param(lambda s: attach(s.queue("remove"), "do not commit"), 1, id="with a row of its own"),
        pytest.param(lambda s: s.reply("Built.").queue("dequeue").prompt("do not commit"), 1, id="next turn"),
        pytest.param(lambda s: s.queue("popAll", "do not commit"), 0, id="withdrawn"),
    ],
)
def test_a_prompt_typed_in_mid_turn_counts_once(history, then, times):
    session = history.claude("upgrade it").call("Bash", command="make").queue("enqueue", "do not commit")
    read(session.result("built"))

    assert said(read(then(session).reply("Done."))) == ["upgrade it"] + ["do not commit"] * times


@pytest.mark.parametrize(
    "queued", ["<task-notification>done</task-notification>", '{"task_id":"b1"}', "/copy"]
)
def test_what_else_passes_through_the_queue_is_no_prompt(history, queued):
    session = history.claude("serve it").queue("enqueue", queued).queue("remove").reply("Serving.")
    assert said(read(session)) == ["serve it"]


def test_a_notification_and_bookkeeping_are_left_out_without_a_warning(history):
    session = history.claude("serve it", "Serving.").write({"type": "bridge-session"})
    session.prompt(
        "<task-notification>x</task-notification>\nRead the output file to retrieve the result: /b1"
    )

    assert warnings() == []
    assert said(read(session)) == ["serve it"]


@pytest.mark.parametrize("is_read_before", [False, True])
def test_a_rewind_takes_back_turns_and_todos_but_not_edits(history, is_read_before):
    session = history.claude().linked().prompt("add coupons").todos(Add_a_field="pending").reply("Added.")
    session.prompt("use Redis").todos(Run_Redis="pending").edit("redis.py").reply("In Redis.")
    if is_read_before:
        read(session)
    shown = read(session.rewind(6).prompt("use Postgres").reply("In Postgres."))

    assert (said(shown), said(shown, "assistant")) == (
        ["add coupons", "use Postgres"],
        ["Added.", "In Postgres."],
    )
    assert [todo.text for todo in shown.todos] == ["Add a field"]
    assert shown.files_edited == [f"{session.cwd}/redis.py"]
    every = read(session, superseded=True).turns
    assert [turn.text for turn in every if turn.superseded and turn.role == "user"] == ["use Redis"]


def test_a_rewind_to_the_very_start(history):
    session = history.claude().linked().prompt("use Redis").reply("Done.").rewind(2).prompt("use Postgres")
    assert said(read(session)) == ["use Postgres"]


def test_a_resume_that_lost_its_history_is_no_rewind(history):
    session, steps = history.claude().linked(), [f"step {number}" for number in range(5)]
    for step in steps:
        session.prompt(step).reply("Done.")

    assert said(read(session.rewind(10).prompt("go on"))) == [*steps, "go on"]


def carry_out(history, planning, *, transcript):
    closing = (
        f"If you need specific details from before exiting plan mode, read the transcript at: {transcript}"
    )
    session = history.claude(ago=0)
    session.clock = planning.clock
    return session.prompt(f"Implement the following plan:\n\n{PLAN}\n\n{closing}").reply("It is split.")


@pytest.mark.parametrize("is_named", [True, False])
def test_clearing_the_context_for_a_plan_links_two_sessions(history, is_named):
    planning = history.claude("plan the settings page").call("ExitPlanMode", plan=PLAN)
    assert read(planning).stopped_mid_task
    doing = carry_out(history, planning, transcript=planning.path if is_named else "")

    first, second = read(planning), read(doing)
    assert (first.continued_in, first.stopped_mid_task, refused(first)) == (doing.id, False, [])
    assert (second.continued_from, second.plan.strip(), said(second)) == (planning.id, PLAN, [])
    assert second.title == "Split the settings page"


def test_a_planning_session_that_went_on_afterwards_can_still_be_stopped(history):
    planning = history.claude("plan the settings page").call("ExitPlanMode", plan=PLAN)
    carry_out(history, planning, transcript=planning.path)

    assert read(planning.later().prompt("one more thing").call("Bash", command="make")).stopped_mid_task


def test_every_plan_is_kept_and_a_later_one_has_no_earlier_evidence(history):
    session = history.claude("plan it").plan("# Use the okapi cache\n\n## Steps\n\n1. Change `cart.py`")
    second = "# Drop the cache\n\n## Steps\n\n1. Change `cart.py` back"
    shown = read(session.edit("cart.py").prompt("plan again").plan(second))

    assert [turn.text.split("\n")[0] for turn in shown.turns if turn.kind == "plan"] == [
        "# Use the okapi cache",
        "# Drop the cache",
    ]
    assert shown.plan == second
    assert "done" not in [step.status for step in shown.plan_steps]
    assert found("okapi") == [session.id]


@pytest.mark.parametrize(
    ("folder", "entrypoint", "prompts", "is_automated"),
    [
        (".claude-mem/observer-sessions", "sdk-ts", ["Note this down."], True),
        ("code/shop", "sdk-py", ["You are a summariser of sessions."], True),
        ("code/shop", "sdk-ts", ["You are a Rust expert. Fix the cart.", "thanks, now the tests"], False),
        ("code/shop", "sdk-ts", ["fix the cart"], False),
        ("code/shop", "cli", ["You are a Rust expert. Fix the cart."], False),
        ("code/shop/.claude/worktrees/cart", "sdk-ts", ["fix the cart"], False),
    ],
)
def test_a_plugins_own_runs_are_automated(history, home, folder, entrypoint, prompts, is_automated):
    session = history.claude(cwd=home / folder)
    for prompt in prompts:
        session.prompt(prompt, entrypoint=entrypoint).reply("Done.")

    assert (listed(), listed(everything=True)) == ([] if is_automated else [session.id], [session.id])
