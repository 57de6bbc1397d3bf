import json
import os
import subprocess
import sys

import pytest

from backtrail.sources.readers.jsonl import MAX_LINE_BYTES
from tests.support.sandbox import snapshot, texts

both_agents = pytest.mark.parametrize("agent", ["claude", "codex"])


@both_agents
@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\n\n  \n"),
        lambda data: data.rstrip(b"\n"),
        lambda data: data.replace(b"\n", b"\n\0\0\0\0"),
    ],
    ids=["bom", "crlf", "blank lines", "no final newline", "nul padding"],
)
def test_a_resaved_file_reads_like_a_clean_one(history, cli, agent, resave):
    session = getattr(history, agent)("Café one", "Two").prompt("Three")
    session.path.write_bytes(resave(session.path.read_bytes()))
    assert cli.json("list")["warnings"] == []
    shown = cli.show(session)
    assert ([turn["text"] for turn in shown["turns"]], shown["cwd"]) == (
        ["Café one", "Two", "Three"],
        session.cwd,
    )


@both_agents
@pytest.mark.parametrize(
    ("raw", "read"),
    [
        (rb"\ud83d", "\ufffd"),
        (rb"\udcb2", "\ufffd"),
        (rb"\ud83d\ude00", "😀"),
        (b"\xff", "\ufffd"),
        ("\u2028\u2029".encode(), "\u2028\u2029"),
        ("\u0085".encode(), ""),
        (rb"\u001b[31m\u0000", ""),
    ],
)
def test_odd_characters_lose_no_message(history, cli, agent, raw, read):
    session = getattr(history, agent)("a@@b", "Reply")
    session.path.write_bytes(session.path.read_bytes().replace(b"@@", raw))
    assert cli.json("recap")["warnings"] == []
    assert texts(cli.show(session), "user") == [f"a{read}b"]


def test_a_half_written_line_is_read_once_it_is_complete(history, cli):
    session = history.claude("Cache the rates")
    line = (
        json.dumps(session.assistant_row({"type": "text", "text": "Ajouté"}), ensure_ascii=False).encode()
        + b"\n"
    )
    inside_a_character = line.index("é".encode()) + 1

    session.append(line[:inside_a_character])
    assert cli.json("list")["warnings"] == []
    assert texts(cli.show(session), "assistant") == []

    assert texts(cli.show(session.append(line[inside_a_character:])), "assistant") == ["Ajouté"]


@pytest.mark.parametrize(
    "cut", ['{"type": "user", "uuid": "12', '{"type": "user", "message": {"content": "a", ']
)
def test_the_record_after_a_crash_shares_its_line_and_is_kept(history, cli, cut):
    session = history.claude("Before").append(cut).prompt("After")
    assert texts(cli.show(session), "user") == ["Before", "After"]


@both_agents
def test_broken_and_unknown_records_cost_only_themselves_and_are_counted(history, cli, agent):
    session = getattr(history, agent)("Before")
    session.append("not json\n[1, 2]\nnull\n").write({"type": "hologram"}).write({"type": ["odd"]})
    session.append('{"type": "user", "message": ' + "[" * 200_000 + "]" * 200_000 + "}\n")
    session.prompt("After")

    [warning] = cli.json("list")["warnings"]

    assert "skipped 6 records" in warning
    assert "1 of unknown type 'hologram'" in warning
    assert "1 too deeply nested" in warning
    assert texts(cli.show(session), "user") == ["Before", "After"]


def test_fields_of_the_wrong_type_are_coerced(history, cli):
    session = history.claude("Before")
    session.prompt("Odd fields", isMeta={"a": 1}, timestamp=[], uuid=5, cwd=None, gitBranch=7, origin="x")
    session.prompt([None, 3, {"type": "text"}, {"type": "text", "text": "Odd blocks"}], timestamp="9999-99")
    session.write(
        session.assistant_row(
            {"type": "tool_use", "name": "TodoWrite", "input": {"todos": [1, {"content": None}]}}
        )
    )
    shown = cli.show(session)
    assert (texts(shown, "user"), shown["todos"]) == (["Before", "Odd fields", "Odd blocks"], [])


def test_a_line_past_the_limit_is_skipped_in_bounded_memory(history, cli):
    session = history.claude("Before").append('{"type": "user", "message": {"content": "')
    for _ in range(6):
        session.append(b"x" * MAX_LINE_BYTES)
    session.append('"}}\n').prompt("After")
    measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:])"
    measure += "; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"

    done = subprocess.run([sys.executable, "-c", measure, *cli.argv, "index"], capture_output=True, text=True)

    assert "1 over 64 MB" in done.stderr
    assert int(done.stdout.split()[-1]) * (1 if sys.platform == "darwin" else 1024) < 4 * MAX_LINE_BYTES
    assert texts(cli.show(session), "user") == ["Before", "After"]
    session.path.unlink()


def test_unreadable_files_cost_only_themselves(history, cli):
    good = history.claude("Good")
    good.path.with_name("folder.jsonl").mkdir()
    good.path.with_name("loop.jsonl").symlink_to("loop.jsonl")
    good.path.with_name("empty.jsonl").touch()
    good.path.with_name("--dangerous.jsonl").write_bytes(good.path.read_bytes())
    good.path.with_name(os.fsdecode(b"\xff.jsonl")).touch()
    os.mkfifo(good.path.with_name("pipe.jsonl"))

    listed = cli.json("list")

    assert [session["id"] for session in listed["sessions"]] == [good.id]
    assert len(listed["warnings"]) == 5


def test_a_folder_that_cannot_be_listed_is_not_an_empty_source(history, cli):
    session = history.claude("Kept")
    cli.run("index")
    session.path.parent.rename(history.home / "moved")
    session.path.parent.symlink_to(session.path.parent)
    listed = cli.json("list")
    assert listed["sessions"][0]["resumable"]
    assert "cannot list" in listed["warnings"][0]


def test_nothing_in_an_agents_folder_or_a_repository_changes(history, cli, home):
    repository = history.repository()
    session = history.claude("Edit it", cwd=repository).edit("README.md")
    history.run_claude(session, "busy")
    history.codex("Other", "Done.", cwd=repository)
    os.utime(repository / "README.md", (1, 1))  # a plain `git status` would now rewrite the index
    before = snapshot(home)
    for command in (
        ["recap", "--no-open"],
        ["list"],
        ["show", session.id],
        ["index", "--full"],
        ["done", session.id],
    ):
        cli.run(*command)
    assert snapshot(home) == before
