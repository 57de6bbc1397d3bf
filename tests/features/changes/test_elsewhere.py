"""The work of a colleague, or of another machine, as seen from a clone on this one."""

import pytest

from tests.support.history import git
from tests.support.mcp_client import connected
from tests.support.notes import write_note

CODE = "def round_total(total):\n    return total.quantize(CENT, ROUND_HALF_UP)\n"


@pytest.fixture
def pair(computers):
    """The author wrote a file and committed it silently. The reader cloned that, under another name."""
    author, reader = computers("author", "reader")
    shop = author.history.repository()
    git(shop, "remote", "add", "origin", "git@example.com:acme/shop.git")
    (shop / "totals.py").write_text(CODE)
    author.session = author.history.claude("Round the okapi totals", cwd=shop, ago=10).edit(
        "totals.py", new=CODE
    )
    author.session.later().call("Bash", command="git add . && git commit -qm 'Round totals'")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Round totals")
    author.session.result().reply("Rounded.")
    author.configure('share = ["~/code/shop"]')
    reader.clone = reader.history.project("checkout")
    git(reader.clone, "clone", shop, ".")
    git(reader.clone, "remote", "set-url", "origin", "git@example.com:acme/shop.git")
    reader.history.codex("Look around", "Seen.", cwd=reader.clone)
    return author, reader


@pytest.mark.parametrize(("role", "flags", "owner"), [("first", (), None), ("second", ("--team",), "first")])
def test_blame_and_diff_take_and_give_the_paths_of_the_local_clone(pair, hub, role, flags, owner):
    author, reader = pair
    hub.join(author)
    author.sync()
    hub.join(reader, role=role)
    file = str(reader.clone / "totals.py")
    commit = git(reader.clone, "rev-parse", "HEAD").strip()

    for target in ("totals.py", "totals.py:2", f"{file}:2:5", commit):
        [found] = reader.json("blame", target, *flags, cwd=reader.clone)["sessions"]
        assert (found["id"], found["owner"], found["prompt"]) == (
            author.session.id,
            owner,
            "Round the okapi totals",
        )
        assert [edit["path"] for edit in found["edits"]] == [file]
    changes = reader.json("diff", author.session.id, file, *flags, cwd=reader.clone)
    assert (changes["owner"], [edit["path"] for edit in changes["edits"]]) == (owner, [file])
    assert [each["hash"] for each in changes["commits"]] == [commit]


def test_the_log_counts_another_machines_work_towards_its_clone_or_else_names_the_machine(pair, hub):
    author, reader = pair
    author.history.claude("Write the post", "Done.", cwd=author.history.project("blog"))
    hub.join(author)
    author.sync()
    hub.join(reader)

    projects = [project for day in reader.json("log")["days"] for project in day["projects"]]

    assert {(each["host"], each["name"]) for each in projects} == {("author", "blog"), (None, "checkout")}
    assert [path for each in projects for path in each["files"]] == [str(reader.clone / "totals.py")]
    assert "**author:blog**" in reader.run("log", "--format", "markdown").stdout


def test_an_agent_reaches_a_colleagues_session_only_by_asking_for_the_team(pair, hub):
    author, reader = pair
    hub.join(author)
    author.sync()
    hub.join(reader, role="second")
    session = author.session.id

    with connected(reader.env, reader.clone) as agent:
        assert agent.text("search_history", query="okapi").startswith("Nothing matches.")
        for name, arguments, part in (
            ("search_history", {"query": "okapi"}, session),
            ("project_recap", {}, session),
            ("read_session", {"id": session}, "Rounded."),
            ("blame_file", {"path": "totals.py:2"}, "asked: Round the okapi totals"),
            ("session_diff", {"id": session}, "+def round_total"),
        ):
            text = agent.text(name, team=True, **arguments)
            assert part in text, text
            assert "shared by first" in text.lower(), text
        write_note(reader.history.home, "My own okapi note")
        assert "My own" in agent.text("search_history", query="okapi")
        assert "My own" not in agent.text("search_history", query="okapi", team=True)
        assert "okapi" in agent.text("session_handoff", id=session, team=True)
