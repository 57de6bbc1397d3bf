import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import backtrail
from backtrail import Backtrail, NotFound


def test_the_api_gives_what_the_commands_print(history, cli):
    session = history.claude("Why was the build slow?").edit("ci.yml").reply("The cache key changed.")
    history.codex("Other work", "Done.")

    with Backtrail() as trail:
        assert trail.refresh().sessions == 2
        assert msgspec.to_builtins(trail.sessions(source="codex")) == cli.sessions("--source", "codex")
        assert msgspec.to_builtins(trail.session(session.id[:8]).turns) == cli.show(session)["turns"]
        assert [hit.id for hit in trail.search("why was the build slow", limit=10, mode="keyword")] == [
            session.id
        ]
        assert [found.id for found in trail.blame(history.project() / "ci.yml")] == [session.id]
        assert trail.resume_command(session.id).argv == ["claude", "--resume", session.id]
        assert "ci.yml" in trail.handoff(session.id).brief
        assert trail.ask("build slow", summarizer="none").retrieved[0].id == session.id
        with pytest.raises(NotFound):
            trail.session("nothing")


def test_recap_and_live_always_look_afresh_and_the_rest_on_refresh(history):
    with Backtrail() as trail:
        assert trail.sessions() == []
        history.claude("New work")
        assert trail.sessions() == []
        trail.refresh()
        assert len(trail.sessions(since="1d")) == 1

        waiting = history.claude("Blocked")
        history.run_claude(waiting, "waiting")
        assert [session.id for session in trail.live().sessions] == [waiting.id]
        assert [session.id for session in trail.recap(summarizer="none").waiting] == [waiting.id]


def test_marks_and_notes(history):
    session = history.claude("Work")
    with Backtrail() as trail:
        assert trail.rename(session.id, "Mine").title == "Mine"
        assert (trail.pin(session.id, "why").pin_note, trail.unpin(session.id).pinned) == ("why", False)
        saved = trail.create_note("We round half to even.", title="Rounding")
        assert [note.path for note in trail.search_notes("rounding")] == [saved.path]


def test_importing_the_package_loads_nothing_else():
    check = "import sys, backtrail; sys.exit('apsw' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_no_front_end_reaches_the_store_through_its_workspace():
    """import-linter sees imports, and not this."""
    package = Path(backtrail.__file__).parent
    modules = [path for name in ("cli", "web", "tui", "mcp") for path in (package / name).rglob("*.py")]

    assert [
        path.name for path in modules if re.search(r"workspace\.(store|refresh)\b", path.read_text())
    ] == []
