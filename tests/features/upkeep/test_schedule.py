import os
import plistlib
import shlex
import shutil
import stat
import subprocess
import sys

import pytest

from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError, InputError
from backtrail.features.upkeep.schedule import Scheduler
from backtrail.features.upkeep.schedule.jobs import parse_time
from tests.support.doctor import diagnose, said
from tests.support.sandbox import program

STAND_IN = """#!/bin/sh
here=${0%/*}
echo "$*" >> "$here/calls"
[ -e "$here/refuse" ] && { echo "Failed to connect to bus" >&2; exit 1; }
case "$*" in
    *is-active*) echo active ;;
    *Result*) if [ -e "$here/failed" ]; then echo exit-code; else echo success; fi ;;
    print*) [ -e "$here/failed" ] && echo "last exit code = 1" ;;
esac
exit 0
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the command uses systemd only on Linux")


@pytest.fixture
def analyse():
    return program("systemd-analyze")


@pytest.fixture
def manager(tmp_path, monkeypatch):
    """The only folder on PATH, so that no real service is ever loaded."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("systemctl", "launchctl"):
        (folder / name).write_text(STAND_IN)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return folder


def calls(manager):
    return (manager / "calls").read_text().splitlines()


def units(home):
    return {path.name: path for path in (home / ".config/systemd/user").glob("*")}


def agents(home):
    return {
        path.stem.rpartition(".")[2]: plistlib.loads(path.read_bytes())
        for path in home.glob("Library/LaunchAgents/*")
    }


def verify(analyse, home, tmp_path):
    env = {"HOME": str(home), "XDG_RUNTIME_DIR": str(tmp_path)}
    done = subprocess.run(
        [analyse, "--user", "--man=no", "verify", *units(home).values()],
        capture_output=True,
        text=True,
        env=env,
    )
    return done.returncode, [line for line in done.stderr.splitlines() if "backtrail" in line]


@on_linux
def test_jobs_are_installed_shown_and_removed_one_by_one(analyse, manager, home, state, tmp_path, cli):
    assert "Nothing is scheduled" in cli.run("schedule").stdout
    assert not (manager / "calls").exists()

    cli.run("schedule", "--at", "7:05", "--hourly")
    jobs = cli.json("schedule", "--serve", "--port", "7799")["jobs"]

    assert [(job["name"], job["when"], job["program"], job["loaded"]) for job in jobs] == [
        ("daily", "every day at 07:05", sys.executable, True),
        ("hourly", "every hour", sys.executable, True),
        ("serve", "from login", sys.executable, True),
    ]
    assert verify(analyse, home, tmp_path) == (0, [])
    enabled = [call.split()[-1] for call in calls(manager) if " enable " in call]
    assert enabled == ["backtrail-daily.timer", "backtrail-hourly.timer", "backtrail-serve.service"]
    serve = units(home)["backtrail-serve.service"].read_text()
    for line in (
        "serve --no-open --notify --port 7799",
        "Restart=on-failure",
        f"append:{state}/logs/serve.log",
    ):
        assert f"{line}\n" in serve

    assert cli.json("schedule", "--uninstall", "--at")["removed"] == ["daily"]
    assert cli.json("schedule", "--uninstall") == {"jobs": [], "removed": ["hourly", "serve"]}
    assert units(home) == {}
    assert "--user disable --now backtrail-serve.service" in calls(manager)


@pytest.mark.parametrize("name", ["my tools", "100% $HOME", 'it\'s "odd" \\ é'])
def test_odd_paths_reach_systemd_as_they_are(name, analyse, manager, home, tmp_path, monkeypatch):
    (tmp_path / name).mkdir()
    os.symlink(sys.executable, python := tmp_path / name / "python")
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("BACKTRAIL_HOME", str(tmp_path / name / "data"))
    scheduler = Scheduler(Workspace(), "linux")

    scheduler.install(hourly=True)

    assert verify(analyse, home, tmp_path) == (0, [])
    assert scheduler.status()[0].program == str(python)
    env = {"HOME": str(home), "XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": "debug"}
    command = [analyse, "--user", "--man=no", "verify", units(home)["backtrail-hourly.service"]]
    understood = subprocess.run(command, capture_output=True, text=True, env=env).stdout
    assert f"Environment: BACKTRAIL_HOME={tmp_path / name}/data\n" in understood


