import pytest

from backtrail.features.analysis.quotes import find_quote
from tests.support.meetings import FORMATS, read

TEXT = """Chair: We can’t ship — not yet. It costs 40,000 euros.
Lead: No.
議長：五月四日に発売します。
"""


@pytest.mark.parametrize(
    ("name", "line", "time"),
    [
        ("zoom.vtt", 5, "0:00:04"),
        ("teams.vtt", 8, "0:00:04"),
        ("film.srt", 3, "0:00:04"),
        ("captions.txt", 2, "14:00:41"),
        ("plain.txt", 4, None),
    ],
)
def test_a_quote_across_cues_gets_its_line_time_and_speaker(workspace, name, line, time):
    source = find_quote(read(workspace, FORMATS[name]), "the  fourth\nof May")
    assert (source.excerpt, source.line, source.time, source.speaker) == (
        "the fourth of May",
        line,
        time,
        "Chair",
    )


def test_a_quote_late_in_a_turn_gets_the_place_of_its_own_cue(workspace):
    source = find_quote(read(workspace, FORMATS["zoom.vtt"]), "no later")
    assert (source.line, source.time) == (9, "0:00:06")
    assert (source.before, source.after[:12]) == ("Chair: We launch on the fourth of May & ", ".\nCafé Lead:")


@pytest.mark.parametrize(
    ("quote", "excerpt"),
    [
        ("“we can't ship - not yet”", "We can’t ship — not yet"),
        ("Chair: We can’t ship", "We can’t ship"),
        ("It costs 40,000 euros.", "It costs 40,000 euros."),
        ("No.", "No."),
        ("四日に発売", "四日に発売"),
    ],
)
def test_the_excerpt_is_the_documents_own_wording(workspace, quote, excerpt):
    assert find_quote(read(workspace, TEXT), quote).excerpt == excerpt


@pytest.mark.parametrize(
    "quote",
    [
        "We can ship",
        "We can",
        "It costs 40",
        "000 euros",
        "We can’t … yet",
        "Lead: It costs",
        "euros. No",
        "not",
        "",
        ".",
    ],
)
def test_words_that_nobody_said_are_not_found(workspace, quote):
    assert find_quote(read(workspace, TEXT), quote) is None


def test_lines_stay_right_after_secrets_are_removed(workspace):
    key = "\n".join(
        ["-----BEGIN " + "PRIVATE KEY-----", *["QUJD" * 16] * 5, "-----END " + "PRIVATE KEY-----"]
    )
    token = "ghp" + "_" + "a1B2" * 9
    text = f"Chair: Use\n{key}\nLead: And {token} is mine.\npassword: swordfish\nChair: We rotate both today."
    document = read(workspace, text)
    assert not any(secret in document.text for secret in ("QUJD", token, "swordfish"))
    assert find_quote(document, "And «redacted» is mine").line == 9
    source = find_quote(document, "We rotate both today")
    assert (source.line, source.speaker) == (11, "Chair")


def test_a_secret_that_only_joined_cues_reveal_is_removed_too(workspace):
    said = ["Chair: Set password:", "Chair: hunter2x9", "Lead: We rotate it today."]
    document = read(
        workspace, "".join(f"00:0{n}.000 --> 00:09.000\n{text}\n\n" for n, text in enumerate(said))
    )
    assert "hunter2x9" not in document.text
    source = find_quote(document, "We rotate it")
    assert (source.line, source.time, source.speaker) == (8, "0:00:02", "Lead")
