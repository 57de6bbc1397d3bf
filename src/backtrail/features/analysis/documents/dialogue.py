"""Text without cue timings: Otter, Teams, Meet, Zoom's saved captions, `Name: text` and plain prose."""

import re
from collections.abc import Iterator, Sequence

from backtrail.base.regexes import regex
from backtrail.features.analysis.documents.captions import to_seconds
from backtrail.features.analysis.documents.dates import find_date, header_date
from backtrail.features.analysis.documents.document import Cue, Transcript
from backtrail.features.analysis.documents.speakers import (
    LABELS,
    could_be_name,
    find_speakers,
    looks_like_name,
    split_prefix,
)

_TIME = r"(?P<time>\d{1,3}:\d\d(?::\d\d)?)(?:[.,]\d{1,3})?(?: ?(?P<half>[AP]M))?"
_BARE_TIME = regex(rf"[\[(]?{_TIME}[\])]?")
_LEADING_TIME = regex(
    rf"(?:[-*] )?[\[(]?(?:(?P<day>[\d/.-]{{8,10}}),?[ T])?{_TIME}"
    r"(?: ?[-–] ?[\d:.,]{4,12})?[\])]?(?: [-–|])? "
)
_TIME_AFTER_NAME = regex(rf"(?:[-*] )?(?P<name>[^:]{{1,80}}?) [\[(]?{_TIME}[\])]?(?=: )")
_ZOOM_HEADING = regex(rf"\[(?P<name>.{{0,80}})\] *{_TIME}")
_NAME_HEADING = regex(rf"(?P<name>[^:]{{1,80}}?)(?: [-–|])? {{1,2}}[\[(]?{_TIME}[\])]?:?")
_TRANSCRIPT_HEADING = regex(r"(?i)\W*transcript\W*|.{1,120} [-–] transcript")
_MEET_ENDING = regex(r"(?i)(?:transcription|meeting) ended after \d+:\d\d(?::\d\d)?\W*")
_MEET_NOTICE = regex(r"This (?:editable )?transcript was computer.generated")
_TEAMS_NOTICE = regex(r"(?P<name>[^:]{1,80}?) (?:started|stopped) transcription")
_HEADER_FIELD = regex(
    r"(?i)(?:meeting|title|subject|topic|date|time|duration|location|attendees|participants|present) ?:"
)
_RULE = regex(r"(?:[-*_=] ?){3,}")
_PROSE = regex(r"^[-*+•] |^\d+[.)] |[.!?。！？][\"'”’]?$")
_HALF_DAY = 12 * 3600
_MOST_HEADER_LINES = 40
_LONGEST_HEADER_LINE = 160


def parse_dialogue(lines: Sequence[Cue]) -> Transcript:
    notes, lines = _split_off_notes(lines)
    is_meet = _meet_ending(lines) is not None
    is_otter = bool(lines) and lines[-1].text.startswith("Transcribed by")
    lines = _without_notices(lines[:-1] if is_otter else lines)
    untimed = list(_take_times(lines))
    speakers = find_speakers([line.text for line in untimed])
    headings = _headings(lines)
    prefixed = sum(1 for line in untimed if (found := split_prefix(line.text)) and found[0] in speakers)
    if headings and len(headings) * 2 >= prefixed:
        layout = "zoom captions" if _ZOOM_HEADING.fullmatch(lines[min(headings)].text) else "timed turns"
        cues = list(_by_heading(_without_closing_notice(lines, headings), headings))
    else:
        layout, cues = "text", list(_by_prefix(untimed, speakers))
    header_length = _header_length(cues)
    header = [cue for cue in cues[:header_length] if not _RULE.fullmatch(cue.text)]
    if not header_date([cue.text for cue in header]):
        header += [line for line in notes[:4] if header_date([line.text])][:1]
    body = [cue for cue in cues[header_length:] if cue.text and not _RULE.fullmatch(cue.text)]
    return Transcript("meet" if is_meet else "otter" if is_otter else layout, body, header)


def _split_off_notes(lines: Sequence[Cue]) -> tuple[Sequence[Cue], Sequence[Cue]]:
    """Meet puts notes that its own model wrote ahead of the transcript. Nobody said them."""
    clock = next((index for index, line in enumerate(lines[:500]) if line.text == "00:00:00"), None)
    if clock is None and _meet_ending(lines) is not None:
        clock = next((index for index, line in enumerate(lines) if _BARE_TIME.fullmatch(line.text)), None)
    if not clock or not any(
        re.fullmatch(r"(?i)\W*(?:notes|summary)\W*", line.text) for line in lines[:clock]
    ):
        return [], lines
    titles = [
        index for index in range(max(0, clock - 4), clock) if _TRANSCRIPT_HEADING.fullmatch(lines[index].text)
    ]
    start = titles[0] if titles else clock
    return lines[:start], lines[start:]


def _without_notices(lines: Sequence[Cue]) -> list[Cue]:
    ending = _meet_ending(lines)
    return [line for line in lines[:ending] if not _is_notice(line.text)]


def _meet_ending(lines: Sequence[Cue]) -> int | None:
    last = range(max(0, len(lines) - 6), len(lines))
    return next((index for index in last if _MEET_ENDING.fullmatch(lines[index].text)), None)


def _is_notice(text: str) -> bool:
    if "ranscri" not in text and "ranskri" not in text:
        return False
    teams = _TEAMS_NOTICE.fullmatch(text)
    return could_be_name(teams["name"]) if teams else bool(_MEET_NOTICE.match(text))


