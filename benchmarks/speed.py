"""Time backtrail on the usual history, beside fast-resume and agentsview, and alone at ten times that.

    .venv/bin/python benchmarks/speed.py WORK_FOLDER [--no-peers] [--no-large] [--vectors STATE_FOLDER]

It writes the histories (450 MB and 4.5 GB) and installs the peers in WORK_FOLDER, and reuses them next
time. The peers run with no network, which takes Linux's `unshare` and `ip`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from harness import (
    BACKTRAIL,
    SERVE,
    Figures,
    Measures,
    environment,
    in_turns,
    machine,
    peak_megabytes,
    report,
    running,
    usual_history,
    wall_time,
)

PEERS = ("fast-resume==2.14.0", "agentsview==0.46.1")
COLD_RUNS, WARM_RUNS = (1, 7) if "--quick" in sys.argv else (3, 15)
AGENTSVIEW_PORT = "48213"
QUERY = "retry timeout"


class Program(NamedTuple):
    """`search` lacks only the query. `state` is the folder that a cold start is without."""

    name: str
    env: dict[str, str]
    state: Path
    index: list[str]
    search: list[str]

    def refresh(self) -> float:
        return wall_time(self.index, self.env)

    def find(self, query: str = QUERY) -> float:
        return wall_time([*self.search, query], self.env)

    def cold(self, command: Sequence[str] = ()) -> float:
        shutil.rmtree(self.state, ignore_errors=True)
        return wall_time(command or self.index, self.env)

    def peak_megabytes(self) -> float:
        shutil.rmtree(self.state, ignore_errors=True)
        return peak_megabytes(self.index, self.env)

    def megabytes_on_disk(self) -> float:
        return sum(path.stat().st_size for path in self.state.rglob("*") if path.is_file()) / 1e6


def backtrail(name: str, home: Path, state: Path, mode: str = "keyword") -> Program:
    env = environment(home, state) | {name: os.environ[name] for name in os.environ.keys() & {"HF_HOME"}}
    search = [BACKTRAIL, "search", "--json", "--mode", mode]
    return Program(name, env, state, [BACKTRAIL, "index", "--no-embed"], search)


def fast_resume(home: Path, peers: Path) -> Program:
    command, state = [str(peers / "bin/fr"), "--json", "--limit"], home / ".cache/fast-resume"
    return Program("fast-resume", environment(home, home), state, [*command, "1"], [*command, "10"])


def agentsview(home: Path, peers: Path) -> Program:
    program = str(next(peers.glob("lib/*/site-packages/agentsview/bin/agentsview")))
    quiet = {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}
    search = [program, "session", "search", "--json", "--limit", "10"]
    search += ["--include-one-shot", "--include-automated", "--include-children", "--fts"]
    env = environment(home, home) | quiet | {"AGENTSVIEW_NO_DAEMON": "1"}
    return Program("agentsview", env, home / ".agentsview", [program, "sync"], search)


def answer(program: Program, query: str) -> dict[str, Any]:
    return json.loads(subprocess.check_output([*program.search, query], env=program.env))


def measure_index(programs: list[Program], cold_runs: int) -> dict[str, Figures]:
    return {
        "peak memory, MB": {each.name: each.peak_megabytes() for each in programs},
        "cold index, s": in_turns(cold_runs, {each.name: each.cold for each in programs}),
        "on disk, MB": {each.name: each.megabytes_on_disk() for each in programs},
        "refresh with nothing changed, s": in_turns(
            WARM_RUNS, {each.name: each.refresh for each in programs}
        ),
    }


def measure_recap(ours: Program, peers: list[Program]) -> dict[str, Figures]:
    """The first page is timed beside fast-resume's cold index."""
    recap = [BACKTRAIL, "--no-open", "--no-llm"]
    first = {ours.name: lambda: ours.cold(recap)} | {each.name: each.cold for each in peers[:1]}
    return {
        "first recap page, s": in_turns(WARM_RUNS, first),
        "repeat recap, s": in_turns(WARM_RUNS, {ours.name: lambda: wall_time(recap, ours.env)}),
    }


