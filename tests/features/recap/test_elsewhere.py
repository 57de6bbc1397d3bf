"""Sessions that came from another machine, or from an export."""

import json

from backtrail import Backtrail
from tests.features.chats.test_import import BREAD, chatgpt
from tests.support.history import HOUR, git


def test_another_machines_session_shares_the_card_and_goes_on_in_the_clone_here(computers):
    laptop, devbox = computers("laptop", "box")
    laptop.reach(devbox, "devbox")
    here, there = laptop.history.repository(), devbox.history.repository("shop-clone")
    for folder in (here, there):
        git(folder, "remote", "add", "origin", "git@example.com:acme/shop.git")
        (folder / "api").mkdir()
    laptop.history.claude("Fix the totals", "Fixed.", cwd=here, ago=2 * HOUR)
    remote = devbox.history.claude("Cache the rates", cwd=there / "api").edit("../README.md")
    remote.call("Bash", command="rm -rf dist")
    devbox.history.run_claude(remote, "waiting", "permission prompt")
    laptop.sync()

    recap = laptop.json("recap", "--no-llm")
    [card] = recap["projects"]
    assert (card["path"], card["host"], card["git"]["path"]) == (str(here), None, str(here))
    assert [session["host"] for session in card["sessions"]] == ["devbox", None]
    assert [(need["host"], need["detail"]) for need in recap["queue"]] == [("devbox", "Bash: rm -rf dist")]
    assert "Machine: This was on devbox" in laptop.run("context", "--cwd", here).stdout

    handoff = laptop.json("handoff", remote.id, "--to", "codex")
    assert (handoff["launch"]["argv"][0], handoff["launch"]["cwd"]) == ("codex", str(here / "api"))
    assert f"- {here}/README.md" in handoff["brief"]
    assert "What was not pushed from devbox" in handoff["brief"]


def test_imported_chats_stay_off_the_recap_and_keep_their_titles(history, cli, home, model_server):
    (export := home / "conversations.json").write_text(json.dumps([chatgpt(*BREAD)]))
    with Backtrail() as trail:
        trail.import_chats(export)
        assert [session.title for session in trail.sessions()] == ["Bread"]
    assert cli.json("recap", "--no-llm")["projects"] == []
    assert (cli.json("retitle")["remaining"], model_server.calls) == (0, [])
