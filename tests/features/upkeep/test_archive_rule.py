"""Nothing that cannot be read again is changed or deleted unless the user asked for exactly that."""

import copy
import json
import os
import random
import shutil
import time
import unicodedata
from contextlib import suppress

import pytest

from backtrail import Backtrail
from backtrail.base.config import RootSetting, Settings
from backtrail.base.paths import is_within
from backtrail.base.scrub import REDACTED
from backtrail.core.ingest.refresh import RefreshOptions
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError, InputError
from backtrail.features.browse.reading import read_session
from backtrail.features.doctor import diagnose
from backtrail.features.upkeep.backup import backup
from backtrail.features.upkeep.forget import forget
from backtrail.features.upkeep.prune import prune
from backtrail.features.upkeep.repair import repair
from backtrail.features.upkeep.routine import auto_prune
from tests.features.chats.test_import import BREAD, chatgpt
from tests.support.history import DAY, History, git

TYPO = "[acme-]+[0-9]*"


def stored(**settings):
    """Refresh, and give every stored turn as (session id, text)."""
    with Workspace(settings=Settings(**settings)) as workspace:
        workspace.refresh()
        return turns_of(workspace)


def turns_of(workspace):
    return sorted(workspace.store.rows("SELECT id, text FROM turns JOIN sessions ON sessions.pk = session"))


@pytest.mark.parametrize("pattern", [TYPO, r"\d+", r"acme.+", r"[a-z]{9}", r"[а-я]+", "the", r"\s"])
def test_a_pattern_that_erases_ordinary_text_is_refused_until_it_is_confirmed(pattern, history):
    session = history.claude("tell acme about the migration, пожалуйста", "Mailed 3 people.")
    before = stored()
    session.path.unlink()

    with Workspace(settings=Settings(redact=(pattern,))) as workspace:
        with pytest.raises(InputError, match=f"becomes .*{REDACTED}.*--confirm-redact"):
            workspace.refresh()
        assert turns_of(workspace) == before
        workspace.confirm_patterns()
        workspace.refresh()
        assert REDACTED in str(turns_of(workspace))
        assert workspace.clean("from 1 session that only the store has") in workspace.warnings[0]


@pytest.mark.parametrize("pattern", ["acme", r"(?i)\bacme\w*", r"ACME-\d+", r"[\w.]+@acme\.com", "Jo Smith"])
def test_a_pattern_that_names_what_it_erases_needs_no_confirmation(pattern, history):
    history.claude("ask Jo Smith (jo@acme.com) about ACME-12 and acmecorp", "Asked.")
    stored()

    assert REDACTED in str(stored(redact=(pattern,)))


def test_the_commands_refuse_a_typo_and_index_confirms_it(history, configure, tmp_path, cli):
    history.claude("make a cache", "Made.")
    configure(f"redact = ['{TYPO}']")

    assert "erases ordinary text" in cli.run("backup", tmp_path / "copy.db", code=2).stderr
    settings = diagnose(only=["codex"])[0]
    assert (settings.status, TYPO in settings.detail) == ("fail", True)
    cli.run("index", "--confirm-redact")
    assert REDACTED in str(stored(redact=(TYPO,)))


def test_text_comes_back_once_when_a_wrong_pattern_is_removed(history):
    history.claude("tell acme about it", "Told acme.").shell("echo acme", "acme")
    before = stored()
    assert "acme" not in str(stored(redact=("acme",)))

    assert stored() == before


@pytest.mark.parametrize("is_seen_first", [True, False])
@pytest.mark.parametrize("lines_left", [0, 2])
def test_a_store_that_holds_more_than_the_file_is_the_only_copy(lines_left, is_seen_first, history):
    session = history.claude("first", "One.").prompt("second").reply("Two.")
    before = stored()
    session.path.write_bytes(b"".join(session.path.read_bytes().splitlines(keepends=True)[:lines_left]))
    os.utime(session.path, (1, 1))
    if is_seen_first:
        with Workspace() as workspace:
            assert [verdict.only_copy for verdict in prune(workspace, dry_run=True).verdicts] == [True]

    stored(exclude=(session.cwd,))

    assert stored() == before


def test_unattended_an_only_copy_goes_by_age_alone(history):
    young = history.claude("young", "Done.", ago=35 * DAY)
    old = history.claude("old", "Done.", ago=100 * DAY)
    stored()
    for session in (young, old):
        session.path.unlink()
    history.project().rename(history.home / "code" / "renamed")

    with Workspace() as workspace:
        assert prune(workspace).dropped == 1
        assert {session for session, _ in turns_of(workspace)} == {young.id}
        assert prune(workspace, confirm=lambda _: True).dropped == 1


