import fcntl
import json
import os
from contextlib import closing
from functools import partial

import apsw
import pytest

from backtrail.sources.agents.copilot_cli import CopilotCli, subagents
from backtrail.sources.base import Root
from tests.support.sandbox import copy_writable, shared
from tests.support.terminal_agents import CopilotSession, new_id, read, said


def hold_open(folder, history, *, locked=True):
    """A process that holds the session's lock, as the client does."""
    with open(folder / "held", "wb") as hold:
        lock = partial(fcntl.flock, hold, fcntl.LOCK_EX) if locked else None
        process = history.process(pass_fds=[hold.fileno()], preexec_fn=lock)
    (folder / "held").rename(folder / f"inuse.{process.pid}.hold")
    (folder / f"inuse.{process.pid}.lock").write_text(f"{process.pid}\n")
    return process


def state_of(session):
    live = read(session)["live"]
    return live and (live["state"], live["reason"])


def delegate(session, task):
    call = session.call("task", {"description": task}).last
    agent = session.agent = new_id()
    session.event("subagent.started", agentDescription=task).prompt(task, source="agent-1")
    session.edit("found.txt").reply(f"{task} is done")
    session.agent, session.last = None, call
    session.result("reported")
    return agent


@pytest.mark.parametrize(
    ("written", "title"),
    [("|-\n  Fix this: now\n  and that", "Fix this: now and that"), ("no", "no"), ("'1.10'", "1.10")],
)
def test_the_name_is_read_as_yaml_text(written, title, home):
    session = CopilotSession(home).prompt("hi")
    read(session)
    (session.folder / "workspace.yaml").write_text(f"name: {written}\nuser_named: true\n")
    assert read(session)["native_title"] == title


def test_a_broken_workspace_file_costs_only_the_name(home, workspace):
    session = CopilotSession(home).prompt("hi")
    (session.folder / "workspace.yaml").write_text("name: [unclosed")
    shown = read(session)
    assert said(shown) == ["hi"]
    assert "workspace.yaml" in shown["warnings"][0]
    assert "workspace.yaml" in list(workspace.sources.owner("copilot-cli", None).checks())[-1].detail


def test_todos_come_from_the_database_and_the_plan_from_its_file(home, workspace):
    session = CopilotSession(home).prompt("hi")
    (session.folder / "plan.md").write_text("# Plan")
    with closing(apsw.Connection(str(session.folder / "session.db"))) as database:
        database.execute("CREATE TABLE todos (title, status); INSERT INTO todos VALUES ('a', 'blocked')")
        assert read(session)["todos"] == [{"text": "a", "status": "open"}]
        database.execute("UPDATE todos SET status = 'done'")
        assert read(session)["todos"] == [{"text": "a", "status": "done"}]
        database.execute("ALTER TABLE todos RENAME title TO name")
    assert read(session)["plan"] == "# Plan"
    check = list(workspace.sources.owner("copilot-cli", None).checks())[-1]
    assert (check.status, "`todos` has no column `title`" in check.detail) == ("fail", True)


def test_a_subagent_is_its_own_session_and_stays_with_the_original_after_a_fork(home):
    parent = CopilotSession(home).prompt("audit")
    first = delegate(parent, "Search")
    assert read(parent.reply("Audited."))["subagent_ids"] == [first]
    fork = CopilotSession(home, ago=60).append(parent.path.read_text().partition("\n")[2])
    fork.event(
        "session.info", infoType="fork", message=f'Forked from "{new_id()}" ({parent.id}) as "x" ({fork.id}).'
    )
    parent.event("session.info", infoType="fork", message=f'Forked this session into "x" ({fork.id}).')
    second = delegate(fork.prompt("go on"), "Check")

    original, copy, child = read(parent), read(fork), read(first)

    assert (said(original), original["forked_from"]) == (["audit", "Search", "Audited."], None)
    assert (original["subagent_ids"], copy["subagent_ids"]) == ([first], [second])
    assert (copy["forked_from"], said(copy, inherited=False)) == (parent.id, ["go on", "Check"])
    assert (child["kind"], child["title"], child["files_edited"]) == (
        "subagent",
        "Search",
        ["/code/shop/found.txt"],
    )


def test_the_search_for_subagents_is_kept_between_scans_and_follows_a_rewind(home, tmp_path, monkeypatch):
    session = CopilotSession(home).prompt("audit")
    start = session.path.read_bytes()
    first = delegate(session, "Search")

    def ids():
        return [ref.id for ref in CopilotCli(Root(home=home, cache=tmp_path / "cache")).scan(print)][1:]

    assert ids() == [first]
    with monkeypatch.context() as patch:
        patch.setattr(subagents, "open", None, raising=False)
        assert ids() == [first]
    second = delegate(session, "Check")
    assert ids() == [first, second]
    session.path.write_bytes(start)
    later = [delegate(session, "Again") for _ in range(3)]
    assert ids() == later
    next((tmp_path / "cache").iterdir()).write_text("damaged")
    assert ids() == later


