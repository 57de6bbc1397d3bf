import os

import pytest
from playwright.sync_api import expect

# Waits end when their condition holds; this only bounds them on a loaded machine.
expect.set_options(timeout=30_000)


@pytest.fixture
def stand_in(tmp_path, monkeypatch, env):
    """Puts programs on PATH that only append their arguments to the file that is returned."""
    folder, calls = tmp_path / "bin", tmp_path / "calls"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{env['PATH']}")

    def install(*names):
        for name in names:
            (folder / name).write_text(f'#!/bin/sh\necho "$@" >> "{calls}"\n')
            (folder / name).chmod(0o755)
        return calls

    return install
