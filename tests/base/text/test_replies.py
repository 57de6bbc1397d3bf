import pytest

from backtrail.base.text.replies import closing_question, gist


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (
            "The export now streams its rows.\n\nChanges:\n- `a.py`: reads\n- `b.py`: writes"
            "\n\nRun it:\n```\nx\ny\n```",
            "The export now streams its rows. Changes: `a.py`: reads; `b.py`: writes.",
        ),
        ("Here is the diff:\n```\n-a\n+b\n```\nThe total is right now.", "The total is right now."),
        ("## Summary\n\n- Added the cache\n- Fixed the key", "Added the cache. Fixed the key."),
        (
            f"The pipeline ran from start to end:\n- Tests passed\n- Signing failed, {'since ' * 30}",
            "The pipeline ran from start to end. Tests passed. […]",
        ),
        ("It is short enough now. If you want a little more:\n```\na\nb\n```", "It is short enough now."),
        ("Start it with:\n```sh\nmake run\n```", "Start it with `make run`."),
        ("**Fixed.** See [the guide](https://example.com/a).", "Fixed. See the guide."),
    ],
)
def test_a_reply_is_quoted_in_whole_sentences(reply, said):
    assert gist(reply, 200) == said


@pytest.mark.parametrize(
    ("reply", "question"),
    [
        ("It works. I could add an index. Want me to?", "I could add an index. Want me to?"),
        ("It works. Should I open a pull request?", "Should I open a pull request?"),
        ("Want me to:\n1. Keep it\n2. Drop it", "Want me to: Keep it; Drop it"),
        ("Shall I push? If so, to which branch?", "Shall I push? If so, to which branch?"),
        ("Why did it fail? The key was stale. It is fixed.", None),
        ("Done.\n```sql\nSELECT * FROM a WHERE id = ?\n```", None),
    ],
)
def test_a_closing_question_comes_with_what_it_offers(reply, question):
    assert closing_question(reply) == question
