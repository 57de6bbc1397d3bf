import pytest

from backtrail.features.analysis.corpus import gather
from tests.support.meetings import read, write

SPEECH = "Chair: We launch on 4 May 2027.\nLead: Good.\n"


@pytest.mark.parametrize(
    "header",
    [
        "Date: 2026-03-19",
        "**Date:** Thursday, 19th March 2026",
        "March 19, 2026, 2:00PM",
        "# Kickoff, 19 Mar 2026",
        "Date: 19/03/2026",
        "Date: 3/19/26",
        "Datum: 19. März 2026",
        "Fecha: 19 de marzo de 2026",
        "Date: 19-Mar-26",
        "2026年3月19日",
        "---\ntitle: Kickoff\ndate: 2026-03-19T14:00:00Z\n---",
        "Deadline: 2026-05-04\nDate: 2026-03-19",
    ],
)
def test_date_comes_from_the_header_before_the_name(workspace, header):
    assert str(read(workspace, f"{header}\n{SPEECH}", "saved 2026-12-01.txt").date) == "2026-03-19"
    assert workspace.warnings == []


@pytest.mark.parametrize(
    "name",
    [
        "GMT20260319-140012_Recording.transcript.vtt",
        "Council_03192026.txt",
        "2026-03-19 14.00.12 Kickoff/meeting_saved_closed_caption.txt",
        "Kickoff - 2026_03_19 14_00 CET.txt",
        "20260319140012.txt",
        "notes 19 March 2026.md",
    ],
)
def test_date_comes_from_the_file_or_folder_name(workspace, name):
    assert str(read(workspace, SPEECH, name).date) == "2026-03-19"


@pytest.mark.parametrize(
    "text", [SPEECH, "We agreed that it ships on 4 May 2027.", "Date: 2026-02-30\n" + SPEECH]
)
def test_a_date_that_was_only_mentioned_or_cannot_exist_is_not_the_meetings(workspace, text):
    assert read(workspace, text).date is None


def test_documents_are_ordered_by_date_then_time_and_undated_ones_come_last(workspace, home):
    names = [
        "z_12312025.txt",
        "b 2026-01-15 09.00.txt",
        "a 2026-01-15 16.00.txt",
        "part 2.txt",
        "part 10.txt",
    ]
    for name in names:
        write(home / "m" / name, SPEECH)
    documents = gather(workspace, [home / "m"]).documents
    assert [(item.id, item.name) for item in documents] == [
        (f"doc-{n}", name) for n, name in enumerate(names, 1)
    ]
    assert "No date was found for 2 documents (part 2.txt, part 10.txt)" in workspace.warnings[0]


def test_an_ambiguous_date_is_announced_and_can_be_settled(cli, home):
    path = write(home / "m.txt", "Date: 03/04/2026\n" + SPEECH)
    guessed = cli.json("analyse", path, "--dry-run")
    assert guessed["documents"][0]["date"] == "2026-03-04"
    assert "03/04/2026 is ambiguous" in guessed["warnings"][0]
    assert "--date-order dmy" in guessed["warnings"][0]
    settled = cli.json("analyze", path, "--dry-run", "--date-order", "dmy")
    assert (settled["documents"][0]["date"], settled["warnings"]) == ("2026-04-03", [])


def test_an_ambiguous_date_follows_the_other_files(workspace, home):
    write(home / "m/a.txt", "Date: 03/04/2026\n" + SPEECH)
    write(home / "m/b.txt", "Date: 25/03/2026\n" + SPEECH)
    assert [str(item.date) for item in gather(workspace, [home / "m"]).documents] == [
        "2026-03-25",
        "2026-04-03",
    ]
    assert "day first like the other files" in workspace.warnings[0]


def test_a_clear_file_name_settles_an_ambiguous_header(workspace):
    assert str(read(workspace, "Date: 03/04/2026\n" + SPEECH, "2026-04-03.txt").date) == "2026-04-03"
    assert workspace.warnings == []
