import json
import tomllib

import pytest
import yaml

from backtrail.errors import InputError
from backtrail.features.memory.install import invocation
from backtrail.features.memory.install.agents import install, registrations
from backtrail.features.memory.install.plan import Plan
from backtrail.features.memory.install.server_lists import edit_listed_server
from backtrail.features.memory.install.yaml_servers import edit_yaml_server
from backtrail.sources.agents import claude_desktop
from backtrail.sources.base import Root
from backtrail.sources.registration import Registration
from tests.support.notes import write_file
from tests.support.sandbox import REPOSITORY

ENTRY = {"cmd": "/a b/backtrail", "args": ["mcp"], "enabled": True, "envs": {"A": "1"}}


@pytest.mark.parametrize(
    "text",
    [
        "# mine\nextensions:\n    # on\n    db:\n        cmd: db  # why\n\n# last\nmodel: x\n",
        "extensions:\r\n  db:\r\n    args:\r\n    - a\r\n",
        "extensions: {}\nmodel: x\n",
    ],
)
def test_a_yaml_entry_is_added_changed_and_removed_without_touching_the_rest(text):
    added = edit_yaml_server(text, "extensions", ENTRY)
    moved = edit_yaml_server(added, "extensions", {"cmd": "/new", "envs": {"B": "2"}})

    assert yaml.safe_load(added)["extensions"]["backtrail"] == ENTRY
    assert edit_yaml_server(added, "extensions", ENTRY) == added
    assert yaml.safe_load(moved)["extensions"]["backtrail"] == ENTRY | {
        "cmd": "/new",
        "envs": {"A": "1", "B": "2"},
    }
    assert edit_yaml_server(moved, "extensions", None) == text


@pytest.mark.parametrize("text", ["", "# only this", "model: x", "extensions:\n", "extensions: null\n"])
def test_a_yaml_file_without_servers_gets_the_table(text):
    assert yaml.safe_load(edit_yaml_server(text, "extensions", ENTRY))["extensions"] == {"backtrail": ENTRY}


@pytest.mark.parametrize(
    "text", ["- a", "key: [swordfish", "extensions: [a]", "extensions: {db: {}}", "{a: 1}"]
)
def test_yaml_that_cannot_be_edited_is_refused_without_being_quoted(text):
    with pytest.raises(ValueError, match=r"^(?!.*swordfish)"):
        edit_yaml_server(text, "extensions", ENTRY)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# mine\nservers = []\n[ui]\na = 1\n",
        '[[servers]]\nname = "db" # mine\n\n[ui]\na = 1\n',
        'servers = [{name = "db"}]\n',
    ],
)
def test_an_entry_in_a_toml_array_is_added_changed_and_removed(text):
    before = {"servers": []} | tomllib.loads(text)
    added = edit_listed_server(text, "servers", ENTRY)
    moved = edit_listed_server(added, "servers", {"cmd": "/new"})
    removed = edit_listed_server(moved, "servers", None)

    assert tomllib.loads(moved)["servers"] == [
        *before["servers"],
        {"name": "backtrail", **ENTRY, "cmd": "/new"},
    ]
    assert edit_listed_server(added, "servers", ENTRY) == added
    assert {"servers": []} | tomllib.loads(removed) == before
    assert removed.count("# mine") == text.count("# mine")


def test_a_command_can_be_one_list_with_its_variables_under_another_name(home, env):
    place = Registration(
        label="X",
        servers_file=home / "x.jsonc",
        server_fields={"tools": ["*"]},
        args_key=None,
        env_key="environment",
    )

    (edit,) = Plan(env, set(), uninstall=False).add(place)

    assert json.loads(edit.after)["mcpServers"]["backtrail"] == {
        "tools": ["*"],
        "command": [*invocation.program(), "mcp"],
        "environment": invocation.variables(env),
    }


def test_allowing_is_offered_adds_only_tools_that_read_and_shares_a_file_with_the_hook(home, workspace):
    before = '{"permissions": {"allow": ["Bash(ls)"]}}'
    settings = write_file(home / ".claude/settings.json", before)
    assert any("--allow" in line for line in install(workspace, "Claude").advice)
    assert settings.read_text() == before

    done = install(workspace, "claude", hook=True, allow=True)

    after = json.loads(settings.read_text())
    assert {"Bash(ls)", "mcp__backtrail__search_history"} <= set(after["permissions"]["allow"])
    assert "mcp__backtrail__create_note" not in after["permissions"]["allow"]
    assert after["hooks"]["SessionStart"]
    assert len([change for change in done.changes if change.backup]) == 1
    assert not any("--allow" in line for line in done.advice)
    install(workspace, "claude", uninstall=True)
    assert settings.read_text() == before


def test_all_means_the_agents_that_are_present(history, home, workspace, cli):
    with pytest.raises(InputError, match="No agent"):
        install(workspace, None)
    history.claude("Hello")
    history.codex("Hello")

    changes = cli.json("install", "--all")["changes"]

    assert {change["agent"] for change in changes} == {"claude-code", "codex"}
    assert (home / ".codex/config.toml").exists()
    assert "either an AGENT or --all" in cli.json("install", code=2)["error"]


def test_every_agent_is_in_the_manual_and_gets_an_entry_that_uninstalling_takes_away(workspace):
    manual = (REPOSITORY / "docs/agents.md").read_text()
    places = registrations(workspace)
    assert {"gemini", "opencode", "copilot-cli", "goose", "vibe"} < places.keys()

    for name, place in places.items():
        file = place.servers_file
        load = {".toml": tomllib.loads, ".yaml": yaml.safe_load}.get(file.suffix, json.loads)
        install(workspace, name)
        assert f"| `{name}` |" in manual
        assert invocation.program()[0] in str(load(file.read_text())[place.servers_key]), name
        assert {change.action for change in install(workspace, name).changes} == {"none"}, name
        install(workspace, name, uninstall=True)
        assert not file.exists() if name == "continue" else "backtrail" not in file.read_text(), name


def test_on_windows_the_hook_needs_no_posix_shell_and_is_known_again(env, monkeypatch):
    monkeypatch.setattr(invocation, "program", lambda: [r"C:\Users\dev\.local\bin\backtrail.exe"])

    command = invocation.shell_command(env, "context", "win32")

    assert command == "C:/Users/dev/.local/bin/backtrail.exe context"
    assert invocation.flags_of(f"{command} --budget 900", "context") == ["--budget", "900"]


def test_claude_desktops_msix_build_is_preferred(home):
    packaged = home / "AppData/Local/Packages/Claude_abc123/LocalCache/Roaming/Claude"
    packaged.mkdir(parents=True)

    assert claude_desktop.registration(Root(home=home, platform="win32")).servers_file.parent == packaged
