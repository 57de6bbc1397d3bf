import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from backtrail.errors import BacktrailError
from backtrail.features.memory.install.files import replace_settings
from backtrail.sources.agents import claude_desktop
from backtrail.sources.base import Root
from tests.support.notes import write_file
from tests.support.sandbox import snapshot

DESKTOP = claude_desktop.registration(Root(home=Path())).servers_file
FILES = {
    "claude-code": (".claude.json", ".claude/skills/backtrail/SKILL.md", ".claude/settings.json"),
    "codex": (".codex/config.toml", ".agents/skills/backtrail/SKILL.md", ".codex/hooks.json"),
    "cursor": (".cursor/mcp.json", ".cursor/skills/backtrail/SKILL.md", ".cursor/hooks.json"),
    "claude-desktop": (str(DESKTOP),),
}


def files_in(home):
    return {str(path.relative_to(home)) for path in home.rglob("*") if path.is_file()}


def server_in(path):
    if path.suffix == ".toml":
        return tomllib.loads(path.read_text())["mcp_servers"]["backtrail"]
    return json.loads(path.read_text())["mcpServers"]["backtrail"]


@pytest.mark.parametrize("agent", FILES)
def test_install_is_idempotent_and_registers_a_program_that_runs(cli, home, state, agent):
    printed = cli.run("install", agent, "--hook").stdout

    assert files_in(home) == set(FILES[agent])
    assert all(str(home / name) in printed for name in FILES[agent])
    server = server_in(home / FILES[agent][0])
    assert os.path.isabs(server["command"])
    assert server["env"]["BACKTRAIL_HOME"] == str(state)
    helped = subprocess.check_output([server["command"], *server["args"], "--help"], env={"HOME": str(home)})
    assert b"backtrail mcp" in helped

    before = snapshot(home)
    assert "Nothing to change." in cli.run("install", agent, "--hook").stdout
    assert snapshot(home) == before


@pytest.mark.parametrize("agent", ["claude-code", "codex", "cursor"])
def test_the_installed_hook_prints_the_brief_in_a_bare_shell(cli, history, home, monkeypatch, agent):
    monkeypatch.setenv("BACKTRAIL_HOME", str(home / "it's $odd"))
    session = history.claude("Cache the rates endpoint", "Added a cache.")
    cli.run("list")
    cli.run("install", agent, "--hook")
    hooks = json.loads((home / FILES[agent][2]).read_text())["hooks"]
    handler = hooks["sessionStart"][0] if agent == "cursor" else hooks["SessionStart"][0]["hooks"][0]

    sent = json.dumps({"workspace_roots": [session.cwd]} if agent == "cursor" else {"cwd": session.cwd})
    with write_file(home / "input.json", sent).open() as stdin:
        printed = subprocess.check_output(
            handler["command"], shell=True, stdin=stdin, env={"HOME": str(home)}
        )

    brief = json.loads(printed)["additional_context"] if agent == "cursor" else printed.decode()
    assert "Added a cache." in brief


def test_the_hook_is_left_out_unless_asked_for_and_a_dry_run_writes_nothing(cli, home):
    planned = cli.json("install", "claude-code", "--dry-run")

    assert [(c["part"], c["action"]) for c in planned["changes"]] == [("server", "write"), ("skill", "write")]
    assert list(home.iterdir()) == []
    assert "Nothing to change." in cli.run("install", "claude-code", "--uninstall").stdout
    assert list(home.iterdir()) == []


def test_uninstall_gives_back_every_byte_and_each_change_has_a_private_backup(cli, home):
    originals = {
        ".codex/config.toml": '\ufeff# mine\r\n[mcp_servers.a]\r\nurl = "x" # why\r\n\r\n# ui\r\n[tui]\r\n',
        ".codex/hooks.json": '{\n\t"hooks": {"SessionStart": [\n\t\t{"hooks": [{"command": "ls"}]}\n\t]}\n}',
    }
    for name, text in originals.items():
        write_file(home / name, text).chmod(0o640)

    backups = [c["backup"] for c in cli.json("install", "codex", "--hook")["changes"] if c["backup"]]
    assert (home / ".codex/config.toml").read_bytes().decode().startswith(originals[".codex/config.toml"])
    cli.run("install", "codex", "--uninstall")

    for (name, text), backup in zip(originals.items(), map(Path, backups), strict=True):
        assert (home / name).read_bytes() == backup.read_bytes() == text.encode()
        assert [path.stat().st_mode & 0o777 for path in (home / name, backup)] == [0o640, 0o600]
    assert not (home / ".agents/skills/backtrail").exists()


