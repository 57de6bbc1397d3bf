import time

import pytest

from backtrail.core.workspace import Workspace
from backtrail.sources.agents import aider
from backtrail.store.sessions import every_session
from tests.support.editors import write
from tests.support.terminal_agents import read, said, work

HISTORY = ".aider.chat.history.md"
TOKENS = "> Tokens: 4.6k sent, 300 cache write, 3.0k cache hit, 41 received.\nCost: $0.01 message.  \n"


def start(at="2026-03-01 10:00:00", flags=""):
    return f"\n# aider chat started at {at}\n\n> /bin/aider{flags}  \n> Model: m1 with diff edit format  \n"


def typed(text):
    return "\n" + "".join(f"#### {line}  \n" for line in text.split("\n"))


def reply(text):
    return f"\n{text}\n\n{TOKENS}"


def notices(*lines):
    return "".join(f"> {line}  \n" for line in lines)


def block(path, old, new):
    return f"{path}\n```python\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```"


def inputs(*lines):
    return "".join(f"\n# 2026-03-01 10:{minute:02}:30.000000\n+{line}\n" for minute, line in enumerate(lines))


@pytest.fixture
def project(home, configure):
    configure('[[roots]]\npath = "~/code"\nsource = "aider"\n')
    return home / "code/shop"


def chats():
    with Workspace() as workspace:
        workspace.refresh()
        rows = [row for row in every_session(workspace.store) if row.source == "aider"]
    return [read(row.id) for row in sorted(rows, key=lambda row: row.created_at)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_chat_gives_its_prompts_edits_commits_and_tokens(project, newline):
    answer = "#### A heading\n\n> a quote\n\n" + block("cart.py", "total = 1\n", "total = 2\n")
    content = start() + typed("raise it\nby one") + reply(answer)
    content += notices("Applied edit to cart.py", "Commit 9ed7945 fix: raise the total", "Running pytest")
    content += notices("Added 2 lines of output to the chat.") + typed("/exit")
    write(project / HISTORY, "").write_bytes(content.replace("\n", newline).encode())

    (shown,) = chats()

    assert said(shown) == ["raise it\nby one", answer, "cart.py", "pytest", "/exit"]
    assert (shown["cwd"], shown["ending"]) == (str(project), "finished")
    assert shown["resume_command"].endswith("aider --restore-chat-history")
    assert work(shown["id"]) == (
        [(f"{project}/cart.py", ["-total = 1", "+total = 2"])],
        {"input": 1000, "output": 41, "cache_read": 3000, "cache_write": 300},
    )
    with Workspace() as workspace:
        assert workspace.store.rows("SELECT hash FROM commits") == [("9ed7945",)]


def test_each_start_with_a_prompt_is_a_session_that_keeps_its_id_as_the_file_grows(project):
    content = start() + typed("/ask why?") + typed("why?") + reply("Because.")
    content += start("2026-03-01 11:00:00") + typed("/exit")
    write(project / HISTORY, content)
    (first,) = chats()

    write(project / HISTORY, content + start("2026-03-02 09:00:00") + typed("again") + "\nHalf a rep")

    assert [(each["id"] == first["id"], said(each)) for each in chats()] == [
        (True, ["why?", "Because."]),
        (False, ["again", "Half a rep"]),
    ]


@pytest.mark.parametrize(
    ("answer", "changed"),
    [
        ("src/cart.py\n```python\ntotal = 2\n```", ["+total = 2"]),
        ("```diff\n--- src/cart.py\n+++ src/cart.py\n@@ ... @@\n-a\n+b\n```", ["-a", "+b"]),
        ("```\nsrc/cart.py\n<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n```", ["-a", "+b"]),
    ],
)
def test_the_other_edit_formats_give_a_diff_too(project, answer, changed):
    write(project / HISTORY, start() + typed("edit") + reply(answer) + notices("Applied edit to src/cart.py"))
    assert work(chats()[0]["id"])[0] == [(f"{project}/src/cart.py", changed)]


def test_when_one_block_fails_the_others_count_as_applied(project):
    good, bad = block("cart.py", "a\n", "b\n"), block("README.md", "x\n", "y\n")
    report = (
        "> # 1 SEARCH/REPLACE block failed to match!\n\n## This SEARCH block failed to match in README.md\n"
        "<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n\n"
        "# The other 1 SEARCH/REPLACE block were applied successfully.\nDon't re-send them.  \n"
    )
    write(project / HISTORY, start() + typed("edit") + reply(f"{good}\n\n{bad}") + report + reply("Done."))

    (shown,) = chats()

    assert (said(shown, status="ok"), said(shown, status="failed")) == (["cart.py"], ["README.md"])
    assert said(shown)[-1] == "Done."


@pytest.mark.parametrize(
    ("flags", "answers", "refused"),
    [
        ("", ["clean", "n"], ["rm -rf build"]),
        ("", [], ["rm -rf build"]),
        ("", ["clean", "something else", "n"], []),
        (" --yes-always", [], []),
    ],
)
def test_a_no_is_a_refusal_only_if_the_person_typed_it(project, flags, answers, refused):
    question = notices("rm -rf build", "Run shell command? (Y)es/(N)o/(D)on't ask again [Yes]: n")
    write(project / HISTORY, start(flags=flags) + typed("clean") + reply("Run this.") + question)
    write(project / ".aider.input.history", inputs(*answers))
    assert said(chats()[0], refused=True) == refused


def test_times_come_from_the_input_history_in_this_machine_s_zone(project, monkeypatch, request):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        write(project / HISTORY, start() + typed("one") + reply("1") + typed("two") + reply("2"))
        write(project / ".aider.input.history", inputs("one", "two"))
        (shown,) = chats()
    assert (shown["created_at"][:19], shown["updated_at"][:19]) == (
        "2026-03-01T01:00:00",
        "2026-03-01T01:01:30",
    )


def test_damaged_bytes_cost_only_their_place(project):
    content = (start() + typed("first") + reply("GARBLED") + typed("second") + reply("Fine.")).encode()
    write(project / HISTORY, "").write_bytes(content.replace(b"GARBLED", b"\xff\xfe\0\0"))
    assert said(chats()[0], role="user") == ["first", "second"]


def test_projects_known_from_other_agents_are_searched_and_the_rest_of_the_home_is_not(home, history):
    known = history.project()
    history.claude("hello", "Hi.", cwd=known)
    write(known / HISTORY, start() + typed("in a known project"))
    write(home / "elsewhere" / HISTORY, start() + typed("in an unknown one"))
    assert [said(each) for each in chats()] == [["in a known project"]]


def test_an_unchanged_file_is_not_opened_again(project, monkeypatch):
    write(project / HISTORY, start() + typed("one"))
    chats()
    aider._chats.cache_clear()
    monkeypatch.setattr(aider, "read_side_text", lambda *_: pytest.fail("it was opened"))
    assert [(said(each), each["warnings"]) for each in chats()] == [(["one"], [])]


def test_doctor_notices_a_history_without_headings(project):
    write(project / HISTORY, "# a chat began\n" + typed("one"))
    with Workspace() as workspace:
        checks = [check for source in workspace.sources.present() for check in source.checks()]
    assert [(check.status, str(project) in check.detail) for check in checks] == [("fail", True)]
