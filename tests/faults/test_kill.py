import multiprocessing
import os
import random
import signal
import time

from backtrail.cli.commands.index import command as index
from tests.support.faults import busy_history, content

KILLS = 50


def run_index(state, kill_after=300):
    """The real command, forked from a warm process so that no kill is spent on Python's start-up."""
    os.environ["BACKTRAIL_HOME"] = str(state)
    process = multiprocessing.get_context("fork").Process(target=index.main, args=(["--no-embed"],))
    process.start()
    process.join(kill_after)
    process.kill()
    process.join()
    return process.exitcode


def test_an_index_killed_at_fifty_random_points_ends_like_a_clean_one(history, tmp_path, monkeypatch):
    # Small parts, so that kills also fall between the commits of one session.
    monkeypatch.setattr("backtrail.sources.readers.jsonl.PART_BYTES", 16_000)
    monkeypatch.setattr("backtrail.features.search.indexing._GATHERING_SECONDS", 0.002)
    busy_history(history)
    assert run_index(tmp_path / "clean") == 0
    clean = content()
    assert len(clean["finished"][1]) == 12
    started = time.monotonic()
    run_index(tmp_path / "timed")
    span, chance, kills, attempts = time.monotonic() - started, random.Random(9), 0, 0

    while kills < KILLS:
        attempts += 1
        state = tmp_path / f"attempt-{attempts}"
        if run_index(state, chance.uniform(0, span)) != -signal.SIGKILL:
            span *= 0.9
        elif (state / "store.db").exists():
            kills += 1
            assert run_index(state) == 0
            assert content() == clean, state
        else:
            span *= 1.02