@pytest.mark.parametrize(("sessions", "are_only_copies"), [(4, False), (2, True)])
def test_an_unattended_run_that_would_drop_most_of_the_store_stops(
    sessions, are_only_copies, history, monkeypatch
):
    made = [history.claude(f"task {number}", "Done.") for number in range(sessions)]
    before, later = stored(), time.time() + 400 * DAY
    for session in made if are_only_copies else ():
        session.path.unlink()
    monkeypatch.setattr(time, "time", lambda: later)

    with Workspace(settings=Settings(auto_prune=True)) as workspace:
        auto_prune(workspace)
        assert turns_of(workspace) == before
        assert (
            f"would drop {sessions} of {sessions} sessions, so unattended it stops" in workspace.warnings[0]
        )


def test_unattended_imported_chats_stay_and_do_not_hide_a_great_loss(history):
    old = [chatgpt(*BREAD, chat_id=f"chat-{number}") for number in range(4)]
    (export := history.home / "conversations.json").write_text(json.dumps(old))
    with Backtrail() as trail:
        trail.import_chats(export)
    history.claude("an old task", "Done.", ago=100 * DAY)

    with Workspace() as workspace:
        workspace.store.rows("UPDATE sessions SET updated_at = 1")
        assert prune(workspace).dropped == 1
    for number in range(3):
        history.claude(f"task {number}", "Done.", ago=100 * DAY)
    with Workspace() as workspace:
        assert prune(workspace).dropped == 0
        assert prune(workspace, confirm=lambda _: True).dropped == 7


@pytest.mark.parametrize("earlier", [None, {}, {"redact": ("acme|globex",)}])
def test_exclude_holds_beside_redact(earlier, history):
    repository = history.repository("acme")
    git(repository, "worktree", "add", history.home / "acme-fix")
    history.claude("the merger", "Noted.", cwd=repository)
    if earlier != {"redact": ("acme|globex",)}:  # its repository is known only by the unredacted folder
        history.claude("the branch", "Noted.", cwd=history.home / "acme-fix")
    other = history.claude("the build", "Fixed.", cwd=history.project("globex"))
    if earlier is not None:
        stored(**earlier)

    found = stored(exclude=("~/code/acme",), redact=("acme|globex",))

    assert {session for session, _ in found} == {other.id}


@pytest.mark.parametrize(
    ("typed", "recorded"), [("private", "Private"), (unicodedata.normalize("NFD", "Muñoz"), "Muñoz")]
)
def test_exclude_holds_for_another_spelling(typed, recorded, history):
    history.claude("the merger", "Noted.", cwd=history.project(recorded) / "src")

    assert stored(exclude=(f"~/code/{typed}",)) == []


def test_exclude_holds_for_a_second_way_to_the_folder(history, monkeypatch):
    (mount := history.home / "mount").symlink_to(history.project("private"))
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: os.fspath(path))  # as for a bind mount
    history.claude("the merger", "Noted.", cwd=mount / "src")

    assert stored(exclude=("~/code/private",)) == []


def test_two_folders_that_the_disk_keeps_apart_stay_apart(history):
    lower, upper = history.project("shop"), history.project("Shop")

    assert is_within(str(upper / "src"), str(lower)) == lower.samefile(upper)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_session_continued_differently_under_two_roots_keeps_both_sides(agent, history, tmp_path):
    here = getattr(history, agent)("first", "One.")
    path = tmp_path / "second" / here.path.relative_to(history.home)
    path.parent.mkdir(parents=True)
    there = copy.copy(here)
    there.path = shutil.copy(here.path, path)
    here.prompt("the long way " * 200).reply("Long.")
    there.prompt("the short way for acme").shell("make", "built")
    roots = (RootSetting(str(tmp_path / "second")),)

    def superseded(**settings):
        with Workspace(settings=Settings(roots=roots, **settings)) as workspace:
            turns = read_session(workspace, here.id, superseded=True, tools=True).turns
        assert [turn.text for turn in turns if not turn.superseded][-1] == "Long."
        return [turn.output or turn.text for turn in turns if turn.superseded]

    assert superseded(redact=("acme",)) == [f"the short way for {REDACTED}", "built"]
    assert superseded() == ["the short way for acme", "built"]
    there.reply("Short.")
    assert superseded() == ["the short way for acme", "built", "Short."]


