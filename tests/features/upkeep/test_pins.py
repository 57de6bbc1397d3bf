def test_a_pin_and_its_note_show_in_every_listing(history, cli):
    first = history.claude("plan the migration", "Here is the plan.")
    history.codex("rename the module", "Renamed.")

    assert "plan the migration" in cli.run("pin", first.id[:8], "-m", "the\nagreed plan").stdout

    assert [(s["id"], s["pin_note"]) for s in cli.json("pins")["sessions"]] == [
        (first.id, "the\nagreed plan")
    ]
    assert "the agreed plan · plan the migration" in cli.run("pins").stdout
    assert [s["id"] for s in cli.sessions() if s["pinned"]] == [first.id]


def test_pinning_again_keeps_the_note_until_an_empty_one_is_given(history, cli):
    session = history.claude("plan the migration", "Done.")
    cli.run("pin", session.id, "-m", "keep")

    assert cli.json("pin", session.id)["pin_note"] == "keep"
    assert cli.json("pin", session.id, "-m", "")["pin_note"] is None


def test_a_pin_outlives_the_transcript_and_a_full_index(history, cli):
    session = history.claude("plan the migration", "Done.")
    cli.run("pin", session.id)
    cli.run("index", "--full")
    session.path.unlink()

    assert cli.json("pins")["total"] == 1
    assert "Unpinned" in cli.run("unpin", session.id).stdout
    assert "was not pinned" in cli.run("unpin", session.id).stdout
    assert "Nothing is pinned" in cli.run("pins").stdout


def test_a_note_is_scrubbed_and_limited(history, cli):
    session = history.claude("plan the migration", "Done.")
    token = "ghp_" + "a1B2" * 9

    assert cli.json("pin", session.id, "-m", f"\x1b[31muse {token}")["pin_note"] == "use «redacted»"
    assert "2000" in cli.json("pin", session.id, "-m", "x" * 2001, code=2)["error"]
    assert "No session id" in cli.json("pin", "nothing", code=2)["error"]
