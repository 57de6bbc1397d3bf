"""Machines and teammates, through a real PostgreSQL."""

import psycopg
import pytest

from backtrail.core.live.watch import Watcher
from backtrail.features.upkeep.forget import forget
from tests.features.sync.test_convergence import held
from tests.support.faults import busy_history
from tests.support.history import git
from tests.support.remotes import Cutter
from tests.support.running import until

TABLES = ("sessions", "marks", "parts", "words", "heartbeats")


@pytest.fixture
def team(computers, hub):
    """The author shares one project and keeps another. The reader has a clone of the shared one."""
    author, reader = computers("author", "reader")
    hub.join(author)
    hub.join(reader, role="second")
    for computer in (author, reader):
        git(computer.history.repository(), "remote", "add", "origin", "git@example.com:acme/shop.git")
    author.configure('share = ["~/code/shop"]')
    shop = author.history.project()
    author.shared = author.history.claude("Round the okapi totals half up", cwd=shop).edit(
        str(shop / "totals.py")
    )
    author.shared.shell("git commit -am Round", "[main 1a2b3c4] Round").reply("Rounded.")
    author.private = author.history.claude("My okapi diary", "Noted.", cwd=author.history.project("diary"))
    author.trail().pin(author.shared.id, "a private note")
    author.sync()
    return author, reader


def found(reader, *arguments):
    return [(hit["id"], hit["owner"]) for hit in reader.json("search", *arguments, "--team")["hits"]]


def test_a_container_pushes_with_one_command(computers, hub):
    container, laptop = computers("container", "laptop")
    session = container.history.claude("Fix the build", "Fixed.")
    container.run("sync", hub.url())
    hub.join(laptop)

    assert laptop.trail().session(session.id).host == "container"
    assert container.trail().remotes() == []


def test_a_teammate_searches_reads_and_blames_in_place(team):
    author, reader = team
    shop, session = reader.history.project(), author.shared.id

    assert (
        found(reader, "okapi") == found(reader, "why are totals rounded at midnight") == [(session, "first")]
    )
    (listed,) = reader.json("list", "--team")["sessions"]
    assert (listed["owner"], listed["message_count"], listed["pin_note"], listed["resumable"]) == (
        "first",
        2,
        None,
        False,
    )
    assert reader.json("show", session[:8], "--team")["turns"][0]["text"] == "Round the okapi totals half up"
    assert [each["hash"] for each in reader.json("diff", session, "--team")["commits"]] == ["1a2b3c4"]
    for target in ("totals.py", "1a2b3c4"):
        assert [each["id"] for each in reader.json("blame", target, "--team", cwd=shop)["sessions"]] == [
            session
        ]
    assert "okapi" in reader.json("handoff", session, "--team")["brief"]
    reader.run("show", author.private.id, "--team", code=2)
    assert reader.sync() == (0, 0)
    assert held(reader) == {}


def test_a_teammates_work_goes_on_in_the_clone_here(team):
    author, reader = team
    shop = reader.history.project()

    launch = reader.json("handoff", author.shared.id, "--team", "--to", "codex", cwd=shop)["launch"]

    assert (launch["argv"][0], launch["cwd"]) == ("codex", str(shop))
    assert "Round the okapi totals half up" in launch["argv"][-1]


def test_the_python_api_reaches_the_team_too(team):
    author, reader = team
    trail, session = reader.trail(), author.shared.id
    trail.create_note("My own okapi note")
    found = [
        *trail.sessions(team=True),
        *trail.search("okapi", team=True),
        *trail.blame("1a2b3c4", team=True),
        trail.session(session, team=True),
        trail.handoff(session, team=True).session,
    ]

    assert [(each.id, each.owner) for each in found] == [(session, "first")] * 5
    assert [commit.hash for commit in trail.diff(session, team=True).commits] == ["1a2b3c4"]
    assert trail.sessions() == []


