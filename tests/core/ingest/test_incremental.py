import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backtrail.base.locks import exclusive
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.workspace import Workspace
from backtrail.sources.readers import jsonl
from backtrail.store import sessions, turns
from tests.support.history import DAY, History
from tests.support.sandbox import texts

WORDS = st.text('ab é抹🍵\n"\\', min_size=1, max_size=8)
SHARED_STEPS = [
    lambda s, word: s.prompt(word),
    lambda s, word: s.reply(word),
    lambda s, word: s.shell(word, f"output {word}", failed=len(word) > 4),
    lambda s, word: s.edit(f"{len(word)}.py"),
    lambda s, word: s.call("Bash", command=word),
    lambda s, word: s.call("exec_command", cmd=word).prompt("queued").result(word),
    lambda s, word: s.append("broken\n"),
]
STEPS = {
    "claude": [
        *SHARED_STEPS,
        lambda s, word: s.reply(word, message_id="same"),
        lambda s, word: s.title(word),
        lambda s, word: s.todos(**{word: "pending"}),
        lambda s, word: s.call("TaskCreate", subject=word).result(f"Task #{len(word)} created"),
        lambda s, word: s.call("TaskUpdate", taskId=str(len(word)), status="completed").result(),
        lambda s, word: s.plan(word),
        lambda s, word: s.api_error(word),
        lambda s, word: s.call("Bash", command=word).refuse(word[1:]),
        lambda s, word: s.queue("enqueue", word).queue("remove"),
        lambda s, word: s.linked().prompt(word).todos(**{word: "pending"}).rewind(3).prompt(word),
        lambda s, word: s.reply(word, requestSessionId="parent"),
    ],
    "codex": [
        *SHARED_STEPS,
        lambda s, word: s.event("thread_rolled_back", num_turns=1),
        lambda s, word: s.event("turn_aborted"),
        lambda s, word: s.item("CommandExecution", command=word, exit_code=1, aggregated_output=word),
        lambda s, word: s.call("update_plan", plan=[{"step": word, "status": "pending"}]),
        lambda s, word: s.record("session_meta", id="parent"),
    ],
}


def contents(home, state):
    """Everything stored, without the counters that depend on how many reads it took."""
    with Workspace({"HOME": str(home), "BACKTRAIL_HOME": str(state)}) as workspace:
        workspace.refresh()
        store, found = workspace.store, {}
        for row in sessions.every_session(store):
            number, row.pk, row.revision = row.pk, 0, 0
            every_turn = turns.load_turns(store, number, superseded=True, with_output=True)
            found[row.id] = (row, sessions.work_items(store, number), every_turn)
        return found, store.rows("SELECT id, skipped FROM checkpoints ORDER BY id")