@pytest.mark.parametrize(
    ("agent", "name", "content", "cause"),
    [
        ("claude-code", ".claude.json", '{"a": 1 "b": 2}', "line 1 column 9"),
        ("claude-code", ".claude.json", "[]", "not an object"),
        ("claude-code", ".claude.json", '{"mcpServers": []}', "mcpServers is not an object"),
        ("claude-code", ".claude/settings.json", '{"hooks": {"SessionStart": {}}}', "is not a list"),
        ("cursor", ".cursor/mcp.json", "{}".encode("utf-16"), "not UTF-8"),
        ("cursor", ".cursor/mcp.json", '{"a":' + "[" * 9000, "Nested too deeply"),
        ("codex", ".codex/config.toml", "model = oops", "line 1"),
        ("codex", ".codex/config.toml", "mcp_servers = 3", "not a table"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_understood_stops_everything(cli, home, agent, name, content, cause):
    write_file(home / name, content)
    before = snapshot(home)

    error = cli.json("install", agent, "--hook", code=2)["error"]

    assert all(part in error for part in (name, cause, "nothing was changed"))
    assert snapshot(home) == before


def test_a_read_only_file_is_respected(cli, home):
    write_file(home / ".claude/settings.json", "{}").chmod(0o444)

    assert "read-only" in cli.json("install", "claude-code", "--hook", code=2)["error"]
    assert files_in(home) == {".claude/settings.json"}


def test_a_linked_file_stays_a_link_and_its_secrets_are_not_shown(cli, home):
    real = write_file(home / "dotfiles/mcp.json", '{"mcpServers": {"db": {"env": {"PASS": "swordfish"}}}}')
    (home / ".cursor").mkdir()
    (home / ".cursor/mcp.json").symlink_to(real)

    assert "swordfish" not in cli.run("install", "cursor").stdout
    assert (home / ".cursor/mcp.json").is_symlink()
    assert list(json.loads(real.read_text())["mcpServers"]) == ["db", "backtrail"]
    assert os.listdir(real.parent) == ["mcp.json"]


def test_a_file_that_the_agent_rewrote_meanwhile_is_left_alone(home):
    path = write_file(home / "a.json", "theirs")

    with pytest.raises(BacktrailError, match="changed just now"):
        replace_settings(path, b"as it was read", b"ours", keep=False)

    assert (os.listdir(home), path.read_text()) == (["a.json"], "theirs")


def test_installing_again_moves_old_paths_and_keeps_the_users_additions(cli, home):
    entry = {"command": "/old/backtrail", "args": ["mcp"], "env": {"MINE": "1"}, "timeout": 5}
    write_file(home / ".claude.json", json.dumps({"mcpServers": {"backtrail": entry}}))
    commands = ["/old/backtrail context --budget 900", "backtrail context | head", "echo backtrail context"]
    group = {"hooks": [{"type": "command", "command": command} for command in commands]}
    settings = write_file(home / ".claude/settings.json", json.dumps({"hooks": {"SessionStart": [group]}}))

    def hooked():
        [only] = json.loads(settings.read_text())["hooks"]["SessionStart"]
        return [handler["command"] for handler in only["hooks"]]

    cli.run("install", "claude-code")
    server = server_in(home / ".claude.json")
    assert (server["env"]["MINE"], server["timeout"]) == ("1", 5)
    assert hooked()[0].endswith(f"{server['command']} context --budget 900")
    assert "/old/" not in hooked()[0]

    cli.run("install", "claude-code", "--uninstall")
    assert hooked() == commands[1:]


def test_the_agents_own_variables_move_their_files(cli, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~/work")
    monkeypatch.setenv("CODEX_HOME", "~/cx")

    cli.run("install", "claude-code", "--hook")
    assert "trust" in cli.run("install", "codex", "--hook").stdout

    assert files_in(home) >= {"work/.claude.json", "work/settings.json", "cx/config.toml", "cx/hooks.json"}
    assert server_in(home / "cx/config.toml")["env"]["CODEX_HOME"] == str(home / "cx")


@pytest.mark.parametrize(
    ("platform", "folder"),
    [("darwin", "Library/Application Support"), ("win32", "AppData/Roaming"), ("linux", ".config")],
)
def test_claude_desktops_file_on_each_platform(home, platform, folder):
    found = claude_desktop.registration(Root(home=home, platform=platform)).servers_file

    assert found == home / folder / "Claude/claude_desktop_config.json"


def test_an_edited_skill_is_backed_up_before_it_is_replaced(cli, home):
    path = write_file(home / FILES["cursor"][1], "my version")

    _, skill = cli.json("install", "cursor")["changes"]

    assert Path(skill["backup"]).read_text() == "my version"
    header = yaml.safe_load(path.read_text().split("---")[1])
    assert header["name"] == path.parent.name
    assert 0 < len(header["description"]) <= 1024