def test_launchd_gets_a_private_plist_for_each_job(manager, home, state):
    scheduler = Scheduler(Workspace(), "darwin")

    scheduler.install(at="6pm", hourly=True, serve=True)

    found = agents(home)
    assert found["daily"]["StartCalendarInterval"] == {"Hour": 18, "Minute": 0}
    assert found["daily"]["ProgramArguments"][-2:] == ["recap", "--no-open"]
    assert found["hourly"]["StartCalendarInterval"] == {"Minute": 0}
    assert (found["serve"]["RunAtLoad"], found["serve"]["KeepAlive"]) == (True, {"SuccessfulExit": False})
    assert found["serve"]["StandardErrorPath"] == str(state / "logs/serve.log")
    written = [*home.glob("Library/LaunchAgents/*"), *state.glob("logs/*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in written} == {0o600}
    assert len([call for call in calls(manager) if call.startswith(f"bootstrap gui/{os.getuid()} ")]) == 3
    (manager / "failed").touch()
    assert [(job.program, job.failed) for job in scheduler.status()] == [(sys.executable, True)] * 3
    assert scheduler.status()[0].when == "every day at 18:00"
    assert scheduler.uninstall() == ["daily", "hourly", "serve"]
    assert agents(home) == {}


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_the_scheduled_commands_work_with_only_the_jobs_own_environment(
    platform, manager, history, home, state, monkeypatch, cli
):
    session = history.claude("fix the build", "Fixed.")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str((home / ".claude").rename(home / "claude work")))
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-" + "a1B2" * 10)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:hunter2@127.0.0.1:0/v1")
    Scheduler(Workspace(), platform).install(at="08:30", hourly=True)

    def run(name):
        if platform == "darwin":
            commands, env = (
                [agents(home)[name]["ProgramArguments"]],
                agents(home)[name]["EnvironmentVariables"],
            )
        else:
            lines = [
                line.partition("=")
                for line in units(home)[f"backtrail-{name}.service"].read_text().splitlines()
            ]
            commands = [shlex.split(value[1:]) for setting, _, value in lines if setting == "ExecStart"]
            env = dict(
                shlex.split(value)[0].split("=", 1) for setting, _, value in lines if setting == "Environment"
            )
        assert key not in str(env)
        assert "hunter2" not in str(env)
        for command in commands:
            subprocess.run(command, env=env, cwd="/", check=True, capture_output=True)

    run("hourly")
    shutil.rmtree(home / "claude work")
    run("daily")

    assert "fix the build" in (state / "recap.html").read_text()
    assert [each["id"] for each in cli.sessions()] == [session.id]


@pytest.mark.parametrize("folder", ["Documents", "desktop", "Downloads"])
@pytest.mark.parametrize("part", ["interpreter", "link to interpreter", "package"])
def test_macos_refuses_what_launchd_cannot_read(part, folder, manager, home, monkeypatch):
    hidden = home / folder / "backtrail" / "file"
    if part == "package":
        monkeypatch.setattr("backtrail.__file__", str(hidden))
    else:
        os.symlink(hidden, home / "python")
        monkeypatch.setattr(sys, "executable", str(hidden if part == "interpreter" else home / "python"))

    with pytest.raises(BacktrailError, match=r"launchd cannot read.*uv tool install"):
        Scheduler(Workspace(), "darwin").install(hourly=True)

    assert agents(home) == {}
    assert not (manager / "calls").exists()


@on_linux
def test_a_refusal_leaves_things_as_they_were_and_offers_cron(manager, home, cli):
    cli.run("schedule", "--at", "07:00")
    before = {name: path.read_text() for name, path in units(home).items()}
    (manager / "refuse").touch()

    assert "Failed to connect to bus" in cli.json("schedule", "--at", "09:00", code=1)["error"]
    (manager / "systemctl").unlink()
    assert "cron" in cli.json("schedule", "--hourly", code=1)["error"]

    assert {name: path.read_text() for name, path in units(home).items()} == before


@on_linux
def test_doctor_flags_a_failed_run_and_a_program_that_has_gone(manager, tmp_path, monkeypatch, cli):
    os.symlink(sys.executable, python := tmp_path / "python")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(python))
        Scheduler(Workspace()).install(at="07:15")
    assert "07:15" in said(diagnose(cli), "schedule: daily", "ok")
    (manager / "failed").touch()
    assert "daily.log" in said(diagnose(cli), "schedule: daily", "warn")

    python.unlink()

    assert f"{python} is gone. Run `backtrail schedule --at 07:15`" in said(
        diagnose(cli, code=1), "schedule: daily", "fail"
    )
    assert "program gone" in cli.run("schedule").stdout


def test_other_systems_are_told_what_to_schedule(workspace):
    with pytest.raises(BacktrailError, match="backtrail index"):
        Scheduler(workspace, "win32").install(hourly=True)


@pytest.mark.parametrize(
    ("typed", "time"),
    [
        ("08:30", (8, 30)),
        (" 8.30 ", (8, 30)),
        ("0830", (8, 30)),
        ("830", (8, 30)),
        ("18", (18, 0)),
        ("12am", (0, 0)),
        ("12:15 PM", (12, 15)),
    ],
)
def test_times_are_read_as_people_type_them(typed, time):
    assert parse_time(typed) == time


@pytest.mark.parametrize("typed", ["24:00", "8:60", "13pm", "8:3", "noon", "", "8:30\nExecStart=x"])
def test_other_text_is_not_a_time(typed):
    with pytest.raises(InputError, match="08:30"):
        parse_time(typed)
