"""From bytes to a transcript. The content decides the format, since extensions lie."""

import re
import unicodedata
from collections.abc import Sequence

from backtrail.base.regexes import regex
from backtrail.base.scrub import Cleaner, repair
from backtrail.base.text.decoding import decode_saved
from backtrail.errors import InputError
from backtrail.features.analysis.documents.captions import has_timings, parse_captions
from backtrail.features.analysis.documents.dialogue import parse_dialogue
from backtrail.features.analysis.documents.document import Cue, Transcript
from backtrail.features.analysis.documents.redaction import clean_keeping_lines
from backtrail.features.analysis.documents.word import read_paragraphs

SNIFF_BYTES = 4096
_EXPORT = "Export it as .txt or .docx."
_TRANSCRIBE = "Give its transcript (.vtt, .srt or .txt) instead."
_UNSUPPORTED = (
    (rb"%PDF-", "PDF", _EXPORT),
    (rb"\xd0\xcf\x11\xe0", "an old .doc or password-protected Office file", _EXPORT),
    (rb"\{\\rtf", "RTF", _EXPORT),
    (
        rb"ID3[\x02-\x04]|RIFF.{4}(?:WAVE|AVI )|OggS\0|fLaC|\0.{3}ftyp|\x1aE\xdf\xa3",
        "audio or video",
        _TRANSCRIBE,
    ),
    (rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|\?xml)", "HTML or XML", _EXPORT),
    (rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"', "JSON", "Export the transcript as .vtt or .txt."),
)
_BINARY = regex("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_INVISIBLE = regex("[\u200b\u200e\u200f\u2060\u00ad]")
_OTHER_SPACE = regex("[\x0b\x0c\x85\xa0\u202f]")
_GAP_BEFORE_TIME = regex(r"(?:  |\t)\d{1,3}(?::\d\d){1,2}\s*$")
_MARKDOWN_SIGN = regex(r"^(?:#{1,6} |(?:[-*>] )?(?:\*\*|__)[^\n]{1,100}(?:\*\*|__))", re.MULTILINE)
_ESCAPED = regex(r"\\([!-/:-@\[-`{-~])")
_EMPHASIS = regex(
    r"\*\*(?=\S)([^\n]{1,500}?)\*\*|(?<!\w)__([^\n_]{1,80}:)__|^\*([^\n*]+)\*[ \t]*$", re.MULTILINE
)
_HEADING = regex(r"^#{1,6} +| \{#[^{}\n]{1,200}\}[ \t]*$|^> ", re.MULTILINE)


def is_word(head: bytes) -> bool:
    return head.startswith(b"PK\x03\x04")


def require_supported(head: bytes) -> None:
    for signature, kind, fix in _UNSUPPORTED:
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"it is {kind}, which is unsupported. {fix}")


def _as_text(content: bytes) -> str:
    problem = InputError("it is binary, which is unsupported. Give text, Markdown, VTT, SRT, SBV or .docx.")
    try:
        text = decode_saved(content)
    except UnicodeError:
        raise problem from None
    # A recorder that was cut off pads its file with NULs.
    written = text.rstrip("\0")
    if len(_BINARY.findall(written)) * 50 > len(written) or (text and not written):
        raise problem
    return text


def parse_content(content: bytes, clean: Cleaner) -> Transcript:
    if not is_word(content):
        return parse_text(_as_text(content), clean)
    paragraphs = read_paragraphs(content)
    numbers = [number for number, text in enumerate(paragraphs, 1) for _ in range(text.count("\n") + 1)]
    transcript = parse_text("\n".join(paragraphs), clean, numbers)
    transcript.format = "docx"
    return transcript


def parse_text(text: str, clean: Cleaner, paragraph_numbers: Sequence[int] | None = None) -> Transcript:
    text = repair(_OTHER_SPACE.sub(" ", text))
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    if _MARKDOWN_SIGN.search(text, 0, 100_000):
        text = _without_markdown(text)
    # Before parsing, while `password: x` is still an assignment and not a speaker called password.
    lines = split_lines(clean_keeping_lines(text, clean))
    if paragraph_numbers:
        previous = 0
        for line in lines:
            line.position = paragraph_numbers[line.position - 1]
            line.starts_paragraph, previous = line.position != previous, line.position
    return parse_captions(lines) if has_timings(lines) else parse_dialogue(lines)


def split_lines(text: str) -> list[Cue]:
    """The lines that hold something, with white space collapsed, but for the gap in `Name  0:04`."""
    lines: list[Cue] = []
    for number, line in enumerate(text.split("\n"), 1):
        if words := line.split():
            after_blank = bool(lines) and lines[-1].position < number - 1
            if words[-1][-1].isdigit() and _GAP_BEFORE_TIME.search(line[-40:]) and len(words) > 1:
                words.insert(-1, "")
            lines.append(Cue(" ".join(words), number, starts_paragraph=after_blank))
    return lines


def _without_markdown(text: str) -> str:
    plain = _EMPHASIS.sub(lambda found: found[1] or found[2] or found[3], text)
    return _ESCAPED.sub(r"\1", _HEADING.sub("", plain))
