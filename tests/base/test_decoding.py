import pytest

from backtrail.base.text.decoding import decode_saved, decode_utf8


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Иван: Привет, мы решили оставить базу данных как есть.\n", "cp1251"),
        ("José: “We keep SQLite” – it’s £5…\n", "cp1252"),
        ("Ana: São Paulo é onde a ação está.\n", "cp1252"),
        ("café\n", "cp1252"),
        ("We asked Müller about the budget, and the answer was that it stays as it is.\n", "cp1252"),
        ("Νίκος: Αποφασίσαμε να κρατήσουμε τη βάση δεδομένων.\n", "cp1253"),
        ("田中: 予算は来週決めます。よろしくお願いします。\n", "cp932"),
        ("王伟：我们决定下周发布新版本，请大家准备。\n", "gb18030"),
        ("# coding: latin-1\n┌──┐ é ✓ 🎉\n", "utf-8"),
        ("", "utf-8"),
    ],
)
def test_a_saved_file_reads_as_it_was_typed(text, encoding):
    assert decode_saved(text.replace("\n", "\r\n").encode(encoding)) == text


def test_a_damaged_byte_in_an_agents_file_costs_one_character():
    assert decode_utf8("\ufeffcafé\r\n".encode() + b"\xff!") == "café\n\ufffd!"