def test_only_what_was_typed_is_a_prompt(home):
    session = CopilotSession(home).prompt("go").prompt("manual", source="skill-pdf")
    session.prompt("keep going", isAutopilotContinuation=True).event("system.message", content="rules")
    session.event("tool.user_requested", arguments={"command": "ls"})
    shown = read(
        session.call("task_complete", {}).result("").event("session.task_complete", summary="All done.")
    )
    assert [text for text in said(shown) if text] == ["go", "!ls", "All done."]
    assert shown["ending"] == "finished"


def test_the_older_flat_file(home):
    session = CopilotSession(home)
    session.path = session.folder.with_suffix(".jsonl")
    (session.folder / "events.jsonl").unlink()
    session.event("session.start", sessionId=session.id).event("session.title_changed", title="Old one")
    session.event(
        "session.info",
        infoType="folder_trust",
        message="Folder /old/my app has been added to trusted folders.",
    )
    session.prompt("hi").event("assistant.reasoning", content="musing").call(
        "edit", '{"path": "a.py"}'
    ).result("")
    session.call("apply_patch", "*** Begin Patch\n*** Add File: b.py\n+x\n*** End Patch").result("")

    shown = read(session)

    assert (shown["native_title"], shown["warnings"]) == ("Old one", [])
    assert shown["files_edited"] == ["/old/my app/a.py", "/old/my app/b.py"]


def test_live_state_follows_the_events(home, history):
    session = CopilotSession(home)
    process = hold_open(session.folder, history)
    assert state_of(session.prompt("clean up")) == ("working", None)
    session.call("bash", {"command": "rm -r dist"})
    session.event("permission.requested", requestId="r1", permissionRequest={"fullCommandText": "rm -r dist"})
    session.event("model.call", snapshot="x" * 300_000)
    assert state_of(session) == ("waiting", "permission prompt")
    assert read(session)["live"]["detail"] == "rm -r dist"
    assert state_of(session.event("permission.completed", requestId="r1")) == ("working", None)
    assert state_of(session.result("").call("ask_user", {"question": "More?"})) == ("waiting", "question")
    assert state_of(session.result("no").reply("Done.")) == ("idle", None)
    assert state_of(session.prompt("more").call("bash", {}).escape()) == ("idle", None)

    session.prompt("again").call("bash", {}).event("permission.requested", requestId="r2")
    process.kill()
    process.wait()
    assert (state_of(session), read(session)["stopped_mid_task"]) == (None, True)
    hold_open(session.folder, history)
    assert state_of(session.event("session.resume")) == ("idle", None)


def test_a_subagents_prompt_is_the_sessions_but_its_reply_is_not(home, history):
    session = CopilotSession(home).prompt("go").call("task", {})
    hold_open(session.folder, history)
    session.agent = new_id()
    assert state_of(session.event("permission.requested", requestId="r")) == ("waiting", "permission prompt")
    assert state_of(session.event("permission.completed", requestId="r").reply("ok")) == ("working", None)


def test_a_turn_that_ended_without_a_reply_is_idle(home, history):
    session = CopilotSession(home).prompt("go").call("bash", {}).result("denied", ok=False)
    hold_open(session.folder, history)
    flags = {session.id: {"working": False, "refreshedAt": session.tick()}}
    (home / ".copilot/open-sessions-state.json").write_text(json.dumps(flags))
    assert state_of(session) == ("idle", None)


def test_a_reused_pid_is_not_live(home, history):
    without_lock, younger = CopilotSession(home).prompt("a"), CopilotSession(home).prompt("b")
    hold_open(without_lock.folder, history, locked=False)
    lock = younger.folder / f"inuse.{history.process().pid}.lock"
    lock.touch()
    assert state_of(younger) == ("working", None)
    os.utime(lock, (younger.clock, younger.clock))
    assert (state_of(without_lock), state_of(younger)) == (None, None)


@pytest.mark.parametrize(
    ("session_id", "expected"),
    [
        ("17e89368-cbee-4087-982e-6944a6f8ce44", ("waiting", "permission prompt")),
        ("cd95eeeb-e5a0-4170-8635-df0a5372fd12", ("working", None)),
        ("e07077e7-3e1c-415e-818e-00f7842bae29", ("idle", None)),
    ],
)
def test_the_real_clients_states(session_id, expected, home, history):
    copy_writable(shared("samples/copilot-cli/home"), home)
    hold_open(home / ".copilot/session-state" / session_id, history)
    assert state_of(session_id) == expected
