"""One made-up meeting in every transcript format, and helpers for analysing it."""

import io
import zipfile

import docx

from backtrail.features.analysis.corpus import gather

TURNS = [
    ("Chair", "We launch on the fourth of May & no later."),
    ("Café Lead", "Agreed. Note: the budget is €40,000, as of 10:30."),
    ("Chair", "Thanks."),
]

FORMATS = {
    "zoom.vtt": """WEBVTT

1
00:00:04.120 --> 00:00:06.000
Chair: We launch on the fourth

2
00:00:06.000 --> 00:00:07.900
Chair: of May & no later.

3
00:01:08.000 --> 00:01:12.000
Café Lead: Agreed. Note: the budget is €40,000, as of 10:30.

4
01:00:13.000 --> 01:00:14.000
Chair: Thanks.
""",
    "teams.vtt": """WEBVTT

STYLE
::cue { color: white }

7d1c0e52-0000-4000-8000-000000000001/12-0
00:04.120 --> 00:07.900 align:start position:10%
<v.loud Chair>We launch on the <i>fourth</i>
of May &amp; no later.</v>

NOTE nobody said
this

7d1c0e52-0000-4000-8000-000000000001/13-0
01:08.000 --> 01:12.000
<v Café Lead>Agreed.
Note: the budget is €40,000, as of 10:30.

01:00:13.000 --> 01:00:14.000
<v Chair>Thanks.</v>
""",
    "old teams.txt": """0:0:4.120 --> 0:0:7.90
Chair
We launch on the fourth of May & no later.
0:1:8.0 --> 0:1:12.0
Café Lead
Agreed. Note: the budget is €40,000, as of 10:30.
1:0:13.0 --> 1:0:14.0
Chair
Thanks.
""",
    "film.srt": """1
00:00:04,120 --> 00:00:06,000
Chair: We launch on the <i>fourth</i>

2
00:00:06,000 --> 00:00:07,900
of May & no later.

3
00:01:08,000 --> 00:01:12,000
Café Lead: Agreed.
Note: the budget is €40,000, as of 10:30.

4
01:00:13,000 --> 01:00:14,000
Chair: Thanks.
""",
    "meet.sbv": """0:00:04.120,0:00:07.900
Chair: We launch on the fourth
of May & no later.

0:01:08.000,0:01:12.000
Café Lead: Agreed. Note: the budget is €40,000, as of 10:30.

1:00:13.000,1:00:14.000
Chair: Thanks.
""",
    "captions.txt": """[Chair] 14:00:41
We launch on the fourth

[Chair] 14:00:44
of May & no later.

[Café Lead] 14:01:08
Agreed. Note: the budget is €40,000, as of 10:30.

[Chair] 15:00:13
Thanks.
""",
    "otter.txt": """Chair  0:04\x20\x20
We launch on the fourth of May & no later.

Café Lead  1:08
Agreed. Note: the budget is €40,000, as of 10:30.

Chair  1:00:13
Thanks.

Transcribed by https://otter.ai
""",
    "meet.txt": """Kickoff - 2026/03/09 14:00 CET - Transcript
Attendees
Chair, Café Lead
Transcript
00:00:00

Chair: We launch on the fourth of May & no later.
Café Lead: Agreed. Note: the budget is €40,000, as of 10:30.

01:00:00

Chair: Thanks.
Transcription ended after 01:00:14

This editable transcript was computer generated and might contain errors.
""",
    "meet.md": r"""# Notes

Mar 9, 2026

### Summary

The team chose a launch date.

* **Launch:** It was set for May.

# Transcript

## Kickoff \- Transcript

### 00:00:00 {#00:00:00}

**Chair:** We launch on the fourth of May \& no later\.
**Café Lead:** Agreed. Note: the budget is €40,000, as of 10:30.
**Chair:** Thanks.

### Transcription ended after 01:00:14

*This editable transcript was computer generated and might contain errors.*
""",
    "plain.txt": """Meeting: Kickoff
Date: 2026-03-09
---
Chair: We launch on the fourth of May
& no later.
Café Lead: Agreed. Note: the budget is €40,000, as of 10:30.
Chair: Thanks.
""",
    "stamped.txt": """[00:04] Chair: We launch on the fourth of May & no later.
[01:08] Café Lead: Agreed. Note: the budget is €40,000, as of 10:30.
Chair (1:00:13): Thanks.
""",
}

TEAMS_PARAGRAPHS = [
    "Kickoff-20260309_140012-Meeting Recording",
    "March 9, 2026, 2:00PM",
    "31m 5s",
    "\nChair started transcription",
    "\nChair   0:04\nWe launch on the fourth\nof May & no later.",
    "\nCafé Lead\t1:08\nAgreed. Note: the budget is €40,000, as of 10:30.",
    "\nChair   1:00:13\nThanks.",
    "\nChair stopped transcription",
]


def word_file(paragraphs, *, in_table=False):
    document = docx.Document()
    holder = document.add_table(1, 1).cell(0, 0) if in_table else document
    for text in paragraphs:
        holder.add_paragraph(text)
    document.save(content := io.BytesIO())
    return content.getvalue()


def zipped(name, content):
    with zipfile.ZipFile(made := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return made.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(workspace, content, name="meeting.txt"):
    return gather(workspace, [write(workspace.paths.home / name, content)]).documents[0]


def turns_of(document):
    return [(turn.speaker, document.words(turn)) for turn in document.turns]


def series(home, *said):
    """One meeting a day, in which the chair says one thing."""
    for day, text in enumerate(said, 1):
        write(home / f"m/2026-03-{day:02}.txt", f"Chair: {text}")
    return home / "m"
