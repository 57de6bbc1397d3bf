import json
import time

from backtrail.base.locks import exclusive
from tests.support.editors import CursorApp, user_bubble
from tests.support.history import DAY, git
from tests.support.running import end


def test_waiting_comes_first_with_its_command_and_then_the_todos(history, machine, cli):
    idle = history.claude("explain the cache", "It is an LRU.")
    recent = history.claude("deploy").call("Bash", command="make deploy")
    longest = history.claude("add search", ago=30 * DAY).title("Search box")
    longest.todos(write_it="completed", test_it="in_progress", ship_it="pending")
    longest.call("Bash", command="npm install").backdate()
    working = history.codex("rebuild the index")
    history.claude("not running").todos(ignored="pending")
    history.run_claude(idle, "idle")
    history.run_claude(recent, "waiting", "permission prompt", since_ago=70)
    history.run_claude(longest, "waiting", "permission prompt", since_ago=7300)
    machine.codex(working)

    status = cli.json("status")
    assert [each["id"] for each in status["sessions"]] == [longest.id, recent.id, working.id, idle.id]
    assert [(todo["session_id"], todo["text"]) for todo in status["todos"]] == [
        (longest.id, "test it"),
        (longest.id, "ship it"),
    ]
    assert status["collisions"] == []
    lines = [" ".join(line.split()) for line in cli.run("live").stdout.splitlines()]
    assert lines[:4] == [
        "2 waiting, 1 to review, 1 working",
        "",
        f"waiting 2 h {longest.id[:8]} Claude Code shop main Search box",
        "└ permission prompt · Bash: npm install",
    ]
    assert lines[-2:] == ["[~] test it", "[ ] ship it"]


def test_an_editors_waiting_chat_is_listed_beside_the_terminal_agents(history, home, cli):
    chat = CursorApp(home).chat(user_bubble("Go"), ago=60, header={"hasBlockingPendingActions": True})
    session = history.claude("deploy")
    history.run_claude(session, "busy")
    found = [(each["id"], each["live"]["state"]) for each in cli.json("status")["sessions"]]
    assert found == [(chat, "waiting"), (session.id, "working")]


def test_nothing_running(cli):
    assert cli.json("status")["sessions"] == []
    assert "No agent sessions are running" in cli.run("status").stdout
    assert cli.run("status", "--line").stdout == "\n"


def test_crash_leftovers_reused_pids_and_broken_files_are_not_live(history, home, cli):
    end(history.run_claude(history.claude("crashed"), "busy"))
    history.run_claude(history.claude("reused"), "busy", procStart="1")
    history.run_claude(
        history.claude("reused, no start"), "busy", procStart=None, startedAt=(time.time() - DAY) * 1000
    )
    for number, content in enumerate(['{"pid": 1', "[]", json.dumps({"pid": 10**30, "sessionId": "x"})]):
        (home / f".claude/sessions/{number}.json").write_text(content)
    assert cli.json("status")["sessions"] == []


def test_a_usage_limit_is_the_reason_for_idling(history, cli):
    history.run_claude(history.claude("go on").api_error("Limit reached, resets 3pm"), "idle")
    assert "usage limit · Limit reached, resets 3pm" in cli.run("status").stdout


def test_same_names_get_a_badge(history, cli):
    twins = [history.claude(prompt) for prompt in ("add search", "fix the cart")]
    for twin in twins:
        history.run_claude(twin, "idle", name="shop-93", nameSource="derived")
    history.run_claude(history.claude("write docs"), "idle", name="shop-17")

    status = cli.json("status")
    assert {each["title"] for each in status["sessions"] if each["live"]["name_collides"]} == {
        "add search",
        "fix the cart",
    }
    assert [(each["kind"], each["name"]) for each in status["collisions"]] == [("name", "shop-93")]
    assert cli.run("status").stdout.count("[same name]") == 2


def test_one_file_in_one_worktree_collides(history, home, machine, cli):
    shop = history.repository()
    git(shop, "worktree", "add", home / "shop-2")
    first = history.claude("add search").edit("failed.js", failed=True)
    first.subagent("do the cart").edit("src/cart.js")
    second = history.codex("fix totals").edit("src/cart.js").edit("failed.js").edit("own.js")
    history.claude("not running").edit("own.js")
    history.run_claude(history.claude("other tree", cwd=home / "shop-2").edit("src/cart.js"), "busy")
    history.run_claude(first, "busy")
    machine.codex(second)

    (collision,) = cli.json("status")["collisions"]
    assert (collision["path"], set(collision["session_ids"])) == (
        str(shop / "src/cart.js"),
        {first.id, second.id},
    )
    assert "have edited the same file, src/cart.js" in cli.run("status").stdout


def test_excluded_folders_stay_hidden(history, configure, cli):
    configure('exclude = ["~/code/private"]')
    history.run_claude(history.claude("my diary", cwd=history.project("private")), "waiting", name="My diary")
    assert cli.json("status")["sessions"] == []
    assert cli.run("status", "--line").stdout == "\n"


def test_live_text_is_cleaned(history, cli):
    secret = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
    history.run_claude(history.claude(), "waiting", "\x1b]0;x\aapproval", name=f"use {secret} \x1b[2J")
    shown = cli.run("status").stdout + cli.run("status", "--json").stdout
    assert "approval" in shown
    assert not any(raw in shown for raw in (secret, "\x1b", "u001b"))


def test_the_line_does_not_wait_for_another_refresh(history, machine, state, cli):
    history.run_claude(history.claude("deploy"), "waiting")
    machine.agent("codex", cwd=history.codex("unread so far").cwd)
    with exclusive(state / "store.db.refresh-lock", 0):
        assert cli.json("status", "--line") == {
            "line": "1 waiting",
            "counts": {"waiting": 1},
            "complete": False,
        }


def test_the_recap_banner_covers_other_agents(history, machine, cli):
    thread = history.codex("plan it", ago=30 * DAY).call(
        "request_user_input", questions=[{"question": "Expire?"}]
    )
    machine.codex(thread.backdate())
    (waiting,) = cli.json("recap", "--no-open")["waiting"]
    assert (waiting["id"], waiting["live"]["detail"]) == (thread.id, "Expire?")
