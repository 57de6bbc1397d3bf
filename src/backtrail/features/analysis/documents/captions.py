"""Timed cues: WebVTT (Zoom, Teams), SRT, SBV and the older Teams layout."""

import html
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from backtrail.base.regexes import regex
from backtrail.base.scrub import repair
from backtrail.features.analysis.documents.document import Cue, Transcript
from backtrail.features.analysis.documents.speakers import (
    find_speakers,
    looks_like_name,
    split_prefix,
    unbracketed,
)

_STAMP = r"(?:\d{1,3}:)?\d{1,2}:\d{1,2}"
_ARROW = regex(rf"({_STAMP})([.,:]\d+)? ?(?:--?>|[–—]>|→) ?{_STAMP}(?:[.,:]\d+)?(?: [\w-]+:\S+)*")
_SBV = regex(rf"({_STAMP})(\.\d+), ?{_STAMP}\.\d+")
_COMMENT_BLOCK = regex(r"NOTE(?: |$)|STYLE$|REGION$")
_CUE_ID = regex(r"\d+|[\da-fA-F]{8}-[\w/-]+")
_VOICE = regex(r"<v(?:\.[^\s<>]*)?(?: ([^<>]*))?>")
_TAG = regex(
    r"</?(?:[biuvc]|em|strong|font|span|ruby|rt|lang|br)(?:[. ][^<>]*)?/?>|<[\d:.]+>|\{\\[^{}]*\}",
    re.IGNORECASE,
)
_ENTITY = regex(r"&#?\w{1,10};")
_SENTENCE_END = regex(r"[.!?…。！？؟।\])][\"'”’]?$")
_LOOK_AT_LINES = 200


class _Block(Struct):
    seconds: int
    is_unpadded: bool
    lines: list[Cue] = field(default_factory=list)


def has_timings(lines: Sequence[Cue]) -> bool:
    """A caption file starts with its cues; notes that merely quote one do not count."""
    opening = lines[:_LOOK_AT_LINES]
    timings = sum(1 for line in opening if _timing(line.text))
    return _is_vtt(lines) if not timings else _is_vtt(lines) or timings * 12 >= len(opening)


def to_seconds(stamp: str) -> int:
    return sum(int(part) * 60**power for power, part in enumerate(reversed(stamp.split(":"))))


def parse_captions(lines: Sequence[Cue]) -> Transcript:
    header, blocks = _blocks(lines)
    if any(_VOICE.search(line.text) for block in blocks for line in block.lines):
        cues = _by_voice(blocks)
    else:
        for block in blocks:
            for line in block.lines:
                line.text = _plain(line.text)
        cues = _by_first_line(blocks) if _names_stand_alone(blocks) else _by_prefix(blocks)
    spoken = [cue for cue in cues if cue.text]
    if any("<c>" in line.text or "</c>" in line.text for line in lines[:_LOOK_AT_LINES]):
        spoken = _without_repeats(spoken)
    return Transcript(_format(lines), spoken, header)


def _is_vtt(lines: Sequence[Cue]) -> bool:
    return bool(lines) and lines[0].text.upper().startswith("WEBVTT")


def _timing(text: str) -> re.Match[str] | None:
    return (_ARROW.fullmatch(text) or _SBV.fullmatch(text)) if text[:1].isdigit() else None


def _format(lines: Sequence[Cue]) -> str:
    first = next(filter(None, (_timing(line.text) for line in lines)), None)
    if first is None or _is_vtt(lines):
        return "vtt"
    return "sbv" if first.re.pattern == _SBV.pattern else "srt" if (first[2] or "").startswith(",") else "vtt"