def test_unsharing_and_forgetting_take_effect_at_once(team, hub):
    author, reader = team
    author.configure("")
    author.sync()
    assert found(reader, "okapi") == []
    assert hub.sql("admin", "SELECT count(*) FROM backtrail.words") == [(0,)]

    author.configure('share = ["~/code/shop"]')
    author.sync()
    assert len(found(reader, "okapi")) == 1
    forget(author.workspace(), author.shared.id)
    author.sync()
    assert found(reader, "okapi") == []
    assert hub.sql("admin", "SELECT DISTINCT id FROM backtrail.parts") == [(author.private.id,)]


def test_the_database_keeps_a_role_from_anothers_rows(team, hub):
    author, reader = team
    reader.history.claude("My own secret", "Kept.")
    reader.sync()
    for table in ("sessions", "parts", "words"):
        query = f"SELECT DISTINCT id FROM backtrail.{table} WHERE owner = 'first'"
        assert hub.sql("second", query) == [(author.shared.id,)]
    assert hub.sql("second", "SELECT 1 FROM backtrail.marks WHERE owner = 'first'") == []
    for table in TABLES:
        # Not even the role that created the tables sees what was not shared.
        assert hub.sql("first", f"SELECT 1 FROM backtrail.{table} WHERE owner = 'second'") == []
        assert hub.sql("second", f"DELETE FROM backtrail.{table} WHERE owner = 'first'") == 0
        assert hub.sql("second", f"UPDATE backtrail.{table} SET owner = 'second' WHERE owner = 'first'") == 0
    for statement in (
        "INSERT INTO backtrail.sessions VALUES ('first', 'pi', 'x', 0, 0)",
        "UPDATE backtrail.sessions SET owner = 'first'",
        "TRUNCATE backtrail.words",
        "UPDATE backtrail.format SET version = 9",
        "ALTER TABLE backtrail.parts DISABLE ROW LEVEL SECURITY",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            hub.sql("second", statement)


def test_a_role_that_may_not_create_the_tables_gets_the_sql_for_an_administrator(computers, hub):
    (laptop,) = computers("laptop")
    refused = laptop.run("remote", "add", "hub", hub.url("second"), code=1)
    assert "administrator" in refused.stderr
    hub.sql("admin", refused.stdout)
    laptop.run("remote", "add", "hub", hub.url("second"))

    assert laptop.sync() == (0, 0)


def test_a_cut_at_any_point_loses_nothing(computers, hub):
    laptop, other = computers("laptop", "other")
    busy_history(laptop.history, sessions=3, turns=30)
    laptop.configure('share = ["~/code"]')
    hub.join(other)
    with Cutter(hub.port) as cutter:
        laptop.trail().add_remote("hub", hub.url(port=cutter.port))
        for cutter.budget in range(300, 60_000, 6000):
            laptop.trail().sync()
            other.sync()
            own, theirs = held(laptop), held(other)
            assert all(own[key] == theirs[key] for key in theirs)
        cutter.budget = 0
        laptop.sync()
    other.sync()

    assert held(other) == held(laptop)
    assert hub.sql("first", "SELECT count(*) FROM backtrail.words") == hub.sql(
        "first", "SELECT count(*) FROM backtrail.parts"
    )


def test_a_newer_hub_or_a_garbled_row_is_named_with_the_fix(computers, hub):
    laptop, other = computers("laptop", "other")
    bad, good = (laptop.history.claude(prompt, "Done.") for prompt in ("One", "Two"))
    hub.join(laptop, other)
    laptop.sync()
    hub.sql("first", "UPDATE backtrail.parts SET data = 'garbled' WHERE id = %s", (bad.id,))

    assert f"{bad.id} was left out" in other.trail().sync()[0].problem
    assert list(held(other)) == [good.id]
    hub.sql("admin", "UPDATE backtrail.format SET version = 2")
    assert "Upgrade backtrail" in other.trail().sync()[0].problem


def test_a_heartbeat_carries_the_queue(computers, hub):
    laptop, container = computers("laptop", "container")
    hub.join(laptop, container)
    session = container.history.claude("Clean up").call("Bash", command="rm -rf dist")
    container.history.run_claude(session, "waiting", "permission prompt")
    watchers = [Watcher(computer.workspace()) for computer in (container, laptop)]

    def queue():
        for watcher in watchers:
            watcher.poll()
        return watchers[1].status.queue

    assert [(need.host, need.need) for need in until(queue)] == [("container", "approval")]
