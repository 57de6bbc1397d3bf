"""Cline's own store, and the task folders of the Cline, Roo and Kilo extensions."""

import pytest

from tests.support.editors import todo_states, write
from tests.support.history import iso
from tests.support.recorded_agents import ClineSession, RooTask, text_block
from tests.support.terminal_agents import CWD, read, said, work

CLINE_EXTENSION = ".config/Code/User/globalStorage/saoudrizwan.claude-dev"


def test_a_one_shot_run_answers_through_a_call_and_injected_text_is_left_out(home):
    session = ClineSession(home).prompt("count").message("user", text_block("[SYSTEM] Finish now."))
    shown = read(session.call("submit_and_exit", {"summary": "Four."}).result("Submitted"))
    assert (said(shown), shown["ending"]) == (["count", "Four."], "finished")


def test_esc_on_a_running_command_is_no_refusal(home):
    shown = read(ClineSession(home).prompt("build").shell("make", "Command was aborted", 1))
    assert (shown["ending"], said(shown, refused=True)) == ("interrupted", [])


def test_a_fork_inherits_its_copy_and_a_subagent_belongs_to_its_folder_s_session(home):
    parent = ClineSession(home).prompt("first").reply("One.")
    write(parent.path.with_name("agent_1.messages.json"), {"messages": parent.records[:1]})
    fork = ClineSession(home, ago=60).add(*parent.records)
    fork.describe(fork={"forkedFromSessionId": parent.id, "forkedAt": iso(fork.clock)}).prompt("second")

    shown = read(fork)

    assert (shown["forked_from"], said(shown, inherited=False)) == (parent.id, ["second"])
    assert read(parent)["subagent_ids"] == [f"agent_1.{parent.id}"]
    assert work(fork)[1]["output"] == 5


@pytest.mark.parametrize(
    ("fields", "changed"),
    [
        ({"tool": "newFileCreated", "content": "@@ -1 +1 @@\n"}, ["+@@ -1 +1 @@"]),
        ({"tool": "newFileCreated", "content": "+++ a.py\n@@ -0,0 +1,1 @@\n+x\n", "diffStats": {}}, ["+x"]),
        ({"tool": "appliedDiff", "content": "@@ -1,1 +1,1 @@\n-a\n+b\n", "diff": "blocks"}, ["-a", "+b"]),
        ({"tool": "editedExistingFile", "diff": "@@ -1,1 +1,1 @@\n-a\n+b\n", "content": "b\n"}, ["-a", "+b"]),
        (
            {"tool": "editedExistingFile", "content": "------- SEARCH\na\n=======\nb\n+++++++ REPLACE"},
            ["-a", "+b"],
        ),
        ({"tool": "editedExistingFile", "content": "*** Update File: a.py\n@@\n-a\n+b"}, ["-a", "+b"]),
        ({"tool": "editedExistingFile", "content": "the whole file, of unknown past"}, []),
        (
            {"tool": "appliedDiff", "batchDiffs": [{"path": "a.py", "content": "@@ -1 +1 @@\n-a\n+b"}]},
            ["-a", "+b"],
        ),
    ],
)
def test_each_way_of_recording_an_edit(fields, changed, home):
    task = RooTask(home).prompt("edit").entry("say", "tool", {"path": "a.py"} | fields).request()
    assert work(task)[0] == [(f"{CWD}/a.py", changed)]


def test_an_edit_that_was_never_approved_changed_nothing(home):
    task = RooTask(home).prompt("edit").entry("ask", "tool", {"tool": "newFileCreated", "path": "a.py"})
    assert read(task)["stopped_mid_task"]
    assert read(task.entry("ask", "resume_task").prompt("never mind").reply("Fine."))["files_edited"] == []


def test_a_file_that_merely_quotes_a_denial_is_no_refusal(home):
    task = RooTask(home).prompt("read").entry("ask", "tool", {"tool": "readFile", "path": "responses.ts"})
    assert said(read(task.request('1 | toolDenied: "The user denied this operation."')), refused=True) == []


def test_a_cline_task_takes_its_folder_from_the_list_or_else_from_a_request(home):
    def task(number):
        made = RooTask(home, home / CLINE_EXTENSION, session_id=number).entry("say", "task", "plan it")
        made.path.with_name("history_item.json").unlink()
        return made

    listed, unlisted = task("1700000000000"), task("1700000000001")
    unlisted.entry(
        "say", "api_req_started", {"request": "# Current Working Directory (/code/old) Files\na.py"}
    )
    assert read(listed)["cwd"] is None
    write(listed.folder / "state/taskHistory.json", [{"id": listed.id, "cwdOnTaskInitialization": CWD}])

    assert (read(listed)["cwd"], read(unlisted)["cwd"]) == (CWD, "/code/old")


def test_cline_s_counts_for_anthropic_leave_the_cache_out_of_the_input(home):
    task = RooTask(home, home / CLINE_EXTENSION, session_id="1700000000000").entry("say", "task", "hi")
    task.request(tokensIn=500, tokensOut=5, cacheReads=100, cacheWrites=20)
    assert work(task)[1] == {"input": 500, "output": 5, "cache_read": 100, "cache_write": 20}


def test_questions_todos_subtasks_and_a_cancelled_request(home):
    task = RooTask(home).prompt("price it")
    task.entry("ask", "followup", {"question": "Which currency?", "selected": "Euro"}).request()
    task.entry("say", "task_progress", "- [x] Ask\n- [ ] Convert").request(cancelReason="user_cancelled")
    child = RooTask(home).prompt("convert")
    write(child.path.with_name("history_item.json"), {"parentTaskId": task.id})

    shown = read(task)

    assert [(turn["text"], turn["output"]) for turn in shown["turns"][1:]] == [("Which currency?", "Euro")]
    assert todo_states(shown) == [("Ask", "done"), ("Convert", "open")]
    assert (shown["ending"], shown["subagent_ids"]) == ("interrupted", [child.id])
