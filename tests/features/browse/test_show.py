def test_around_gives_a_window_with_its_calls_and_only_the_chosen_turns_output(history, cli):
    session = history.claude("Start")
    for number in range(10):
        session.shell(f"make step{number}", f"built {number}").reply(f"Reply {number}.")
    session.todos(Ship_it="pending")

    shown = cli.show(session, "--turn", "10", "--around", "2")["turns"]
    printed = cli.run("show", session.id, "--turn", "10", "--around", "2").stdout

    assert [(turn["number"], turn["output"]) for turn in shown] == [
        (8, None),
        (9, None),
        (10, "built 4"),
        (11, None),
        (12, None),
    ]
    assert [word for word in ("step3", "built 4", "step5") if word not in printed] == []
    assert [word for word in ("step2", "built 3", "Reply 5", "Ship it") if word in printed] == []
    assert [turn["number"] for turn in cli.show(session, "--turn", "1", "--around", "0")["turns"]] == [1]
    assert "needs a turn" in cli.json("show", session.id, "--around", "2", code=2)["error"]


def test_it_says_what_the_session_used_and_exports_what_its_subagents_changed(history, cli):
    session = history.claude("Cache the rates").call(
        "Agent", description="Write it", prompt="Write the cache"
    )
    session.subagent("Write the cache").edit("rates.py", new="RATES = {}\n").reply("Written.")
    session.result("Written.").reply("Done.", usage={"input_tokens": 1200, "output_tokens": 300})

    assert "1.5k tokens, unpriced" in cli.run("show", session.id).stdout
    assert "+RATES = {}" in cli.run("show", session.id, "--format", "markdown", "--tools").stdout
