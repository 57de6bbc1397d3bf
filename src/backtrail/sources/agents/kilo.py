"""Kilo Code, which is built on OpenCode: `~/.local/share/kilo`, or `$XDG_DATA_HOME/kilo`."""

from backtrail.sources.agents.opencode import OpenCode


class Kilo(OpenCode):
    name = "kilo"
    label = "Kilo Code"
    programs = ("kilo", "kilocode", "kilo.exe", ".kilo")
    agent_shell_id = None
