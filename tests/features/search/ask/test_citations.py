import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.features.search.ask.citations import CheckedStream, check_citations


@pytest.mark.parametrize(
    ("written", "shown", "cited", "dropped"),
    [
        ("Redis [2], not files [9].", "Redis [2], not files.", [2], [9]),
        ("Both [1, 7; 3] and[4][1].", "Both [1][3] and[1].", [1, 3], [4, 7]),
        ("All [2-4] or none [0].", "All [2][3] or none.", [2, 3], [0, 4]),
        ("See [^1], [Passage 2] and 【3】【8】", "See [1], [2] and [3]", [1, 2, 3], [8]),
        ("Use `rows[9]`, argv[0] and\n```\nx = [7]\n```", None, [], []),
        ("A stray ` hides nothing [9]", "A stray ` hides nothing", [], [9]),
        ("A [note] and [1-999999999]", "A [note] and [1]", [1], [999999999]),
    ],
)
def test_marks_are_checked_against_the_passages(written, shown, cited, dropped):
    assert check_citations(written, 3) == (shown or written, cited, dropped)


@given(
    st.lists(
        st.sampled_from(["[", "]", "1", "9", "0", ", ", " ", "word", "`", "\n```\n", "\n", "[9]", "[1]"])
    )
)
def test_streamed_text_equals_the_checked_answer_however_it_is_split(pieces):
    shown = []
    stream = CheckedStream(3, shown.append)
    for piece in pieces:
        stream(piece)
    stream.finish()
    assert "".join(shown) == check_citations("".join(pieces), 3).text
