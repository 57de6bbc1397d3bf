"""What was stored by an older reader, or under other settings, is put right by the next run."""

import shutil

from backtrail import Backtrail
from backtrail.sources.agents.claude_code import ClaudeCode, queue, transcript, typed
from tests.support.reading import read, said

TAIL = "Read the output file to retrieve the result: /b1"


def test_a_better_reader_keeps_pins_names_and_turn_numbers(history, monkeypatch):
    session = (
        history.claude("upgrade it").queue("enqueue", "do not commit").queue("remove").reply("Upgraded.")
    )
    session.prompt(f"<task-notification>x</task-notification>\n{TAIL}").reply("It is built.")
    with monkeypatch.context() as older, Backtrail() as trail:
        older.setattr(ClaudeCode, "version", 0)
        older.setattr(queue.PromptQueue, "change", lambda *_: None)
        older.setattr(typed, "_AFTER_NOTIFICATION", typed.re.compile("(?!)"))
        trail.pin(session.id, "look at this")
        trail.rename(session.id, "Dates")
        assert said(trail.session(session.id)) == ["upgrade it", TAIL]

    shown = read(session)

    assert (shown.title, shown.pinned, shown.pin_note) == ("Dates", True, "look at this")
    assert [(turn.number, turn.text) for turn in shown.turns] == [
        (1, "upgrade it"),
        (5, "do not commit"),
        (2, "Upgraded."),
        (4, "It is built."),
    ]


def test_a_session_that_carried_out_a_plan_is_no_longer_taken_for_a_fork(history, monkeypatch):
    planning = history.claude("plan it").call("ExitPlanMode", plan="# Split the page")
    closing = f"If you need specific details from before exiting plan mode, read {planning.path}"
    doing = history.claude(ago=60)
    doing.prompt(f"Implement the following plan:\n\n# Split the page\n\n{closing}", sessionId=planning.id)
    doing.edit("page.py").reply("Split.").prompt("commit it")
    with monkeypatch.context() as older:
        older.setattr(ClaudeCode, "version", 0)
        older.setattr(transcript, "handed_plan", lambda *_: None)
        assert (read(doing).forked_from, read(doing).files_edited) == (planning.id, [])

    shown = read(doing)

    assert (shown.forked_from, shown.continued_from) == (None, planning.id)
    assert shown.files_edited == [f"{doing.cwd}/page.py"]


def test_a_host_taken_off_a_root_goes_at_once(history, home, tmp_path, configure):
    session = history.claude("fix the cart", "Fixed.")
    shutil.move(home / ".claude", tmp_path / "laptop/.claude")
    root = f'[[roots]]\npath = "{tmp_path}/laptop"\n'
    configure(f'{root}host = "laptop"')
    assert read(session).resume_command.startswith("ssh ")

    configure(root)
    assert "ssh" not in read(session).resume_command.split()
