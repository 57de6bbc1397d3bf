"""Feed damaged input to the parsers and to everything downstream of them. It is not part of the test run.

    .venv/bin/python -m tests.fuzz [SECONDS PER TARGET] [SEED]

Each distinct failure is printed once, and its input is kept. Turn it into a test.
"""

import json
import random
import shutil
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

import msgspec

from backtrail.core.sessions.describe import describe_fully
from backtrail.core.sessions.filters import EVERYTHING
from backtrail.core.sessions.lookup import visible_sessions
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.features.analysis.documents.files import read_files
from backtrail.features.recap.build import build_recap
from backtrail.features.recap.page import write_page
from backtrail.features.resume.handoff import write_handoff
from backtrail.features.search.engine import search
from tests.support.history import History
from tests.support.sandbox import REPOSITORY, clean_environment

SAMPLES = REPOSITORY.parent / "shared" / "samples"
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    2**70,
    1e308,
    "",
    " ",
    "\0",
    "\ud83d",
    "..",
    "/",
    "~x",
    "-",
    [],
    [[]],
    {},
    [None],
    [{}],
]
ODD_VALUES += [
    "x" * 5000,
    "0001-01-01T00:00:00+23:00",
    "9999-12-31T23:59:59Z",
    {"type": {}},
    "C:\\",
    "%zz://[",
]
ODD_TEXT = [
    *"\"'`*:()-^{}[]<>\\%\n\r\0\ufeff\u202e抹é😀",
    "NOT ",
    " OR ",
    "NEAR(",
    "-->",
    "99:99:99,999",
    "since:",
    "file:",
]
ODD_TEXT += [
    "project:",
    "31/02/0000",
    "last Tuesday",
    "in March 99999",
    "9" * 5000,
    "<v ",
    "&#xD800;",
    "## Phase 1\n- ",
]
QUERIES = [
    'rates "cache key" -redis project:shop',
    "since:3d source:codex file:a.py why?",
    "refreshToken 抹茶 in March",
]


def damage_bytes(rng, content):
    for _ in range(rng.randint(1, 5)):
        start = rng.randint(0, len(content))
        end = start + rng.choice([0, 1, 1, 8, 200])
        insert = rng.choice([b"", rng.randbytes(2), rng.choice(ODD_TEXT).encode(), content[start:end] * 3])
        content = content[:start] + insert + content[end:]
    return content


def damage_value(rng, value):
    if not value or not isinstance(value, dict | list) or rng.random() < 0.08:
        is_text = isinstance(value, str) and rng.random() < 0.5
        return (
            damage_bytes(rng, value.encode(errors="replace")).decode(errors="replace")
            if is_text
            else rng.choice(ODD_VALUES)
        )
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = damage_value(rng, value[key])
    return value


def damage_lines(rng, content):
    lines = content.split(b"\n")
    for _ in range(rng.randint(1, 30)):
        at = rng.randrange(len(lines))
        with suppress(ValueError):
            lines[at] = json.dumps(damage_value(rng, json.loads(lines[at]))).encode()
    at = rng.randrange(len(lines))
    lines[at] = rng.choice([damage_bytes(rng, lines[at]), rng.choice(lines)])
    return b"\n".join(lines)


def history_target(*patterns):
    """Each pattern is a glob under the samples, and where its files go. None keeps their place."""
    seeds = [(path, place) for pattern, place in patterns for path in sorted(SAMPLES.glob(pattern))]

    def run(rng, workspace):
        seed, place = rng.choice(seeds)
        target = workspace.paths.home / (place or str(seed).split("/home/", 1)[1])
        target.parent.mkdir(parents=True, exist_ok=True)
        for _ in range(2):  # the second time, it is a rewrite
            target.write_bytes(damage_lines(rng, seed.read_bytes()))
            faults = [warning for warning in workspace.refresh().warnings if "Error" in warning]
            assert not faults, faults[0].rpartition(".jsonl")[2][:60]
        write_page(workspace, build_recap(workspace, days=36_500))
        for row in visible_sessions(workspace, EVERYTHING):
            msgspec.json.encode(describe_fully(workspace, row, {}, superseded=True, with_output=True))
            write_handoff(workspace, f"{row.source}:{row.id}")
        search(workspace, "the", mode="keyword")

    return run


def transcripts(rng, workspace):
    seeds = [path for path in sorted((REPOSITORY / "benchmarks/meetings").rglob("*")) if path.is_file()]
    for _ in range(20):
        seed = rng.choice(seeds)
        target = workspace.paths.home / seed.name
        target.write_bytes(damage_bytes(rng, seed.read_bytes()))
        with suppress(BacktrailError):
            read_files(workspace, [target])


def queries(rng, workspace):
    History(workspace.paths.home).claude("Cache the rates 抹茶", "refreshToken").shell("ls a.py", "redis")
    workspace.refresh()
    for _ in range(100):
        query = damage_bytes(rng, rng.choice(QUERIES).encode())
        (workspace.paths.home / "query").write_bytes(query)
        search(workspace, query.decode(errors="surrogateescape"), mode="keyword")


JOURNAL = ".config/Code/User/workspaceStorage/w/chatSessions/s.jsonl"
TARGETS = {
    "claude-code and codex": history_target(
        ("claude-code/home/.claude/projects/*/*.jsonl", None),
        ("codex/**/home/.codex/sessions/*/*/*/*.jsonl", None),
    ),
    "other JSON Lines": history_target(
        *((f"{name}/home/**/*.jsonl", None) for name in ("gemini", "pi", "qwen", "copilot-cli")),
        ("public/cursor/*.jsonl", ".cursor/projects/p/agent-transcripts/s/s.jsonl"),
    ),
    "journals": history_target(("public/vscode-copilot/copilot_session_*.jsonl", JOURNAL)),
    "meeting transcripts": transcripts,
    "queries": queries,
}


def main(seconds=60, seed=0):
    rng, seen = random.Random(seed), set()
    for name, target in TARGETS.items():
        deadline, rounds = time.monotonic() + seconds, 0
        while time.monotonic() < deadline:
            scratch, rounds = Path(tempfile.mkdtemp(prefix="backtrail-fuzz-")), rounds + 1
            try:
                with Workspace(clean_environment(scratch), freshness=None) as workspace:
                    target(rng, workspace)
            except Exception as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                place = (
                    frame.filename,
                    frame.lineno,
                    str(error) if isinstance(error, AssertionError) else "",
                )
                if place not in seen:
                    seen.add(place)
                    print(f"--- {name}, input in {scratch}\n{traceback.format_exc(limit=-3)}", flush=True)
                    continue
            shutil.rmtree(scratch)
        print(f"{name}: {rounds} rounds", flush=True)
    return len(seen)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