def test_what_a_killed_backup_left_goes_with_forget(history, tmp_path, monkeypatch):
    session = history.claude("the zanzibarq merger", "Noted.")
    if not (child := os.fork()):
        monkeypatch.setattr(os, "fsync", lambda _: os.kill(os.getpid(), 9))
        try:
            backup(Workspace(), tmp_path / "copies/history.db")
        finally:
            os._exit(1)
    os.waitpid(child, 0)
    [left] = (tmp_path / "copies").iterdir()

    with Workspace() as workspace:
        assert str(left) in str(forget(workspace, session.id, confirm=lambda _: False).still_held_by)
        assert [holder.kind for holder in forget(workspace, session.id).still_held_by] == ["transcript"]
    assert not left.exists()


class Life:
    """A user's files, settings and commands, changed at random."""

    def __init__(self, seed, history, second_home, monkeypatch):
        self.random, self.monkeypatch, self.second_home = random.Random(seed), monkeypatch, second_home
        self.projects = [history.project(name) for name in ("shop", "acme", "menu")]
        self.sessions = [
            history.claude(f"start {number}", "Started.", cwd=self.projects[number % 3])
            for number in range(5)
        ]
        self.copies = {session.id: [session.path.read_bytes()] for session in self.sessions}
        self.home, self.settings, self.words = history.home, {}, 0

    def talk(self, session):
        self.words += 1
        session.prompt(f"ask {self.words}").reply(f"Answer {self.words}.")
        self.copies[session.id].append(session.path.read_bytes())

    def restore(self, session):
        session.path.write_bytes(self.random.choice([b"", *self.copies[session.id]]))
        if self.random.random() < 0.5:
            os.utime(session.path, (1, 1))

    def delete(self, session):
        session.path.unlink(missing_ok=True)

    def continue_elsewhere(self, session):
        other = self.second_home.claude(cwd=session.cwd, session_id=session.id)
        other.path.write_bytes(self.random.choice(self.copies[session.id]))
        self.words += 1
        other.prompt(f"elsewhere {self.words}")

    def rename(self, _):
        project = self.random.choice(self.projects)
        moved = project.with_suffix(".moved")
        project.rename(moved) if project.exists() else moved.rename(project)

    def configure(self, _):
        choices = {
            "exclude": [(), *((str(project),) for project in self.projects), ("~/code",)],
            "redact": [(), (), (TYPO,), ("acme",), (r"\w+",)],
            "roots": [(), (RootSetting(str(self.second_home.home)),)],
            "sources": [None, None, ("codex",)],
        }
        name = self.random.choice(sorted(choices))
        self.settings[name] = self.random.choice(choices[name])

    def command(self, session):
        """Return the ids that the user agreed to lose."""
        with Workspace(settings=Settings(auto_prune=True, **self.settings)) as workspace:
            match self.random.choice(["list", "list", "full", "prune", "jump", "repair", "forget"]):
                case "list" | "full" as kind:
                    workspace.refresh(RefreshOptions(full=kind == "full"))
                case "prune":
                    prune(workspace)
                case "jump":
                    workspace.refresh()
                    # Of one or two sessions, age alone decides, as the settings ask.
                    if len(prune(workspace, dry_run=True).verdicts) > 2:
                        later = time.time() + 400 * DAY
                        with self.monkeypatch.context() as clock:
                            clock.setattr(time, "time", lambda: later)
                            auto_prune(workspace)
                case "repair":
                    repair(workspace)
                case "forget" if self.random.random() < 0.3:
                    return {each.id for each in forget(workspace, session.id).sessions}
        return set()

    def is_in_a_transcript(self, session_id, text):
        files = [*self.home.rglob(f"{session_id}.jsonl"), *self.second_home.home.rglob(f"{session_id}.jsonl")]
        return any(f'"{text}"' in file.read_text() for file in files)


@pytest.mark.parametrize("seed", range(12))
def test_no_turn_is_gone_without_a_confirmed_command(seed, history, tmp_path, monkeypatch):
    life = Life(seed, history, History(tmp_path / "second"), monkeypatch)
    changes = [life.talk, life.restore, life.delete, life.continue_elsewhere, life.rename, life.configure]
    before = set(stored())
    for step in range(40):
        for change in life.random.choices(changes, weights=[2, 2, 1, 1, 1, 4], k=2):
            change(life.random.choice(life.sessions))
        agreed = set()
        with suppress(BacktrailError):
            agreed = life.command(life.random.choice(life.sessions))
        with Workspace(settings=Settings()) as workspace:
            now = set(turns_of(workspace))

        lost = [turn for turn in before - now if turn[0] not in agreed and not life.is_in_a_transcript(*turn)]
        assert lost == [], f"at step {step}, with {life.settings}"
        before = now
