import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from backtrail.core.workspace import Workspace
from tests.support.history import History
from tests.support.sandbox import Cli, clean_environment

pytest_plugins = [
    f"tests.support.{module}"
    for module in (
        "browser",
        "embedding",
        "mcp_client",
        "model_server",
        "ollama",
        "running",
        "remotes",
        "web",
    )
]

IN_CI = bool(os.environ.get("CI"))

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and IN_CI:
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def env(tmp_path, monkeypatch):
    """Every test runs in a scratch home with a clean environment. Change it with `monkeypatch.setenv`."""
    clean = clean_environment(tmp_path)
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in clean.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(clean["HOME"])
    return os.environ


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def state(tmp_path):
    """BACKTRAIL_HOME."""
    return tmp_path / "state"


@pytest.fixture
def configure(state):
    def write(toml):
        state.mkdir(mode=0o700, exist_ok=True)
        (state / "config.toml").write_text(toml, encoding="utf-8")

    return write


@pytest.fixture
def history(home):
    with History(home) as made:
        yield made


@pytest.fixture
def cli():
    return Cli()


@pytest.fixture
def workspace():
    """Settings are read when it is made: after `configure`, make a `Workspace()` of your own."""
    with Workspace() as opened:
        yield opened