def measure_search(ours: Program, hybrid: Program | None, peers: list[Program]) -> dict[str, Figures]:
    measures: Measures = {ours.name: ours.find}
    if hybrid:
        assert answer(hybrid, QUERY)["mode"] == "hybrid", "the store has no vectors, or HF_HOME no model"
        measures[hybrid.name] = hybrid.find
    with ExitStack() as servers:
        for peer in peers:
            if peer.name == "agentsview":  # it searches through its server
                peer = peer._replace(env={k: v for k, v in peer.env.items() if k != "AGENTSVIEW_NO_DAEMON"})
                serve = [
                    peer.index[0],
                    "serve",
                    "--no-browser",
                    "--no-update-check",
                    "--port",
                    AGENTSVIEW_PORT,
                ]
                servers.enter_context(running(serve, peer.env))
            measures[peer.name] = peer.find
        alone = in_turns(WARM_RUNS, measures)
        for each in filter(None, (ours, hybrid)):
            servers.enter_context(running(SERVE, each.env))
            each.find()
        return {"search, s": alone, "search with serve running, s": in_turns(WARM_RUNS, measures)}


def measure_reports(ours: Program) -> dict[str, Figures]:
    """`usage` and `log` over their default spans, which end at the history's last day, and over all of it."""
    listed = json.loads(subprocess.check_output([BACKTRAIL, "list", "--json"], env=ours.env))
    last_day = ["--until", listed["sessions"][0]["updated_at"][:10]]
    commands = {
        "usage": ["usage", *last_day],
        "usage of all history": ["usage", "--since", "2000-01-01"],
        "log": ["log", *last_day],
    }
    measures: Measures = {
        name: partial(wall_time, [BACKTRAIL, *words, "--json"], ours.env) for name, words in commands.items()
    }
    times = in_turns(WARM_RUNS, measures | {"search": ours.find})
    rows = {f"{name}, in keyword searches": {ours.name: times[name] / times["search"]} for name in commands}
    return rows | {"store, MB": {ours.name: (ours.state / "store.db").stat().st_size / 1e6}}


def count_planted(ours: Program, home: Path) -> int:
    needles = json.loads((home / "needles.json").read_text())
    firsts = ([hit["id"] for hit in answer(ours, needle["word"])["hits"][:1]] for needle in needles)
    return sum(first == [needle["session_id"]] for first, needle in zip(firsts, needles, strict=True))


def measure_append(ours: Program, peers: list[Program], home: Path) -> Figures:
    """A prompt with a new word goes into the largest Claude Code session. The peers only refresh."""
    path = max(home.glob(".claude/projects/*/*.jsonl"), key=lambda each: each.stat().st_size)
    before, words = path.stat(), []

    def append() -> None:
        words.append(f"zq{uuid.uuid4().hex[:8]}")
        row = {"type": "user", "uuid": str(uuid.uuid4()), "sessionId": path.stem}
        row |= {"timestamp": datetime.now(UTC).isoformat(), "message": {"role": "user", "content": words[-1]}}
        with path.open("a", encoding="utf-8") as file:
            print(json.dumps(row), file=file)

    def find() -> float:
        took = ours.find(words[-1])
        assert answer(ours, words[-1])["hits"], "the appended turn was not found"
        return took

    try:
        return in_turns(WARM_RUNS, {ours.name: find} | {each.name: each.refresh for each in peers}, append)
    finally:
        os.truncate(path, before.st_size)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def install_peers(folder: Path) -> None:
    if not (folder / "bin/fr").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PEERS], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--no-large", action="store_true")
    parser.add_argument("--quick", action="store_true", help="1 cold round and 7 warm, rather than 3 and 15")
    parser.add_argument(
        "--vectors", type=Path, help="a BACKTRAIL_HOME for WORK_FOLDER/home that `index` has embedded"
    )
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    home = usual_history(work / "home")
    if not arguments.no_peers and not arguments.isolated:
        install_peers(work / "peers")
        isolate = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        sys.exit(subprocess.run([*isolate, sys.executable, *sys.argv, "--isolated"]).returncode)
    ours = backtrail("backtrail", home, work / "state")
    hybrid = arguments.vectors and backtrail("hybrid", home, arguments.vectors, "hybrid")
    peers = [] if arguments.no_peers else [make(home, work / "peers") for make in (fast_resume, agentsview)]
    print(machine())
    rows = measure_recap(ours, peers) | measure_index([ours, *peers], COLD_RUNS)
    rows["planted words at rank 1"] = {ours.name: count_planted(ours, home)}
    rows |= measure_search(ours, hybrid, peers)
    rows |= measure_reports(ours)
    rows["one turn appended, s"] = measure_append(ours, peers, home)
    report(rows)
    if not arguments.no_large:
        sizes = [ours, backtrail("ten times that", usual_history(work / "large", 10), work / "large-state")]
        report(measure_index(sizes, COLD_RUNS))


if __name__ == "__main__":
    main()
