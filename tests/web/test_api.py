import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import apsw

from backtrail.base.paths import find_paths
from backtrail.core.live.watch import POLL_SECONDS
from backtrail.features.browse.projects import chart
from backtrail.features.upkeep.schedule.jobs import make_job
from backtrail.web.calls import MAX_SLOW_CALLS
from tests.features.chats.test_import import chatgpt
from tests.support.model_server import Hang
from tests.support.web import Server, eventually


def without(value, *names):
    return {name: field for name, field in value.items() if name not in names}


def found(server, query):
    return [hit["id"] for hit in server.get(f"/api/search?q={query}").json["hits"]]


def test_routes_give_what_the_commands_give(history, serve, cli):
    session = (
        history.claude("cache the rates", "Added Redis.").shell("pytest", "3 passed").todos(Ship="pending")
    )
    session.shell("make", "KeyError: missing rates table", failed=True).edit("rates.py", old="a", new="b")
    session.shell("make").reply("Mended.", usage={"input_tokens": 900, "output_tokens": 40})
    history.run_claude(session.call("Bash", command="make"), "waiting", "permission prompt")
    history.codex("plot latency", "Plotted.", cwd=history.project("metrics"))
    server = serve()
    server.post(f"/api/pin/{session.id}", {"note": "keep"})
    pairs = {
        "/api/sessions": ["list"],
        "/api/sessions?source=codex&since=2d&limit=1": [
            "list",
            "--source",
            "codex",
            "--since",
            "2d",
            "-n",
            1,
        ],
        f"/api/sessions/{session.id[:8]}": ["show", session.id],
        f"/api/sessions/claude-code:{session.id}?tools=1&turn=2": [
            "show",
            session.id,
            "--tools",
            "--turn",
            2,
        ],
        f"/api/diff/{session.id}?path=rates.py": ["diff", session.id, "rates.py"],
        f"/api/blame?path={session.cwd}/rates.py": ["blame", f"{session.cwd}/rates.py"],
        "/api/log?branch=main": ["log", "--branch", "main"],
        "/api/usage?by=model": ["usage", "--by", "model"],
        "/api/fixes?error=KeyError:+missing+rates+table": ["fixes", "KeyError: missing rates table"],
        "/api/live": ["status"],
        "/api/pins": ["pins"],
        f"/api/resume/{session.id}": ["resume", session.id, "--print"],
        f"/api/handoff/{session.id}?budget=500": ["handoff", session.id, "--budget", 500],
        "/api/remotes": ["remote", "list"],
        "/api/search?q=redis&in=prose": ["search", "redis", "--in", "prose"],
        "/api/recap?group=session": ["recap", "--group", "session", "--no-llm"],
    }
    for path, command in pairs.items():
        expected = without(cli.json(*command), "page", "generated_at")
        given = server.get(path).json
        for hit in (*expected.get("hits", ()), *given.get("hits", ())):
            del hit["score"]  # it fades with age
        assert {name: given[name] for name in expected} == expected, path
        assert all(given.get(name, True) for name in ("edits", "sessions", "days", "rows", "fixes")), path
    for form in ("markdown", "html"):
        exported = server.get(f"/api/export/{session.id}?format={form}&tools=true").text
        assert exported == cli.run("show", session.id, "--format", form, "--tools").stdout
    assert server.get("/api/sessions/nobody", 404).json == cli.json("show", "nobody", code=2)


def test_changes_are_seen_by_the_commands(history, serve, cli):
    session, _ = history.claude("cache the rates", "Done."), history.claude("other work", "Done.")
    server = serve()
    server.post(f"/api/pin/{session.id}", {"note": "the plan"})
    server.post(f"/api/rename/{session.id}", {"title": "Zebra"})
    assert [(each["title"], each["pin_note"]) for each in cli.json("pins")["sessions"]] == [
        ("Zebra", "the plan")
    ]
    eventually(lambda: found(server, "zebra") == [session.id])
    assert server.post(f"/api/rename/{session.id}", {"clear": True}).json["title"] == "cache the rates"
    assert not server.post(f"/api/unpin/{session.id}").json["pinned"]

    set_aside = []
    for route, body in [("snooze", {}), ("done", {"undo": True}), ("done", {"project": True})]:
        server.post(f"/api/{route}/{session.id}", body)
        set_aside.append(server.get("/api/recap").json["set_aside"])
    assert set_aside == [1, 0, 2]


def test_an_export_is_imported_and_a_session_resumes_in_another_folder(history, serve, home):
    (home / "conversations.json").write_text(json.dumps([chatgpt(("a", "root", "user", "Feed the quetzal"))]))
    session, other = history.claude("cache the rates", "Done."), history.project("other")
    server = serve()
    assert server.post("/api/import", {"file": "~/conversations.json"}).json["changed"] == 1
    eventually(lambda: found(server, "quetzal") == ["gpt-1"])
    assert server.get(f"/api/resume/{session.id}?in={other}").json["cwd"] == str(other)
    assert server.get(f"/api/handoff/{session.id}?to=codex&in={other}").json["launch"]["cwd"] == str(other)
    assert "`to`" in server.get(f"/api/handoff/{session.id}?in={other}", 400).json["error"]


