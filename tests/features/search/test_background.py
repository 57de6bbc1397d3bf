import os
import time
from types import SimpleNamespace

import psutil
import pytest

from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.workspace import Workspace
from backtrail.features.search.engine import search
from backtrail.features.search.indexer import only_one, start_background_index
from tests.support.history import DAY


@pytest.fixture(autouse=True)
def battery(monkeypatch):
    state = SimpleNamespace(power_plugged=True)
    monkeypatch.setattr(psutil, "sensors_battery", lambda: state)
    return state


def started_process():
    (process,) = (each for each in psutil.Process().children() if "--background" in each.cmdline())
    return process


def test_it_reads_what_the_recap_left_out_at_low_priority_and_exits(embedding_model, history, workspace):
    new = history.claude("Collapse the menu on phones")
    old = history.claude("Customers are charged twice at checkout", ago=60 * DAY).backdate()
    report = workspace.refresh(RefreshOptions(since=new.clock - DAY))
    assert report.deferred == 1

    announcement = start_background_index(workspace, deferred=report.deferred)
    assert "background_index = false" in announcement
    assert "Hugging Face" not in announcement
    process, seen = started_process(), set()
    while process.status() != psutil.STATUS_ZOMBIE:
        cores = len(os.sched_getaffinity(process.pid)) if hasattr(os, "sched_getaffinity") else 1
        seen.add((process.nice(), cores))
        time.sleep(0.01)
    assert process.wait() == 0
    assert (19, 1) in seen

    workspace.freshness = None
    found = search(workspace, "shoppers billed double")
    assert (found.mode, [hit.id for hit in found.hits]) == ("hybrid", [old.id])
    assert start_background_index(workspace) is None


def test_without_a_model_it_indexes_words_once(history, workspace):
    session = history.claude("Cache the rates")
    workspace.refresh()
    assert start_background_index(workspace)
    assert started_process().wait() == 0
    workspace.freshness = None
    assert [hit.id for hit in search(workspace, "rates").hits] == [session.id]
    assert start_background_index(workspace) is None


def test_a_download_is_announced_and_no_llm_rules_it_out(history, monkeypatch, home):
    monkeypatch.delenv("BACKTRAIL_OFFLINE")
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:0")
    history.claude("Cache the rates")
    with Workspace() as workspace:
        workspace.refresh()
        assert "Hugging Face" not in start_background_index(workspace, embed=False)
        assert started_process().wait() == 0
        assert not (home / ".cache").exists()
        assert "from Hugging Face" in start_background_index(workspace)
        process = started_process()
        process.kill()
        process.wait()


def test_it_does_not_start_on_battery_twice_or_when_turned_off(history, workspace, battery, configure, cli):
    history.claude("Cache the rates")
    workspace.refresh()
    with only_one(workspace):
        assert start_background_index(workspace) is None
        assert "already running" in cli.run("index", "--background", code=1).stderr
    battery.power_plugged = False
    assert start_background_index(workspace) is None
    battery.power_plugged = True
    configure("background_index = false")
    with Workspace() as switched_off:
        assert start_background_index(switched_off) is None
