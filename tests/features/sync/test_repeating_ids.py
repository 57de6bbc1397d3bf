"""Goose's ids are a date and a counter, so two machines use the same ones."""

from backtrail.core.remotes.shared_ids import SharedIds
from backtrail.core.workspace import Workspace
from backtrail.features.upkeep.forget import forget
from backtrail.model import Need, Status
from backtrail.store.sessions import every_session
from tests.features.sync.test_convergence import meet
from tests.support.recorded_agents import GooseSession

ID = "20260301_1"


def sessions(computer):
    with Workspace(computer.env) as workspace:
        return {row.id: row for row in every_session(workspace.store)}


def test_two_sessions_with_one_id_stay_apart_and_marks_reach_the_right_one(computers):
    one, two = computers("one", "two")
    for computer in (one, two):
        GooseSession(computer.folder / "home", session_id=ID).prompt(f"work on {computer.folder.name}")
    GooseSession(two.folder / "home", session_id="20260301_2").prompt("count").set("parent_session_id", ID)

    assert meet(one, two) == (1, 2)
    assert meet(one, two) == (0, 0)

    (other,) = (row for row in sessions(one).values() if row.host and not row.parent_id)
    assert [(row.opening, row.message_count) for row in (sessions(one)[ID], other)] == [
        ("work on one", 1),
        ("work on two", 1),
    ]
    assert {row.parent_id for row in sessions(one).values()} == {None, other.id}
    with Workspace(two.env) as workspace:
        need = Need(id=ID, source="goose", need="review")
        assert SharedIds(workspace).sent_status(Status([], [], [], [need])).queue[0].id == other.id

    one.trail().rename(other.id, "Theirs")
    forget(one.workspace(), ID)
    meet(one, two)

    assert [(row.id, row.title) for row in sessions(two).values() if not row.parent_id] == [(ID, "Theirs")]
