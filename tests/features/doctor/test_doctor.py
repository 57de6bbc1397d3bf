import json
import os
import shutil

import apsw
import pytest

from backtrail.features.doctor import diagnose as diagnose_in_process
from tests.support.doctor import diagnose, said
from tests.support.editors import CliSession, CursorApp, agent_bubble, user_bubble, vscode_chat, window, write
from tests.support.sandbox import copy_writable, raw_bytes, shared, snapshot


def rename_in(transcript, old, new):
    transcript.path.write_text(transcript.path.read_text().replace(f'"{old}"', f'"{new}"'))


def test_a_new_machine_with_no_history_has_no_failure(cli):
    done = cli.run("doctor")

    assert "Searched ~/.claude/projects: not found." in done.stdout
    assert done.stdout.endswith(", 0 failures.\n")


@pytest.mark.parametrize(
    "source", ["claude-code", "codex", "gemini", "opencode", "copilot-cli", "pi", "qwen"]
)
def test_homes_written_by_the_real_clients_pass_and_stay_untouched(source, tmp_path, monkeypatch, cli):
    for number, sample in enumerate(sorted(shared(f"samples/{source}").glob("**/expected.json"))):
        copy_writable(sample.parent / "home", home := tmp_path / f"home-{number}")
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("BACKTRAIL_HOME", str(tmp_path / f"state-{number}"))
        before = snapshot(home)

        checks = diagnose(cli, "--source", source)

        assert said(checks, f"{source}: sessions", "ok")
        assert [c for c in checks if c["status"] != "ok" and not c["name"].endswith("retention")] == []
        assert snapshot(home) == before
    assert checks


def test_editors_with_and_without_chats_raise_no_alarm(history, home, cli):
    storage = window(home / ".config/Code/User", history.project())
    write(storage / "some.extension" / "session-cache.jsonl", "{}\n" * 100)
    assert cli.json("list")["warnings"] == []
    for _ in range(4):
        vscode_chat(storage)
    CursorApp(home).chat(user_bubble("fix the build"), agent_bubble("Fixed."), cwd=history.project())
    CliSession(home / ".cursor", history.project()).save()

    checks = diagnose(cli, "--source", "vscode", "--source", "cursor", "--source", "cursor-cli")

    assert [check for check in checks if check["status"] != "ok"] == []
    assert said(checks, "cursor: sessions", "ok").startswith("1 found, 1 of them stored")


def test_sessions_found_are_accounted_for(history, configure, cli):
    forgotten, deleted = history.claude("one", "One."), history.claude("two", "Two.")
    history.claude("three", "Three.")
    history.claude("four", "Four.", cwd=history.project("private"))
    configure('exclude = ["~/code/private"]')
    cli.run("forget", forgotten.id, "--yes")
    deleted.path.unlink()

    assert said(diagnose(cli), "claude-code: sessions", "ok").startswith(
        "3 found, 1 of them stored; 1 forgotten or pruned; 1 excluded or passed over; 1 stored without"
    )


@pytest.mark.parametrize(
    ("agent", "source", "field", "landmark"),
    [
        ("claude", "claude-code", "message", "`message.content`"),
        ("claude", "claude-code", "cwd", "`cwd`"),
        ("codex", "codex", "item", "`payload.item.type`"),
        ("codex", "codex", "cwd", "`payload.cwd`"),
    ],
)
def test_a_field_that_moved_is_named(agent, source, field, landmark, history, cli):
    getattr(history, agent)("an older session", "Done.", ago=9000).backdate()
    rename_in(getattr(history, agent)("fix the build", "Fixed."), field, "renamed")

    assert landmark in said(diagnose(cli, code=1), f"{source}: format", "fail")
    diagnose(cli, "--source", "gemini")


@pytest.mark.parametrize(
    ("schema", "named"),
    [("conversations (id)", "no table `threads`"), ("threads (id, title, archived)", "no `cwd`")],
)
def test_a_codex_table_or_column_that_moved_is_named(schema, named, history, cli):
    history.codex("fix the build", "Fixed.")
    apsw.Connection(str(history.home / ".codex/state_9.sqlite")).execute(f"CREATE TABLE {schema}")

    assert named in said(diagnose(cli, "--source", "codex", code=1), "codex: threads", "fail")


def test_a_status_file_without_a_session_id_is_named(history, cli):
    history.run_claude(history.claude("fix the build", "Fixed."), "busy")
    [status] = (history.home / ".claude/sessions").iterdir()
    status.write_text(status.read_text().replace("sessionId", "conversation"))

    assert "`sessionId`" in said(diagnose(cli, code=1), "claude-code: live status", "fail")


