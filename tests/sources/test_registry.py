"""An agent's code loads only when it has something to read."""

import json
from pathlib import Path

import pytest

from backtrail.core.workspace import Workspace
from backtrail.sources.registry import BUILT_IN, IMPORTED
from tests.support.plugins import install_plugin, method


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name not in IMPORTED])
def test_an_agent_is_present_once_any_folder_that_it_reads_exists(name, tmp_path):
    def registry(home, **variables):
        return Workspace({"HOME": str(home), "BACKTRAIL_HOME": str(tmp_path / "own"), **variables}).sources

    for case, variable in enumerate([None, *BUILT_IN[name].variables]):
        home = tmp_path / f"home{case}"
        variables = {variable: str(home / "moved")} if variable else {}
        source = registry(home, **variables).on_this_machine(name)
        assert variable or registry(home).present() == []
        source.folders()[0].mkdir(parents=True)

        assert source.label == BUILT_IN[name].label
        assert name in [each.name for each in registry(home, **variables).present()]


def test_a_plugin_can_be_given_the_mcp_server(cli, home, tmp_path, monkeypatch):
    body = (
        "from backtrail.sources import Registration; "
        "return Registration(label=self.label, servers_file=self.root.home / '.notebook/mcp.json')"
    )
    install_plugin(monkeypatch, tmp_path / "site", extra=method("registration(self)", body))
    cli.run("install", "notebook")

    assert (
        json.loads(Path(home, ".notebook/mcp.json").read_text())["mcpServers"]["backtrail"]["args"][-1]
        == "mcp"
    )
