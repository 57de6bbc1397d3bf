"""How long a query takes in a running process, on the usual history and on ten times that.

    python benchmarks/search_latency.py WORK [--scales 1 10]

Embedding a history takes many minutes, and the time of a scan does not depend on what the vectors hold. So
a store of its own is given random vectors, and each query is embedded by the real model.
"""

import argparse
import json
import random
import statistics
import time
from pathlib import Path

import numpy as np
from harness import machine, usual_history
from search_quality import open_indexed

from backtrail.base.text.terms import STOP_WORDS, words
from backtrail.core.workspace import Workspace
from backtrail.features.search.engine import search
from backtrail.features.search.semantic import warm_up
from backtrail.features.search.vector_cache import quantize
from backtrail.features.search.vectors import fetch_model, fill_vectors
from backtrail.store import search_reads, search_vectors
from backtrail.store.search_schema import writing

QUERIES_OF_A_KIND = 50


def make_queries(workspace: Workspace, home: Path) -> dict[str, list[str]]:
    """Words are drawn from prompts as often as they occur there, so most are common ones."""
    rng = random.Random(0)
    rows = workspace.store.rows("SELECT text FROM turns WHERE role = 'user' AND length(text) > 150")
    prompts = [words(text) for (text,) in sorted(rows)]
    planted = [needle["word"] for needle in json.loads((home / "needles.json").read_text("utf-8"))]

    def run(length: int) -> str:
        prompt = rng.choice(prompts)
        start = rng.randrange(max(1, len(prompt) - length))
        return " ".join(prompt[start : start + length])

    def topic(count: int) -> str:
        telling = [word for word in rng.choice(prompts) if word.lower() not in STOP_WORDS]
        return " ".join(rng.sample(telling, min(count, len(telling))))

    makers = {
        "rare word": lambda: rng.choice(planted),
        "1-3 words": lambda: topic(rng.randint(1, 3)),
        "question": lambda: f"where did we {run(6)}?",
        "half typed": lambda: topic(2)[:-2],
        "typo": lambda: (word := max(topic(4).split(), key=len))[:3] + word[4:],
        "phrase": lambda: f'"{run(3)}"',
    }
    return {kind: [make() for _ in range(QUERIES_OF_A_KIND)] for kind, make in makers.items()}


def add_random_vectors(workspace: Workspace) -> None:
    store, rng = workspace.store, np.random.default_rng(0)
    fetch_model(workspace, print)
    fill_vectors(workspace, should_stop=lambda: search_vectors.last_serial(store) > 0)
    missing = search_vectors.chunks_without_vectors(store, only_notes=False)
    if not (model := search_vectors.stored_model(store)):
        raise SystemExit(" ".join(workspace.warnings))
    size = len(search_vectors.vectors_after(store, 0, 1)[0][3])
    for start in range(0, len(missing), 5000):
        chunks = search_reads.load_chunks(store, missing[start : start + 5000])
        rows = [(chunk, each.text, *quantize(rng.normal(size=size))) for chunk, each in chunks.items()]
        with writing(store):
            search_vectors.save_vectors(store, model.name, rows)
    warm_up(workspace)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--usual", type=Path, help="a home folder that holds the usual history already")
    parser.add_argument("--cpu", action="store_true", help="measure processor time, for a busy machine")
    arguments = parser.parse_args()
    work, clock = arguments.work.resolve(), time.process_time if arguments.cpu else time.perf_counter
    print(machine())
    print("| History | Mode | Median ms | 95th percentile ms | By kind of query |\n|---|---|---|---|---|")
    for scale in arguments.scales:
        home = usual_history((scale == 1 and arguments.usual) or work / f"usual-{scale}", scale)
        with open_indexed(home, work / f"usual-{scale}.latency-state", embed=False) as workspace:
            add_random_vectors(workspace)
            queries = make_queries(workspace, home)
            for mode in ("keyword", "hybrid"):
                times: dict[str, list[float]] = {kind: [] for kind in queries}
                for kind, texts in queries.items():
                    for text in texts:
                        started = clock()
                        search(workspace, text, mode=mode)
                        times[kind].append((clock() - started) * 1000)
                every = [each for listed in times.values() for each in listed]
                kinds = ", ".join(f"{kind} {slowest(listed):.0f}" for kind, listed in times.items())
                print(
                    f"| {scale}x | {mode} | {statistics.median(every):.0f} | {slowest(every):.0f} | {kinds} |"
                )


def slowest(times: list[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


if __name__ == "__main__":
    main()
