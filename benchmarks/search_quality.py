"""How often `search`, `ask` and `fixes` find the right thing, on four labelled sets and on planted words.

    python benchmarks/search_quality.py WORK [--sets coding locomo bugs qmsum planted] [--keyword-only]

WORK keeps the histories and their stores, so each set is embedded once. The model is downloaded into the
usual Hugging Face cache if it is not there.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from math import inf
from pathlib import Path
from statistics import mean

from harness import SHARED, environment, usual_history

from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.sessions.filters import Filters
from backtrail.core.workspace import Workspace
from backtrail.features.search.ask.answer import find_passages
from backtrail.features.search.embedding.files import hub_cache
from backtrail.features.search.engine import search
from backtrail.features.search.fixes.finder import find_fixes
from backtrail.features.search.fixes.shapes import Fix
from backtrail.features.search.indexing import catch_up
from backtrail.features.search.vectors import fetch_model, fill_vectors

FILES = {
    "locomo": ["locomo/conversations.json"],
    "bugs": ["gitbugs/hadoop_bugs.csv", "gitbugs/SeaMonkey_bugs.csv"],
    "qmsum": ["qmsum/meetings.jsonl"],
}
SETS = ["coding", *FILES, "planted"]


def open_indexed(home: Path, state: Path, *, embed: bool) -> Workspace:
    """A workspace over `home` with everything indexed."""
    env = environment(home, state) | {"HF_HUB_CACHE": str(hub_cache(os.environ))}
    workspace = Workspace(
        env | {"BACKTRAIL_OFFLINE": os.environ.get("BACKTRAIL_OFFLINE", "")}, freshness=None
    )
    workspace.refresh(RefreshOptions(wait=None))
    catch_up(workspace, wait=None)
    if embed:
        fetch_model(workspace, print)
        if not fill_vectors(workspace, wait=None).is_complete:
            sys.exit(f"Not every chunk was embedded: {' '.join(workspace.warnings)}")
    return workspace


def rank_of(
    workspace: Workspace, query: str, relevant: list[str], mode: str, project: str | None = None
) -> float:
    results = search(workspace, query, Filters(project=project), limit=10, mode=mode)
    if mode == "hybrid" and any("keywords alone" in notice for notice in results.notices):
        sys.exit(" ".join(results.notices))
    return first_rank(hit.id in relevant for hit in results.hits)


def first_rank(are_right: Iterable[bool]) -> float:
    return next((rank for rank, is_right in enumerate(are_right, 1) if is_right), inf)


def print_rows(ranks: dict[str, list[float]], mode: str) -> None:
    for label, found in sorted(ranks.items()):
        reciprocal = mean(1 / rank if rank <= 10 else 0 for rank in found)
        shares = [
            *(mean(rank <= top for rank in found) for top in (1, 3)),
            mean(rank < inf for rank in found),
        ]
        figures = " | ".join(f"{figure:.3f}" for figure in (reciprocal, *shares))
        print(f"| {label} | {len(found)} | {mode} | {figures} |")


def has_proof(text: str, proofs: list[str]) -> bool:
    """Case and spacing aside."""
    plain = " ".join(text.lower().split())
    return any(" ".join(proof.lower().split()) in plain for proof in proofs)


def told_by(fix: Fix) -> str:
    steps = (f"{step.text}\n{step.patch or ''}" for step in fix.steps)
    return "\n".join([fix.error, fix.explanation or "", *steps])


def score_coding(work: Path, modes: list[str]) -> None:
    """The labels name the right sessions, or a piece of text that the right passage or fix holds."""
    data, folder = SHARED / "data" / "coding-history", work / "coding"
    if not (folder / "home").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "--zstd", "-xf", data / "home.tar.zst", "-C", folder], check=True)
    cases = json.loads((data / "labels.json").read_text("utf-8"))
    with open_indexed(folder / "home", folder / "state", embed="hybrid" in modes) as workspace:
        for mode in modes:
            ranks = defaultdict(list)
            for case in cases:
                query, proofs = case["query"], case["proof"]
                if case["kind"] == "find":
                    rank = rank_of(workspace, query, case["sessions"], mode)
                    ranks["coding: find"].append(rank)
                    ranks[f"coding: find, {case['style']}"].append(rank)
                elif case["kind"] == "decision":
                    passages = find_passages(workspace, query, mode=mode).retrieved
                    ranks["coding: ask"].append(first_rank(has_proof(p.text, proofs) for p in passages))
                elif case["kind"] == "fix" and mode == "keyword":
                    fixes = find_fixes(workspace, query).fixes
                    ranks["coding: fixes"].append(first_rank(has_proof(told_by(f), proofs) for f in fixes))
            print_rows(ranks, mode)


def score_set(name: str, work: Path, modes: list[str]) -> None:
    folder = work / name
    if not (folder / "queries.json").exists():
        files = [SHARED / "data" / file for file in FILES[name]]
        convert = [sys.executable, SHARED / "tools" / "labelled_history.py", name, *files, "--out", folder]
        subprocess.run(convert, check=True, stdout=subprocess.DEVNULL)
    queries = json.loads((folder / "queries.json").read_text("utf-8"))
    with open_indexed(folder / "home", folder / "state", embed="hybrid" in modes) as workspace:
        for mode in modes:
            ranks = defaultdict(list)
            for query in queries:
                # QMSum's questions take their meeting as known.
                project = query["project"] if name == "qmsum" else None
                label = f"bug {query['kind']}s" if name == "bugs" else name
                ranks[label].append(rank_of(workspace, query["query"], query["relevant"], mode, project))
            print_rows(ranks, mode)


def score_planted(home: Path, state: Path, modes: list[str]) -> None:
    needles = json.loads((usual_history(home) / "needles.json").read_text("utf-8"))
    with open_indexed(home, state, embed="hybrid" in modes) as workspace:
        for mode in modes:
            missed = [
                n["word"] for n in needles if rank_of(workspace, n["word"], [n["session_id"]], mode) != 1
            ]
            print(f"Planted words at rank 1, {mode}: {len(needles) - len(missed)} of {len(needles)}", *missed)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--keyword-only", action="store_true", help="embed nothing")
    parser.add_argument("--usual", type=Path, help="a home folder that holds the usual history already")
    arguments = parser.parse_args()
    work, modes = arguments.work.resolve(), ["keyword"] if arguments.keyword_only else ["keyword", "hybrid"]
    print(
        "| Set | Queries | Mode | MRR@10 | First | In the first 3 | Returned |\n|---|---|---|---|---|---|---|"
    )
    for name in arguments.sets:
        if name == "planted":
            score_planted(arguments.usual or work / "usual-1", work / "usual-1.state", modes)
        elif name == "coding":
            score_coding(work, modes)
        else:
            score_set(name, work, modes)


if __name__ == "__main__":
    main()