@pytest.mark.parametrize(
    ("settings", "status", "words"),
    [
        (None, "warn", "after 30 days"),
        ('\ufeff{"cleanupPeriodDays": 365}\r\n', "ok", "after 365 days"),
        ('{"cleanupPeriodDays": 1}', "warn", "after 1 day"),
        ('{"cleanupPeriodDays": 0}', "warn", "may not be kept"),
        ('{"cleanupPeriodDays": "long"}', "warn", "'long'"),
        ("{", "warn", "not readable JSON"),
    ],
)
def test_retention_is_reported_and_never_changed(settings, status, words, history, cli):
    history.claude("fix the build", "Fixed.")
    if settings:
        (history.home / ".claude/settings.json").write_text(settings)
    before = snapshot(history.home)

    assert words in said(diagnose(cli, "--source", "claude-code"), "claude-code: retention", status)
    assert snapshot(history.home) == before


def test_skipped_and_unknown_records_are_counted_on_every_run(history, cli):
    session = history.claude("fix the build", "Fixed.").write({"type": "hologram"}).append("{broken\n")
    cli.run("index")

    detail = said(diagnose(cli), "claude-code: records", "warn")

    assert "1 of unknown type 'hologram', 1 broken" in detail
    assert str(session.path) in detail


def test_an_unreadable_transcript_fails_with_its_path(history, cli):
    history.codex("fix the build", "Fixed.")
    damaged = history.codex().path
    damaged = damaged.rename(damaged.with_suffix(".jsonl.zst"))

    checks = diagnose(cli, code=1)

    assert "2 found, 1 of them stored. 1 cannot be read" in said(checks, "codex: sessions", "fail")
    assert str(damaged) in said(checks, "codex: reading", "fail")


def test_every_run_says_when_a_new_layout_yields_no_sessions(history, cli):
    session = history.claude("fix the build", "Fixed.")
    moved = session.path.rename(session.path.with_suffix(".msgpack"))

    for _ in range(2):
        assert str(moved) in cli.run("list").stderr
    assert "holds data" in said(diagnose(cli, code=1), "claude-code: listing", "fail")


def test_what_expired_transcripts_leave_behind_is_no_alarm(history, cli):
    session = history.claude("fix the build", "Fixed.")
    (session.path.parent / "memory").mkdir()
    for name in ("sessions-index.json", "memory/chat.json", "notes.md"):
        (session.path.parent / name).write_text(json.dumps({"entries": ["word"] * 50}))
    session.path.unlink()
    history.codex()

    assert cli.json("list")["warnings"] == []


@pytest.mark.parametrize(("field", "older", "newer"), [("message", 0, 1), ("message", 2, 3), ("text", 1, 3)])
def test_every_run_says_when_transcripts_yield_no_messages(field, older, newer, history, cli):
    for _ in range(older):
        history.claude("an older session", "Done.", ago=9000).backdate()
    for _ in range(newer):
        rename_in(history.claude([{"type": "text", "text": "fix the build"}], "Fixed."), field, "renamed")

    for _ in range(2):
        assert "claude-code: no message could be read" in cli.run("list").stderr
    assert said(diagnose(cli, code=1), "claude-code: sessions", "fail")


@pytest.mark.parametrize("mistake", ["days = ", 'sources = ["claude"]', "exclued = []"])
def test_bad_settings_fail_and_nothing_is_read_without_their_exclusions(
    mistake, history, configure, state, cli
):
    history.claude("the xylophone merger", "Noted.")
    configure(f'exclude = ["~/code"]\n{mistake}')

    checks = diagnose(cli, "--repair", code=1)

    assert "config.toml" in said(checks, "settings", "fail")
    assert "1 transcript" in said(checks, "claude-code", "ok")
    assert b"xylophone" not in raw_bytes(state)


def test_a_damaged_store_is_one_failure_and_the_sources_are_still_checked(history, state, cli):
    history.claude("fix the build", "Fixed.")
    cli.run("index")
    (state / "store.db").write_bytes(b"not a database" * 500)

    checks = diagnose(cli, code=1)

    assert [check["name"] for check in checks if check["status"] == "fail"] == ["store"]
    assert "--repair" in said(checks, "store", "fail")
    assert said(checks, "claude-code: format", "ok")


def test_a_check_that_raises_costs_only_itself(monkeypatch):
    monkeypatch.setattr("backtrail.core.notes.health.checks", lambda _: 1 / 0)

    checks = {check.name: check for check in diagnose_in_process()}

    assert "ZeroDivisionError" in checks["notes"].detail
    assert [name for name, check in checks.items() if check.status == "fail"] == ["notes"]
    assert "schedule" in checks


def test_an_unknown_source_is_bad_usage_and_a_disabled_one_is_said_to_be(configure, cli):
    assert "claude-code" in cli.json("doctor", "--source", "claude-cod", code=2)["error"]
    configure('sources = ["codex"]')
    assert "turned off" in said(diagnose(cli, "--source", "pi"), "pi", "warn")


def test_a_link_on_path_to_a_removed_installation_is_flagged(tmp_path, env, monkeypatch, cli):
    (tmp_path / "bin").mkdir()
    os.symlink(tmp_path / "removed", tmp_path / "bin" / "backtrail")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{env['PATH']}")

    assert "was removed" in said(diagnose(cli), "installation: PATH", "warn")
    shutil.rmtree(tmp_path / "bin")
    assert "installation: PATH" not in [check["name"] for check in diagnose(cli)]
