"""Stores that change at random and sync in any order end up equal."""

import random
import shutil
from itertools import combinations

import pytest

from backtrail.base.scrub import REDACTED
from backtrail.core.workspace import Workspace
from backtrail.features.recap.set_aside import set_aside
from backtrail.features.sync.exchange import Exchange, Exchanged
from backtrail.features.sync.own_side import OwnSide
from backtrail.features.titles.rename import rename
from backtrail.features.upkeep.forget import forget
from backtrail.features.upkeep.pins import pin, unpin
from backtrail.store import sync_state
from backtrail.store.integrity import find_damage
from backtrail.store.sessions import every_session
from backtrail.store.turns import load_turns


def meet(one, other):
    """The exchange that SSH carries, without the connection."""
    with Workspace(one.env) as ours, Workspace(other.env) as theirs:
        ours.refresh(), theirs.refresh()
        sides, done = (OwnSide(ours), OwnSide(theirs)), Exchanged()
        Exchange(*sides, done, lambda *_: None, "both ways").run()
        for side in sides:
            side.finish()
            assert side.refused == []
    return len(done.sent), len(done.received)


def held(computer):
    with Workspace(computer.env) as workspace:
        store = workspace.store
        assert find_damage(store) is None
        done = {target for (target,) in store.rows("SELECT target FROM set_aside WHERE scope = 'session'")}
        return {
            row.id: (
                (row.title, row.note, bool(row.pinned_at), f"{row.source}:{row.id}" in done),
                load_turns(store, row.pk, superseded=True, with_output=True),
            )
            for row in every_session(store)
        }


def words(computer, session):
    return [(turn.text, turn.superseded) for turn in held(computer)[session.id][1]]


@pytest.mark.parametrize("seed", range(6))
def test_three_stores_end_equal_with_nothing_lost_and_nothing_forgotten_back(seed, computers, hub):
    chance, machines = random.Random(seed), computers("one", "two", "three")
    hub.join(*machines)
    transcripts, said, forgotten = [], {}, set()
    for step in range(45):
        computer, action = chance.choice(machines), chance.random()
        with Workspace(computer.env) as workspace:
            workspace.refresh()
            known = [row.id for row in every_session(workspace.store)]
            target = chance.choice(sorted(known, key=list(said).index)) if known else None
            if action < 0.15 or not transcripts:
                transcripts.append(computer.history.claude(f"begin {step}", "Begun."))
                said[transcripts[-1].id] = {f"begin {step}"}
            elif action < 0.35:
                session = (
                    chance.choice(transcripts).prompt(f"step {step} " + "word " * 2000).shell("ls", "out")
                )
                said[session.id].add(f"step {step}")
            elif action < 0.5:
                meet(*chance.sample(machines, 2))
            elif action < 0.65:
                computer.sync()
            elif target and action < 0.7:
                forget(workspace, target)
                forgotten.add(target)
            elif target:
                marks = [(pin, f"note {step}"), (unpin,), (rename, f"name {step}"), (set_aside, "session")]
                change, *arguments = chance.choice(marks)
                change(workspace, target, *arguments)
    for pair in [*combinations(machines, 2)] * 2:
        meet(*pair)
    first, second, third = map(held, machines)

    assert first == second == third
    assert {
        key: {" ".join(turn.text.split()[:2]) for turn in turns if turn.role == "user"}
        for key, (_, turns) in first.items()
    } == {key: prompts for key, prompts in said.items() if key not in forgotten}
    assert [meet(*pair) for pair in combinations(machines, 2)] == [(0, 0)] * 3
    machines[0].sync()
    assert [computer.sync() for computer in machines] == [(0, 0)] * 3


def test_a_session_continued_on_two_machines_keeps_both_sides(computers):
    one, two = computers("one", "two")
    session = one.history.claude("Cache the rates", "Cached.")
    copy = two.history.home / session.path.relative_to(one.history.home)
    before = session.path.read_bytes()
    session.prompt("With Redis")
    copy.parent.mkdir(parents=True)
    copy.write_bytes(session.path.read_bytes())
    session.path.write_bytes(before)
    session.prompt("With SQLite")
    meet(one, two)

    both = [("Cache the rates", False), ("Cached.", False), ("With Redis", True), ("With SQLite", False)]
    assert sorted(words(one, session)) == sorted(words(two, session)) == both
    assert meet(one, two) == (0, 0)


def test_a_restored_backup_deletes_nothing_and_gets_back_what_it_lost(computers):
    one, two = computers("one", "two")
    kept, gone = one.history.claude("Cache the rates", "Cached."), one.history.claude("A secret", "Kept.")
    one.run("backup", one.folder / "backup.db")
    kept.prompt("And expire them")
    with Workspace(one.env) as workspace:
        pin(workspace, kept.id, "keep")
        meet(one, two)
        forget(workspace, gone.id)
    meet(one, two)
    expected = held(two)
    shutil.rmtree(one.history.home / ".claude")
    for file in one.state.glob("store.db*"):
        file.unlink()
    shutil.copy(one.folder / "backup.db", one.state / "store.db")
    meet(one, two)

    assert list(expected) == [kept.id]
    assert held(one) == held(two) == expected
    assert one.trail().session(kept.id).host is None


def test_a_later_change_wins_over_a_mark_from_a_clock_that_is_a_year_ahead(computers):
    one, two = computers("one", "two")
    session = one.history.claude("Cache the rates", "Cached.")
    workspace = one.workspace()
    pin(workspace, session.id)
    target, year = f"claude-code:{session.id}", 365 * 86_400 * 10**6
    sync_state.set_mark_time(workspace.store, "pin", target, sync_state.next_stamp() + year)
    meet(one, two)
    two.trail().unpin(session.id)
    meet(one, two)

    assert [computer.trail().session(session.id).pinned for computer in (one, two)] == [False, False]


def test_exclude_redact_and_prune_stay_local(computers):
    one, two = computers("one", "two")
    private = one.history.claude("Private", "Yes.", cwd=one.history.project("private"))
    unwanted = one.history.claude("Unwanted", "Yes.", cwd=one.history.project("unwanted"))
    old = one.history.claude("Old okapi", "Yes.", ago=200 * 86_400)
    one.workspace().refresh()
    one.configure('exclude = ["~/code/private"]')
    two.configure(f'exclude = ["{unwanted.cwd}"]\nredact = ["okapi"]')
    meet(one, two)
    assert [words(computer, old)[0][0] for computer in (one, two)] == ["Old okapi", f"Old {REDACTED}"]
    assert list(held(two)) == [old.id]

    two.trail().rename(old.id, "Renamed")
    meet(two, one)
    two.run("prune", "--yes")
    meet(one, two)

    assert held(two) == {}
    assert held(one)[old.id][0][0] == "Renamed"
    assert words(one, old)[0][0] == "Old okapi"
    assert private.id not in held(two)
    assert meet(one, two) == (0, 0)


def test_forget_takes_unseen_subagents_along_and_its_undo_travels(computers):
    one, two = computers("one", "two")
    session = one.history.claude("Cache the rates", "Cached.")
    meet(one, two)
    session.subagent("Look at the okapi", "Looked.")
    one.workspace().refresh()
    forget(two.workspace(), session.id)
    meet(two, one)
    assert held(one) == held(two) == {}

    two.run("forget", "--undo", session.id)
    meet(two, one), meet(two, one)
    assert len(held(two)) == 2
