import re

import pytest

from backtrail.features.analysis.recursive_prompts import instructions
from backtrail.features.analysis.sandbox import Sandbox, SandboxLimits

DOCUMENTS = [{"id": "doc-1", "content": "Chair: Hello."}]


def sandbox(**limits):
    return Sandbox(DOCUMENTS, {"ping": lambda: "pong"}, SandboxLimits(**limits))


def test_variables_and_functions_outlive_an_error():
    with sandbox() as box:
        box.run("words = documents[0]['content'].split()\ndef last():\n    return words[-1]")
        failure = box.run("print('so far')\n1 / 0")
        assert failure.failed
        assert failure.output.startswith("so far\n")
        assert "ZeroDivisionError" in failure.output
        assert "SyntaxError" in box.run("def (").output
        assert box.run("last()") == ("Hello.", False)


@pytest.mark.parametrize(
    ("limits", "code", "error"),
    [
        ({"seconds": 1}, "while True:\n    pass", "Time"),
        ({"memory_bytes": 20 << 20}, "kept = []\nwhile True:\n    kept.append('x' * 100_000)", "MemoryError"),
    ],
)
def test_running_out_of_time_or_memory_restarts_it_with_the_documents(limits, code, error):
    with sandbox(**limits) as box:
        box.run("mine = 1")
        stopped = box.run(code)
        assert error in stopped.output
        assert "restarted" in stopped.output
        assert box.run("documents[0]['id']").output == "doc-1"
        assert "NameError" in box.run("mine").output


def test_long_output_keeps_its_start_and_end():
    with sandbox(output_characters=100) as box:
        output = box.run("for n in range(10_000):\n    print(n)").output
    assert output.startswith("0\n1\n")
    assert output.endswith("9999\n")
    assert "48,790 characters were cut" in output


def test_endless_host_calls_are_stopped():
    with sandbox(host_calls=20) as box:
        assert box.run("while True:\n    ping()").failed


def test_it_has_no_files_network_or_environment(home, monkeypatch):
    monkeypatch.setenv("PRIVATE", "private words")
    (path := home / "private.txt").write_text("private words")
    attempts = [
        f"open({str(path)!r}).read()",
        f"open({str(home / 'new.txt')!r}, 'w').write('x')",
        f"import os\nos.listdir({str(home)!r})",
        "import os\nos.environ['PRIVATE']",
        "import socket",
        "import subprocess",
        "import urllib",
    ]
    with sandbox() as box:
        outcomes = [box.run(code) for code in attempts]
    assert all(outcome.failed and "private words" not in outcome.output for outcome in outcomes)
    assert not (home / "new.txt").exists()


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("next(word for word in 'a bb'.split() if len(word) > 1)", "bb"),
        ("next((word for word in []), 'none')", "none"),
        ("import re\nfound = re.finditer('a', 'banana')\nnext(found).start(), next(found).start()", "(1, 3)"),
        ("next(enumerate('ab')), next(iter('cd'))", "((0, 'a'), 'c')"),
        ("try:\n    next(n for n in [])\nexcept StopIteration:\n    print('spent', end='')", "spent"),
    ],
)
def test_next_works_as_in_python(code, printed):
    with sandbox() as box:
        assert box.run(code) == (printed, False)


def test_the_prompt_names_what_the_sandbox_lacks_and_promises_only_what_it_has():
    prompt = instructions(None, sub_characters=1, sub_reply=1, sub_calls=1, steps=1, output=1)
    gaps = {
        "textwrap": "import textwrap",
        "difflib": "import difflib",
        "OrderedDict": "from collections import OrderedDict",
        "pattern.search(text, pos)": "re.compile('a').search('banana', 2)",
        "map(str.strip": "map(str.strip, [' a'])",
        "re.subn": "re.subn('a', 'b', 'a')",
    }
    promised = re.search(r"Import only (.*?):", prompt)[1].replace(" and", ",")
    with sandbox() as box:
        assert not box.run(f"import {promised}").failed
        assert [name for name, code in gaps.items() if box.run(code).failed and name not in prompt] == []
