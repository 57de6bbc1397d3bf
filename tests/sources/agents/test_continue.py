import os

from tests.support.recorded_agents import ContinueSession
from tests.support.terminal_agents import read, said, work


def test_what_was_read_before_a_compaction_still_stands(home):
    session = ContinueSession(home).prompt("go on").reply("One.")
    read(session)
    session.records = [{"message": {"role": "assistant", "content": "Gist"}, "conversationSummary": "Gist"}]
    read(session.prompt("go on").run("make"))

    shown = read(session.result("no rule", ok=False).reply("Two."))

    assert said(shown) == ["go on", "One.", "go on", "make", "Two."]
    assert (said(shown, status="failed"), work(session)[1]["output"]) == (["make"], 10)


def test_a_command_that_is_done_is_not_known_to_have_passed(home):
    (_, command) = read(ContinueSession(home).prompt("test").shell("pytest", "1 failed"))["turns"]
    assert (command["status"], command["output"]) == (None, "1 failed")


def test_the_person_s_own_shell_line_is_no_unfinished_work(home):
    session = ContinueSession(home).prompt("hi").reply("Hello.")
    shown = read(session.call("Bash", {"command": "ls"}, "shell-1-a").result("a.py"))
    assert (said(shown, role="command"), shown["ending"]) == (["!ls"], "finished")


def test_only_the_newest_session_can_be_resumed_and_the_others_are_forked(home):
    older, newer = ContinueSession(home).prompt("one"), ContinueSession(home).prompt("two")
    os.utime(older.path, (older.clock, older.clock))
    assert read(newer)["resume_command"].endswith("cn --resume")
    assert read(older)["resume_command"].endswith(f"cn --fork {older.id}")