def _seconds(stamp: re.Match[str]) -> int:
    """`10:02` is minutes and seconds, unless a date or AM makes it a time of day."""
    is_clock = stamp["half"] or stamp.groupdict().get("day")
    seconds = to_seconds(stamp["time"] + (":00" if is_clock and stamp["time"].count(":") == 1 else ""))
    return seconds % _HALF_DAY + _HALF_DAY * (stamp["half"] == "PM") if stamp["half"] else seconds


def _without_closing_notice(
    lines: Sequence[Cue], headings: dict[int, tuple[str | None, int]]
) -> Sequence[Cue]:
    """In any language, Teams opens and closes with a line that begins with a speaker's name."""
    names = tuple({f"{name} " for name, _ in headings.values() if name})
    opening = lines[: min(headings)][-1:]
    ends = [line.text for line in (*opening, lines[-1])]
    is_notice = len(ends) == 2 and all(text.startswith(names) and len(text) < 120 for text in ends)
    return lines[:-1] if is_notice and len(lines) - 2 not in headings else lines


def _headings(lines: Sequence[Cue]) -> dict[int, tuple[str | None, int]]:
    """Lines that hold only a name and a time, by their index."""
    found: dict[int, tuple[str | None, int]] = {}
    doubtful: dict[int, tuple[str | None, int]] = {}
    for index, line in enumerate(lines):
        if len(line.text) > 100 or not line.text.rstrip("]):APM ")[-1:].isdigit():
            continue
        if zoom := _ZOOM_HEADING.fullmatch(line.text):
            found[index] = (zoom["name"].strip() or None, _seconds(zoom))
        elif (named := _NAME_HEADING.fullmatch(line.text)) and could_be_name(named["name"]):
            group = found if looks_like_name(named["name"]) else doubtful
            if not find_date(line.text):
                group[index] = (named["name"], _seconds(named))
    # "around 10:30" is speech. A name in lower case counts if it opens a paragraph.
    found |= {index: heading for index, heading in doubtful.items() if _opens_turn(lines, index)}
    # "Lunch 12:30" is an agenda's line. Transcripts set the time apart, or have speakers who come back.
    is_set_apart = any(re.search(r"  \d|[\[(]|:\d\d:", lines[index].text) for index in found)
    return found if is_set_apart or len({name for name, _ in found.values()}) < len(found) else {}


def _opens_turn(lines: Sequence[Cue], index: int) -> bool:
    return (index == 0 or lines[index].starts_paragraph) and index + 1 < len(lines)


def _by_heading(lines: Sequence[Cue], headings: dict[int, tuple[str | None, int]]) -> Iterator[Cue]:
    speaker, seconds = None, None
    for index, line in enumerate(lines):
        if index in headings:
            speaker, seconds = headings[index]
        elif index - 1 not in headings and (bare := _BARE_TIME.fullmatch(line.text)):
            speaker, seconds = None, _seconds(bare)
        else:
            yield Cue(line.text, line.position, speaker, seconds, line.starts_paragraph)


def _take_times(lines: Sequence[Cue]) -> Iterator[Cue]:
    """Each line without its time stamp, and with the latest one seen."""
    seconds = None
    for line in lines:
        text = line.text
        if bare := _BARE_TIME.fullmatch(text):
            seconds = _seconds(bare)
            continue
        if (leading := _LEADING_TIME.match(text)) and _is_stamp(leading):
            seconds, text = _seconds(leading), text[leading.end() :]
        elif (named := _TIME_AFTER_NAME.match(text)) and looks_like_name(named["name"]):
            seconds, text = _seconds(named), named["name"] + text[named.end() :]
        yield Cue(text, line.position, None, seconds, line.starts_paragraph)


def _is_stamp(leading: re.Match[str]) -> bool:
    """In "10:30 works for me" the time is part of what was said."""
    prefix = split_prefix(leading.string[leading.end() :])
    is_marked = "[" in leading[0] or "(" in leading[0] or leading["time"].count(":") == 2
    return is_marked or bool(prefix and could_be_name(prefix[0]))


def _by_prefix(lines: Sequence[Cue], speakers: set[str]) -> Iterator[Cue]:
    speaker = None
    for line in lines:
        text = line.text
        if (prefix := split_prefix(text)) and prefix[0] in speakers:
            speaker, text = prefix
        elif _RULE.fullmatch(text) or text.startswith("#") or (prefix and _is_label(prefix[0])):
            speaker = None
        is_item = speaker is None and (bool(prefix) or text.startswith(("- ", "* ", "#", "|")))
        yield Cue(text, line.position, speaker, line.seconds, line.starts_paragraph or is_item)


def _is_label(name: str) -> bool:
    return (
        not could_be_name(name)
        and name[:1].isupper()
        and name.split()[0].lower() in LABELS
        and name.count(" ") < 2
    )


def _header_length(cues: Sequence[Cue]) -> int:
    """Before a first speaker, every short line is header. In prose, it ends at a field, date or rule."""
    length = 0
    for index, cue in enumerate(cues[:_MOST_HEADER_LINES]):
        if cue.speaker or cue.seconds is not None:
            return index
        if _HEADER_FIELD.match(cue.text) or _RULE.fullmatch(cue.text) or header_date([cue.text]):
            length = index + 1
        elif _PROSE.search(cue.text) or (len(cue.text) > _LONGEST_HEADER_LINE and "," not in cue.text[:40]):
            break
    return length if length < len(cues) else 0
