import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.base.scrub import Cleaner
from backtrail.features.analysis.documents.document import assemble
from backtrail.features.analysis.documents.formats import parse_text
from backtrail.features.analysis.quotes import find_quote
from tests.support.meetings import FORMATS, TEAMS_PARAGRAPHS, TURNS, read, turns_of, word_file
from tests.support.sandbox import shared

SAVED_AS = {
    "utf-8": str.encode,
    "utf-8 with a mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "cp1252 with CR": lambda text: text.replace("\n", "\r").encode("cp1252"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text).encode(),
    "spaced out": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "word": lambda text: word_file(text.split("\n")),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_every_format_gives_the_same_turns_however_it_was_saved(workspace, name, saved_as):
    assert turns_of(read(workspace, SAVED_AS[saved_as](FORMATS[name]), "misleading.txt")) == TURNS


@pytest.mark.parametrize("in_table", [False, True])
def test_teams_word_file_loses_its_title_and_notices(workspace, in_table):
    document = read(workspace, word_file(TEAMS_PARAGRAPHS, in_table=in_table), "teams.docx")
    assert turns_of(document) == TURNS
    assert str(document.date) == "2026-03-09"
    source = find_quote(document, "the budget is")
    assert (source.paragraph, source.line, source.time) == (6 + in_table, None, "0:01:08")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Chair: Read this.\nhttps://example.com/a\nChair: At\n10:30 we stop.\nLead: The plan is: ship.",
            [("Chair", "Read this. https://example.com/a At 10:30 we stop."), ("Lead", "The plan is: ship.")],
        ),
        (
            "Chair: Hello.\nNote: the call dropped.\nLead: Back.",
            [("Chair", "Hello."), (None, "Note: the call dropped."), ("Lead", "Back.")],
        ),
        (
            "Lead, Design (Guest): Hi.\n議長：始めます。\nВедущий: Да.\nSpeaker 2: Yes.\n[SPEAKER_00]: No.",
            [
                ("Lead, Design (Guest)", "Hi."),
                ("議長", "始めます。"),
                ("Ведущий", "Да."),
                ("Speaker 2", "Yes."),
                ("SPEAKER_00", "No."),
            ],
        ),
        (
            "host: hi\nguest: one thing: no\nhost: ok",
            [("host", "hi"), ("guest", "one thing: no"), ("host", "ok")],
        ),
        ("[10:02 AM] Chair: Hi.\n[2026-03-09 14:00] Lead: Yes.", [("Chair", "Hi."), ("Lead", "Yes.")]),
        ("- **Chair**: Hi.\n- **Chair** (00:12): Yes.", [("Chair", "Hi. Yes.")]),
        ("- Launch: May\n- Hosting: ours", [(None, "- Launch: May - Hosting: ours")]),
        ("Kickoff\nRoom 4\nFirst floor\nChair: Hi.\nLead: Yes.", [("Chair", "Hi."), ("Lead", "Yes.")]),
        ("1\n00:00:04,120 --> 00:00:07,900\nWell\nthat is it.", [(None, "Well that is it.")]),
        ("1\n00:00:04,120 --> 00:00:07,900\n五月发布\n不能再晚", [(None, "五月发布 不能再晚")]),
        ("\x1b[1m### 00:00:00\x1b[0m\nChair: Hi.", [("Chair", "Hi.")]),
        (
            "Chair ha avviato la trascrizione\nChair   0:04\nCiao.\nChair ha interrotto la trascrizione",
            [("Chair", "Ciao.")],
        ),
        ("Chair:\nHello.\n\nLead:\nHi.", [("Chair", "Hello."), ("Lead", "Hi.")]),
        ("we talked\nand then we left", [(None, "we talked and then we left")]),
        (
            "# Minutes\nDate: 2026-03-09\n\nWe met.\nHosting: too dear.\nWe left.\nIt rained.",
            [(None, "We met. Hosting: too dear. We left. It rained.")],
        ),
        (
            "We met at the Town Hall at 10:30\nand talked.\nLunch 12:30\nWe ate.\nThen we left.",
            [(None, "We met at the Town Hall at 10:30 and talked. Lunch 12:30 We ate. Then we left.")],
        ),
        ("Chair  0:04\nHello.\n\n0:09\nWho is that?", [("Chair", "Hello."), (None, "Who is that?")]),
        (
            "Chair  0:04\nWe have started transcription\n\nLead  0:09\nGood.",
            [("Chair", "We have started transcription"), ("Lead", "Good.")],
        ),
        (
            "WEBVTT\n\n1\n00:01.000 --> 00:02.000\nChair: Hello.\n\n2\n00:02.000 --> 00:03.000\nWho is that?",
            [("Chair", "Hello."), (None, "Who is that?")],
        ),
        (
            "00:00:01.000 --> 00:00:02.000\nIt is\n\n00:00:02.000 --> 00:00:03.000\n42\n\n"
            "00:00:03.000 --> 00:00:04.000\n&lt;b&gt; if a < b.",
            [(None, "It is 42 <b> if a < b.")],
        ),
        (
            "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Chair>Ready?</v> <v Lead>Yes.</v>",
            [("Chair", "Ready?"), ("Lead", "Yes.")],
        ),
        (
            "WEBVTT\n\n00:01.000 --> 00:02.000\nwe<c> ship</c>\n\n"
            "00:02.000 --> 00:03.000\nwe ship\nin<c> May</c>",
            [(None, "we ship in May")],
        ),
    ],
)
def test_speakers_are_found_but_never_invented(workspace, text, expected):
    assert turns_of(read(workspace, text)) == expected


def test_real_meetings_keep_every_speaker_and_word(workspace):
    for line in shared("data/qmsum/meetings.jsonl").read_text().splitlines():
        said = json.loads(line)["meeting_transcripts"]
        document = read(workspace, "\n".join(f"{turn['speaker']}: {turn['content']}" for turn in said))
        expected = [(turn["speaker"], word) for turn in said for word in turn["content"].split()]
        assert [(who, word) for who, text in turns_of(document) for word in text.split()] == expected


LINES = [line for text in FORMATS.values() for line in text.split("\n")]


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=12), max_size=14))
def test_any_mixture_of_lines_parses_with_positions_inside_the_file(lines):
    text = "\n".join(lines).replace("\r", "")
    document = assemble(parse_text(text, Cleaner()), Cleaner(), name="x", kind="file", origin="x")
    assert all(1 <= mark.position <= text.count("\n") + 1 for mark in document.marks)
    assert all(turn.start < turn.end <= len(document.text) for turn in document.turns)