def _blocks(lines: Sequence[Cue]) -> tuple[list[Cue], list[_Block]]:
    header: list[Cue] = []
    blocks: list[_Block] = []
    in_comment = False
    is_vtt = _is_vtt(lines)
    # Where an editor has spaced out every line, a blank line no longer marks a cue's id.
    is_spaced = all(line.starts_paragraph for line in lines[1:_LOOK_AT_LINES])
    timings = [_timing(line.text) for line in lines]
    for line, timing, next_timing in zip(lines, timings, [*timings[1:], None], strict=True):
        if timing:
            blocks.append(_Block(to_seconds(timing[1]), bool(re.search(r":\d\b", timing[1]))))
            in_comment = False
            continue
        awaits_text = bool(blocks) and not blocks[-1].lines
        if line.starts_paragraph and not (is_spaced and in_comment):
            in_comment = is_vtt and bool(_COMMENT_BLOCK.match(line.text))
        if next_timing and _is_id(line, is_spaced=is_spaced, awaits_text=awaits_text):
            continue
        if not blocks:
            # A NOTE before the first cue often holds the title or the date.
            text = re.sub(r"^(?:WEBVTT|NOTE)\b[ :-]*", "", line.text)
            if text and not re.search(r"::cue|[{}]|^(?:STYLE|REGION)$", text):
                header.append(Cue(text, line.position))
        elif not in_comment:
            blocks[-1].lines.append(Cue(line.text, line.position, seconds=blocks[-1].seconds))
    return header, [block for block in blocks if block.lines]


def _is_id(line: Cue, *, is_spaced: bool, awaits_text: bool) -> bool:
    if line.starts_paragraph and not is_spaced:
        return True
    return bool(_CUE_ID.fullmatch(line.text)) and not awaits_text


def _plain(text: str) -> str:
    if "<" not in text and "&" not in text and "{" not in text:
        return text
    untagged = _TAG.sub(lambda tag: " " if tag[0].lower().startswith("<br") else "", text)
    return " ".join(repair(_ENTITY.sub(lambda entity: html.unescape(entity[0]), untagged)).split())


def _by_voice(blocks: Sequence[_Block]) -> Iterator[Cue]:
    for block in blocks:
        speaker = None
        for line in block.lines:
            before, *voiced = _VOICE.split(line.text)
            yield Cue(_plain(before), line.position, speaker, line.seconds)
            for name, text in zip(voiced[::2], voiced[1::2], strict=True):
                speaker = _plain(name or "").strip() or None
                yield Cue(_plain(text), line.position, speaker, line.seconds)


def _names_stand_alone(blocks: Sequence[_Block]) -> bool:
    """The short first line of a subtitle is no name, unless it comes back or the times are old Teams'."""
    names = list(filter(None, map(_name_line, blocks)))
    is_likely = len(set(names)) < len(names) or any(" " in name and name.istitle() for name in names)
    return len(names) * 2 > len(blocks) and (is_likely or any(block.is_unpadded for block in blocks))


def _name_line(block: _Block) -> str | None:
    name = unbracketed(block.lines[0].text)
    is_name = len(block.lines) > 1 and ":" not in name and not name.endswith(",") and looks_like_name(name)
    return name if is_name and not re.search(r"\w{3}\.$", name) else None


def _by_first_line(blocks: Sequence[_Block]) -> Iterator[Cue]:
    for block in blocks:
        speaker = _name_line(block)
        for line in block.lines[1 if speaker else 0 :]:
            yield Cue(line.text, line.position, speaker, line.seconds)


def _by_prefix(blocks: Sequence[_Block]) -> Iterator[Cue]:
    openings = [block.lines[0].text for block in blocks]
    dashed = [line.text for block in blocks for line in block.lines[1:] if line.text.startswith(("- ", ">>"))]
    speakers = find_speakers(openings + dashed)
    speaker, said = None, ""
    for block in blocks:
        # A cue with no name belongs to the last speaker only while their sentence is unfinished.
        if _SENTENCE_END.search(said) or block.lines[0].text.startswith(("- ", ">>")):
            speaker = None
        for line in block.lines:
            said = line.text
            if (prefix := split_prefix(said)) and prefix[0] in speakers:
                speaker, said = prefix
            yield Cue(said, line.position, speaker, line.seconds)


def _without_repeats(cues: Sequence[Cue]) -> list[Cue]:
    """Rolling captions show each line again above the next one."""
    return [cue for index, cue in enumerate(cues) if not index or cue.text != cues[index - 1].text]
