import re

from backtrail.base.text import terms


def test_the_quick_check_knows_every_script_that_has_no_spaces():
    unspaced = re.findall(f"[{terms._UNSPACED}]", "".join(map(chr, range(0x10000))))

    assert len(unspaced) > 30_000
    assert all(map(terms.is_unspaced, unspaced))


def test_words_split_alike_with_and_without_such_a_script():
    text = "Crème — cre\u0300me «brûlée» → a_b"

    assert terms.words(text) == ["Crème", "cre\u0300me", "brûlée", "a", "b"]
    assert terms.words(f"{text}连接") == [*terms.words(text), "连", "接"]