def test_new_history_is_indexed_while_commands_run_beside_it(history, serve, cli):
    server = serve()
    session = history.claude("the quetzal migration", "Done.")
    assert "quetzal" in server.get(f"/sessions/{session.id}").text
    with ThreadPoolExecutor(8) as clients:
        reindex = clients.submit(cli.run, "index", "--full", "--no-embed")
        list(clients.map(server.get, ["/", "/api/live", "/search?q=quetzal", "/api/sessions"] * 5))
        reindex.result()
    eventually(lambda: found(server, "quetzal") == [session.id])

    cli.run("forget", session.id, "--yes")
    assert found(server, "quetzal") == []
    server.get(f"/sessions/{session.id}", 404)


def test_changed_settings_apply_without_a_restart(history, serve, configure):
    session = history.claude("ticket acme-12345678 is open", "Done.")
    private = history.claude("the quetzal", "Done.", cwd=history.project("private"))
    server = serve()

    configure("redact = ['acme-[0-9]{8}']\nexclude = ['~/code/private']")
    assert "12345678" not in server.get(f"/sessions/{session.id}").text
    assert "quetzal" not in server.get("/sessions").text + server.get("/projects").text
    server.get(f"/sessions/{private.id}", 404)

    configure("days = 'many'")
    assert "days = 'many' is not valid" in server.get("/api/recap", 503).json["error"]
    eventually(lambda: "not valid" in (server.get("/api/changes").json["problem"] or ""))
    configure("days = 3")
    assert server.get("/api/recap").json["days"] == 3
    eventually(lambda: not server.get("/api/changes").json["problem"])


def test_a_store_that_a_newer_version_migrated_is_refused(serve, state):
    server = serve()
    with closing(apsw.Connection(str(state / "store.db"))) as connection:
        connection.set_busy_timeout(30_000)
        connection.execute("PRAGMA user_version = 999")
    assert "Upgrade backtrail" in server.get("/api/sessions", 503).json["error"]
    assert "Upgrade backtrail" in server.get("/", 503).text


def test_the_server_fills_vectors_and_searches_by_meaning(history, serve, embedding_model):
    server = serve()
    session = history.claude("Plot p95 latency on the status page", "The graph is in, with a log scale.")
    history.claude("Rotate the database password", "Rotated.")
    eventually(lambda: found(server, "percentile+response+times") == [session.id])
    assert found(serve("--no-llm"), "percentile+response+times") == []


def test_the_scheduled_server_notifies_with_no_tab_ever_open(history, stand_in, env):
    sent = stand_in("notify-send")
    session = history.claude("deploy it").call("Bash", command="make deploy")
    process = history.run_claude(session, "busy")
    job = make_job("serve", find_paths(env), env, None, None)
    server = Server(*job.commands[0][1:], env=job.environment | {"HOME": env["HOME"]})

    def asks_and_is_heard():
        # What was already so at the server's first look is no news, and nothing tells when that was.
        for state in (("busy",), ("waiting", "permission prompt")):
            history.run_claude(session, *state, process=process)
            time.sleep(2 * POLL_SECONDS)
        return sent.exists() and sent.read_text()

    try:
        said = eventually(asks_and_is_heard)
    finally:
        assert server.stop() == 0
    assert "Claude Code is waiting in shop" in said
    assert "make deploy" in said
    assert server.token not in server.output


def test_a_stuck_model_holds_up_neither_pages_nor_the_exit(model_server, history, serve):
    history.claude("why is the build slow", "The cache key held the commit hash.")
    model_server.default, question = Hang(), {"question": "why was the build slow?"}
    server = serve()
    with ThreadPoolExecutor(MAX_SLOW_CALLS) as clients:
        try:
            for _ in range(MAX_SLOW_CALLS):
                clients.submit(server.request, "POST", "/api/ask", question)
            eventually(lambda: len(model_server.calls) == MAX_SLOW_CALLS)
            assert "Retry" in server.post("/api/ask", question, 429).json["error"]
            assert "why is the build slow" in server.get("/").text
        finally:
            assert server.stop(signal.SIGINT) == 0


def test_the_chart_widens_its_bars_and_loses_no_message():
    today = date(2026, 3, 31)
    recent = chart(
        [("2026-03-31", 1, 2), ("2026-03-30", 1, 3), ("2026-03-30", 2, 4), ("2027-01-01", 3, 1)], today
    )
    assert [(bar.messages, bar.sessions) for bar in recent.bars[-3:]] == [
        (0, set()),
        (7, {1, 2}),
        (3, {1, 3}),
    ]
    for oldest, span in [("2026-03-01", "day"), ("2025-10-01", "week"), ("0000-01-01", "year")]:
        drawn = chart([(oldest, 1, 5)], today)
        assert (drawn.span, sum(bar.messages for bar in drawn.bars), len(drawn.bars) <= 90) == (span, 5, True)
