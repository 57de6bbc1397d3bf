"""macOS and Windows, through stand-ins that behave as psutil's source and Python's manual say."""

import os
import select
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from backtrail.base.processes import identity, table
from backtrail.features.doctor import location
from backtrail.features.memory.session_start import HookInput, read_hook_input
from backtrail.features.search import health, indexer
from backtrail.features.search.embedding import choose


def raising(error):
    def call(*_, **__):
        raise error

    return call


def test_a_process_that_psutil_fails_to_read_is_left_out(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert table.read_process(os.getpid())
    monkeypatch.setattr(
        psutil.Process, "cmdline", raising(SystemError("returned a result with an exception"))
    )

    assert table.read_process(os.getpid()) is None


def test_a_correction_of_the_clock_does_not_lose_a_process(history, monkeypatch):
    pid, create_time = history.process().pid, psutil.Process.create_time
    recorded = time.asctime(time.gmtime(psutil.Process(pid).create_time()))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert identity.is_same_process(pid, recorded)

    monkeypatch.setattr(psutil.Process, "create_time", lambda process: create_time(process) + 30)

    assert identity.is_same_process(pid, recorded)
    assert not identity.is_same_process(pid, time.asctime(time.gmtime(time.time() + 30)))


def test_a_power_source_that_lacks_a_field_counts_as_mains(monkeypatch):
    monkeypatch.setattr(psutil, "sensors_battery", raising(RuntimeError("No battery capacity")))

    assert indexer.on_battery() is False


def test_the_picker_keeps_reading_without_nice(history, workspace, monkeypatch):
    monkeypatch.delattr(os, "nice")

    def stop_when_all_is_read(doing):
        if not doing:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        indexer.follow(workspace, stop_when_all_is_read)


@pytest.mark.parametrize(
    ("sent", "expected"), [(b'{"cursor_version": "2"}', HookInput(wants_json=True)), (b"", HookInput())]
)
def test_the_hooks_input_is_read_where_select_takes_only_sockets(sent, expected, monkeypatch):
    monkeypatch.setattr(select, "select", raising(OSError(10038, "not a socket")))
    reading, writing = os.pipe()
    os.write(writing, sent)

    assert read_hook_input(reading) == expected
    os.close(writing)


def test_without_onnxruntime_nothing_is_downloaded_and_doctor_says_why(workspace, monkeypatch):
    monkeypatch.setattr(choose, "find_spec", lambda _: None)
    monkeypatch.setattr("backtrail.features.search.vectors.download_model", raising(AssertionError()))
    del workspace.env["BACKTRAIL_OFFLINE"]
    said = []

    indexer.embed_all(workspace, said.append, spare_battery=False)

    model = next(health.checks(workspace))
    assert (model.status, "onnxruntime" in model.detail, "3.13" in model.fix) == ("warn", True, True)
    assert ("keywords alone" in said[0], workspace.warnings) == (True, [])


@pytest.mark.parametrize(
    ("folder", "kind", "warning"),
    [
        ("data", "nfs4", "network file system (nfs4)"),
        ("Library/Mobile Documents/backtrail", "apfs", "syncs"),
        ("OneDrive - Shop", "ext4", "syncs"),
        ("dropbox-client", "ext4", None),
    ],
)
def test_doctor_warns_of_a_network_or_synced_folder(folder, kind, warning, home, monkeypatch):
    mounts = [("/", "nfs"), (str(home), kind)]
    partitions = [SimpleNamespace(mountpoint=place, fstype=fstype, opts="rw") for place, fstype in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda **_: partitions)

    found = [warning in check.detail for check in location.checks(home / folder / "store.db")]

    assert found == ([True] if warning else [])
