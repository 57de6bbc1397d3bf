"""Runs both strategies over 50 MB of meetings, and fails if any request is over the context limit.

    python benchmarks/analysis_scale.py [--megabytes 50] [--context-limit 16000]

The model is scripted, so this measures backtrail's own work: sizes, time, and whether the one decision
planted in each meeting comes back with its quote verified.
"""

import argparse
import datetime
import json
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import BACKTRAIL, environment, machine

sys.path.append(str(Path(__file__).resolve().parents[1]))

from backtrail.base.text.tokens import estimate_tokens
from backtrail.features.analysis import recursive_prompts
from tests.support.analyst import NOTHING, Sweeper, decision, python
from tests.support.model_server import Call, ModelServer

MEETINGS = 100
ROLES = ("Chair", "Engineer", "Designer", "Treasurer")
WORDS = "so the test build order page stock is was slow fine late maybe next week we should check that again"
PLANTED = re.compile(r"We have settled on supplier S\d+\.")
SEARCH = r"""
import re
parts = []
for document in documents:
    for found in re.finditer("settled on", document["content"]):
        parts.append((document["id"], document["content"][max(0, found.start() - 8000) : found.end() + 8000]))
quotes = llm_query_many([(text, "Quote the decision.") for _, text in parts])
"""
SUBMIT = f"""
decisions = []
for (name, _), quote in zip(parts, quotes):
    decisions.append({{"description": quote, "source": {{"document_id": name, "excerpt": quote}}}})
submit(dict({NOTHING!r}, decisions=decisions))
"""


def write_meetings(folder: Path, megabytes: float) -> None:
    chance, words = random.Random(1), WORDS.split()
    folder.mkdir()
    for number in range(MEETINGS):
        lines, size = [], 0
        while size < megabytes * 1e6 / MEETINGS:
            lines.append(
                f"{chance.choice(ROLES)}: {' '.join(chance.choices(words, k=chance.randint(5, 60)))}.\n"
            )
            size += len(lines[-1])
        lines.insert(chance.randrange(len(lines)), f"Chair: We have settled on supplier S{number}.\n")
        day = datetime.date(2025, 1, 1) + datetime.timedelta(days=number)
        (folder / f"{day}.txt").write_text("".join(lines))


def code_writer() -> Callable[[Call], str]:
    """It prints far too much for a while, so that the conversation has to be summarised."""
    steps = [SEARCH, *(f"print(documents[{number}]['content'])" for number in range(25)), SUBMIT]

    def reply(call: Call) -> str:
        system = call.messages[0]["content"]
        if system == recursive_prompts.SUB_CALL:
            return PLANTED.findall(call.text)[0]
        if system == recursive_prompts.SUMMARISE:
            return f"`parts` and `quotes` are set, and {len(steps)} steps are left."
        return python(steps.pop(0))

    return reply


def sweeper() -> Callable[[Call], Any]:
    return lambda call: Sweeper(*map(decision, PLANTED.findall(call.text)))(call)


def measure(scratch: Path, strategy: str, reply: Callable[[Call], Any], limit: int) -> bool:
    with ModelServer() as server:
        # Far above the limit, so that only backtrail keeps the requests small.
        server.window, server.default = 10_000_000, reply
        state = scratch / strategy
        state.mkdir()
        (state / "config.toml").write_text("chat_context = 10_000_000\n")
        flags = [
            "--strategy",
            strategy,
            "--context-limit",
            str(limit),
            "--max-calls",
            "1000000",
            "--json",
            "-q",
        ]
        started, cpu = time.perf_counter(), cpu_seconds()
        done = subprocess.run(
            [BACKTRAIL, "analyse", str(scratch / "meetings"), *flags],
            env=environment(scratch, state) | server.env,
            stdout=subprocess.PIPE,
            check=True,
        )
        seconds, cpu = time.perf_counter() - started, cpu_seconds() - cpu
    result = json.loads(done.stdout)
    largest = max(estimate_tokens(call.text) + call.body["options"]["num_predict"] for call in server.calls)
    summaries = sum(recursive_prompts.SUMMARISE in call.text for call in server.calls)
    found = len({item["source"]["excerpt"] for item in result["decisions"] if "source" in item})
    cells = [strategy, f"{len(server.calls):,}", summaries, f"{largest:,}", f"{found} of {MEETINGS}"]
    print(f"| {' | '.join(map(str, cells))} | {seconds:.1f} | {cpu:.1f} |", flush=True)
    return largest <= limit and found == MEETINGS and not result["partial"]


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--context-limit", type=int, default=16_000)
    options = parser.parse_args()
    print(f"{options.megabytes:g} MB in {MEETINGS} meetings, limit {options.context_limit:,} tokens")
    print(f"{machine()}\n")
    print("| Strategy | Requests | Summaries | Largest, with its reply | Decisions | Seconds | CPU seconds |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        write_meetings(Path(name, "meetings"), options.megabytes)
        strategies = {"recursive": code_writer(), "sweep": sweeper()}
        passed = [measure(Path(name), *strategy, options.context_limit) for strategy in strategies.items()]
    if not all(passed):
        sys.exit("A request was over the limit, or a decision was lost.")


if __name__ == "__main__":
    main()
