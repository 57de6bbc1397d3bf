import json

import pytest

from tests.support.editors import sql
from tests.support.recorded_agents import DAMAGED, ZedThread
from tests.support.terminal_agents import read, said


def test_a_damaged_thread_costs_only_itself(home):
    damaged, whole = ZedThread(home).prompt(DAMAGED), ZedThread(home).prompt("hello")
    shown = read(whole)
    assert said(shown) == ["hello"]
    assert f"{damaged.id} is damaged" in shown["warnings"][0]


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ("```\n1 passed\n```", "ok"),
        ('Command "make \\\n all" failed with exit code 2.\n\n```\nno rule\n```', "failed"),
        ('Command "make" timed out. No output was captured.', "failed"),
        ("The user stopped this command. No output was captured before stopping.", "failed"),
    ],
)
def test_only_its_words_say_that_a_command_failed(result, status, home):
    (_, command) = read(ZedThread(home).prompt("build").shell("make", result))["turns"]
    assert (command["status"], command["refused"], "```" in command["output"]) == (status, False, False)


def test_an_attached_file_gives_its_name_and_not_its_text(home):
    mention = {"Mention": {"uri": {"File": {"abs_path": "/code/shop/cart.py"}}, "content": "total = 1"}}
    thread = ZedThread(home).add({"User": {"content": [{"Text": "explain "}, mention]}}, "Resume")
    assert said(read(thread)) == ["explain @cart.py"]


def test_a_thread_of_the_older_layout_keeps_its_turns_when_zed_upgrades_it(home):
    thread = ZedThread(home).prompt("hi").reply("Hello.")
    messages = [
        {"role": role, "segments": [{"type": "text", "text": text}], "context": "A whole file"}
        for role, text in (("user", "hi"), ("assistant", "Hello."))
    ]
    sql(thread.path, "UPDATE threads SET data_type = 'json', data = ?", json.dumps({"messages": messages}))
    before = read(thread)
    thread.save()

    assert said(before) == ["hi", "Hello."]
    assert read(thread)["turns"] == before["turns"]