@pytest.mark.parametrize("agent", STEPS)
@settings(max_examples=60)
@given(data=st.data())
def test_reading_in_arbitrary_pieces_equals_reading_whole(tmp_path, agent, data):
    scratch = Path(tempfile.mkdtemp(dir=tmp_path))
    session = getattr(History(scratch / "home"), agent)("Start")
    for step, word in data.draw(
        st.lists(st.tuples(st.sampled_from(STEPS[agent]), WORDS), min_size=4, max_size=25)
    ):
        step(session, word)
    whole = session.path.read_bytes()
    cuts = sorted(data.draw(st.lists(st.integers(0, 1000), min_size=2, max_size=10)))

    session.path.write_bytes(b"")
    for cut in [*cuts, 1000]:
        session.append(whole[session.path.stat().st_size : len(whole) * cut // 1000])
        in_pieces = contents(scratch / "home", scratch / "pieces")

    assert in_pieces == contents(scratch / "home", scratch / "whole")


def test_a_large_file_read_in_parts_equals_one_read_whole(history, home, tmp_path, monkeypatch):
    for session in (history.claude(), history.codex()):
        for number in range(20):
            session.prompt(f"Prompt {number}").shell("ls", "x" * 300).reply("Done.")
    whole = contents(home, tmp_path / "whole")
    monkeypatch.setattr(jsonl, "PART_BYTES", 700)
    assert contents(home, tmp_path / "parts") == whole


def test_only_changed_sessions_are_read_again(history, cli):
    grows, _ = history.claude("One"), history.codex("Two")
    assert [cli.json("index")["changed"] for _ in range(2)] == [2, 0]
    grows.reply("More")
    assert cli.json("index")["changed"] == 1
    before = cli.show(grows)
    assert cli.json("index", "--full")["changed"] == 2
    assert cli.show(grows) == before


def test_a_rewrite_with_the_same_size_and_time_loses_nothing(history, cli):
    session = history.codex("Keep this", "aaaa").prompt("And this")
    cli.run("index")
    stat = session.path.stat()
    session.path.write_bytes(session.path.read_bytes().replace(b"aaaa", b"bbbb"))
    os.utime(session.path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    assert [(t["number"], t["text"]) for t in cli.show(session)["turns"]] == [
        (1, "Keep this"),
        (4, "bbbb"),
        (3, "And this"),
    ]
    assert [t["text"] for t in cli.show(session, "--superseded")["turns"] if t["superseded"]] == ["aaaa"]


def test_a_message_rewritten_under_its_old_id_keeps_both_texts(history, cli):
    session = history.claude("Use Redis", "Done.")
    cli.run("index")
    session.path.write_bytes(session.path.read_bytes().replace(b"Redis", b"Kafka"))
    assert texts(cli.show(session), "user") == ["Use Kafka"]
    assert sorted(texts(cli.show(session, "--superseded"), "user")) == ["Use Kafka", "Use Redis"]


def test_turns_that_a_rewind_removed_stay_as_superseded(history, cli):
    session = history.claude("Keep", "Kept.")
    start = session.path.read_bytes()
    session.prompt("Regret").edit("a.py").shell("ls", "the old output")
    cli.run("index")
    session.path.write_bytes(start)

    shown = cli.show(session)
    assert (texts(shown, "user"), shown["files_edited"], shown["stopped_mid_task"]) == (["Keep"], [], False)
    assert cli.show(session, "--superseded", "--tools")["turns"][-1]["output"] == "the old output"


def test_a_shorter_older_copy_never_replaces_the_longer_one(history, cli, tmp_path):
    session = history.claude("One", "Done.").backdate()
    backup = shutil.copy2(session.path, tmp_path / "backup")
    cli.show(session.prompt("Two"))
    shutil.copy2(backup, session.path)
    assert texts(cli.show(session), "user") == ["One", "Two"]
    assert texts(cli.show(session.prompt("Three"), "--superseded"), "user") == ["One", "Two", "Three"]


def test_a_deleted_transcript_stays_readable_but_cannot_be_resumed(history, cli):
    session = history.claude("Remember me", "I will.")
    assert cli.show(session)["resumable"]
    content = session.path.read_bytes()
    session.path.unlink()
    cli.run("index", "--full")

    shown = cli.show(session)
    assert (texts(shown, "user"), shown["resumable"], shown["resume_command"]) == (
        ["Remember me"],
        False,
        None,
    )
    assert cli.show(session.append(content))["resumable"]


def test_activity_is_the_last_message_and_not_the_files_time(history, cli):
    session = history.claude("Old work", "Done.", ago=40 * DAY)
    before = cli.show(session)["updated_at"]
    session.later().title("Renamed", by_user=True).prompt("<command-name>/rename</command-name>")
    assert cli.show(session)["updated_at"] == before
    assert cli.json("recap")["projects"] == []


def test_a_new_parser_version_reads_old_files_again(history, workspace, monkeypatch):
    history.claude("One")
    workspace.refresh()
    monkeypatch.setattr(workspace.sources.source_class("claude-code"), "version", 999)
    assert workspace.refresh().changed == 1


def test_a_refresh_that_cannot_get_its_turn_says_so(history, workspace, state):
    history.claude("Stored")
    workspace.refresh()
    history.claude("New")
    with exclusive(state / "store.db.refresh-lock", None):
        report = workspace.refresh(RefreshOptions(wait=0))
    assert (report.complete, report.sessions) == (False, 1)
    assert workspace.refresh().sessions == 2


@pytest.fixture
def large_history(history):
    """Enough for worker processes to be used."""
    for number in range(40):
        session = history.claude(f"Session {number}")
        for _ in range(20):
            session.shell("make", "a line of output\n" * 2500)


@pytest.mark.usefixtures("large_history")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_index_resumes_to_the_same_content(cli, home, state, tmp_path, stop):
    process = cli.start("index")
    log = state / "store.db-wal"
    while process.poll() is None and not (log.exists() and log.stat().st_size > 200_000):
        time.sleep(0.005)
    process.send_signal(stop)
    _, errors = process.communicate()  # returns only once the workers have let go of stderr too

    assert "Traceback" not in errors
    assert contents(home, state) == contents(home, tmp_path / "clean")


@pytest.mark.usefixtures("large_history")
def test_runs_at_once_agree(cli, home, state, tmp_path):
    processes = [cli.start(*command, "--json") for command in (["index"], ["index"], ["list"], ["recap"])]
    assert [(process.communicate()[1], process.returncode)[1] for process in processes] == [0] * 4
    assert contents(home, state) == contents(home, tmp_path / "clean")


def test_what_an_agent_recalled_through_a_launcher_is_not_stored_again(history, cli):
    session = history.claude("Look it up").shell(
        "NO_COLOR=1 uvx backtrail --json search rates", "old history"
    )
    assert [(turn["kind"], turn["output"]) for turn in cli.show(session, "--tools")["turns"][1:]] == [
        ("recall", None)
    ]
