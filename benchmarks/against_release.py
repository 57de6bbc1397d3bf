"""Time this checkout in turns with an earlier backtrail, each with a store of its own.

    .venv/bin/python benchmarks/against_release.py WORK_FOLDER EARLIER_PROGRAM
        [--home FOLDER] [--vectors OUR_STATE ITS_STATE]

EARLIER_PROGRAM is the `backtrail` in that release's environment. The history is the usual one unless --home
names another. --vectors gives each a data folder that has vectors already, and adds a search by meaning,
which needs the model in HF_HOME.
"""

import argparse
import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import (
    BACKTRAIL,
    SERVE,
    Figures,
    environment,
    in_turns,
    machine,
    peak_megabytes,
    report,
    running,
    usual_history,
    wall_time,
)

COLD_RUNS, WARM_RUNS = 3, 15
INDEX = ["index", "--no-embed"]
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "timer", "version": "1"}}


class Version(NamedTuple):
    program: str
    env: dict[str, str]

    def time(self, words: list[str]) -> float:
        return wall_time([self.program, *words], self.env)

    def without_store(self) -> "Version":
        shutil.rmtree(self.env["BACKTRAIL_HOME"], ignore_errors=True)
        return self

    def time_to_tools(self) -> float:
        messages = [
            {"id": 1, "method": "initialize", "params": HELLO},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/list"},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        started = time.perf_counter()
        with subprocess.Popen([self.program, "mcp"], env=self.env, text=True, **pipes) as server:
            for message in messages:
                print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
                if "id" in message:
                    answer = json.loads(server.stdout.readline())
            took = time.perf_counter() - started
            server.kill()
        assert answer["result"]["tools"]
        return took


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("earlier")
    parser.add_argument("--home", type=Path)
    parser.add_argument("--vectors", nargs=2, metavar="STATE")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    home = arguments.home or usual_history(work / "home")
    models = {name: os.environ[name] for name in os.environ.keys() & {"HF_HOME"}}
    now = Version(BACKTRAIL, environment(home, work / "now") | models)
    earlier = Version(arguments.earlier, environment(home, work / "earlier") | models)

    def compare(runs: int, measure: Callable[[Version], float]) -> Figures:
        figures = in_turns(runs, {"now": partial(measure, now), "earlier": partial(measure, earlier)})
        return figures | {"ratio": figures["now"] / figures["earlier"]}

    def compare_commands(commands: list[list[str]], remark: str = "") -> dict[str, Figures]:
        return {
            f"{' '.join(words[:3])}{remark}, s": compare(WARM_RUNS, partial(Version.time, words=words))
            for words in commands
        }

    rows = {
        "peak memory, MB": compare(
            1, lambda it: peak_megabytes([it.without_store().program, *INDEX], it.env)
        ),
        "cold index, s": compare(COLD_RUNS, lambda it: it.without_store().time(INDEX)),
    }
    listed = json.loads(subprocess.check_output([BACKTRAIL, "list", "--json"], env=now.env))["sessions"][0]
    modes = ["keyword", "hybrid"] if arguments.vectors else ["keyword"]
    for version, state in zip((now, earlier), arguments.vectors or (), strict=False):
        version.env["BACKTRAIL_HOME"] = state
    served = [["search", "--mode", mode, "retry timeout"] for mode in modes]
    served += [["status", "--line"], ["status"], ["list"], ["context", "--cwd", listed["cwd"]]]
    others = [["--help"], INDEX, ["--no-open", "--no-llm"], ["show", listed["id"]], ["pins"]]
    rows |= compare_commands(served + others)
    rows["MCP, until the tools are listed, s"] = compare(WARM_RUNS, Version.time_to_tools)
    with running(SERVE, now.env):
        rows |= compare_commands(served, ", with serve")
    print(machine())
    report(rows)


if __name__ == "__main__":
    main()
