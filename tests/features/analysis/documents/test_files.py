import os
import random

import pytest

from backtrail.errors import InputError
from backtrail.features.analysis.corpus import gather
from backtrail.features.analysis.documents import files, word
from tests.support.meetings import FORMATS, TURNS, word_file, write, zipped

BODY = "word/document.xml"
BAD = {
    "report.txt": (b"%PDF-1.7 text", "PDF, which is unsupported"),
    "old.doc": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old .doc"),
    "call.m4a": (b"\0\0\0\x20ftypM4A ", "audio or video"),
    "notes.rtf": (rb"{\rtf1 hello}", "RTF"),
    "noise.txt": (random.Random(1).randbytes(3000), "binary"),
    "zeros.txt": (bytes(3000), "binary"),
    "empty.txt": (b"", "empty"),
    "blank.txt": (" \n\n".encode("utf-16"), "empty"),
    "silent.vtt": (b"WEBVTT\n\n", "empty"),
    "sheet.docx": (zipped("xl/workbook.xml", "<a/>"), "not a Word document"),
    "cut.docx": (word_file(["Chair: Hello."])[:900], "damaged"),
    "entities.docx": (zipped(BODY, '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'.encode("utf-16")), "DTD"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_file_that_cannot_be_read_is_named_with_the_reason(workspace, home, name):
    content, reason = BAD[name]
    with pytest.raises(InputError, match=f"{name}: .*{reason}"):
        gather(workspace, [write(home / name, content)])


def test_an_oversized_file_is_refused_before_it_is_read(cli, home):
    with write(home / "huge.txt", "Chair: Hello.\n" * 400).open("r+b") as file:
        file.truncate(files.MAX_FILE_BYTES * 100)
    error = cli.json("analyse", "huge.txt", "--dry-run", code=2)["error"]
    assert "huge.txt: it is too large: 6,400.0 MB, over the limit of 64 MB" in error


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (word, "MAX_UNPACKED_BYTES", "unpacks to more than"),
        (files, "MAX_TOTAL_CHARACTERS", "MB of text"),
        (files, "MAX_FILES", "smaller folder"),
    ],
)
def test_other_limits(workspace, home, monkeypatch, module, limit, message):
    for name in "ab":
        write(home / f"m/{name}.docx", word_file(["Chair: Hello."]))
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=message):
        gather(workspace, [home / "m"])


def test_a_folder_is_read_to_any_depth_and_what_is_left_out_is_named(cli, home):
    folder = home / "Zoom"
    for meeting in ("2026-03-16 09.00.00 Review", "2026-03-09 14.00.12 Kickoff"):
        write(folder / meeting / "captions.txt", FORMATS["captions.txt"])
    write(folder / "slides.pdf", b"%PDF-1.7")
    write(folder / "script.py", "print('hello')")
    write(folder / ".hidden.txt", "Chair: Hidden.")
    write(folder / "~$lock.docx", b"\x05lock")
    os.mkfifo(folder / "pipe.txt")
    (folder / "gone.txt").symlink_to("nowhere")
    (folder / "loop").symlink_to(folder)

    shown = cli.json("analyse", folder, folder / "2026-03-16 09.00.00 Review", "--dry-run")

    assert [(item["name"], item["date"]) for item in shown["documents"]] == [
        ("2026-03-09 14.00.12 Kickoff/captions.txt", "2026-03-09"),
        ("2026-03-16 09.00.00 Review/captions.txt", "2026-03-16"),
    ]
    assert [(turn["speaker"], turn["text"]) for turn in shown["documents"][0]["turns"]] == TURNS
    assert [file["name"] for file in shown["skipped"]] == ["gone.txt", "pipe.txt", "script.py", "slides.pdf"]
    plain = cli.run("analyse", folder, "--dry-run")
    assert "Skipped slides.pdf: it is PDF" in plain.stderr
    assert "zoom captions, 3 turns" in plain.stdout


def test_files_of_one_name_are_told_apart_by_their_folders(workspace, home):
    paths = [write(home / folder / "captions.txt", FORMATS["captions.txt"]) for folder in "ab"]
    assert [item.name for item in gather(workspace, paths).documents] == ["a/captions.txt", "b/captions.txt"]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ([], "nothing to analyse"),
        (["typo"], "no file or folder 'typo'"),
        ([""], "no file"),
        (["."], "it is empty"),
    ],
)
def test_naming_nothing_readable_is_an_error(workspace, paths, message):
    with pytest.raises(InputError, match=message):
        gather(workspace, paths)
