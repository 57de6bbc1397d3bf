import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.base.text.json_syntax import parse
from backtrail.features.memory.install.servers import edit_json_server, edit_toml_server

ENTRY = {"command": '/opt/a "b"/backtrail', "args": ["mcp"], "env": {"BACKTRAIL_HOME": "/é"}}

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('ab"\\/*,{}\né'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/"), inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(st.text("ab/"), values, max_size=3)


@given(settings=objects, others=objects, indent=st.sampled_from([None, 2, 4, "\t"]))
def test_any_json_file_gains_the_entry_and_loses_it_again(settings, others, indent):
    settings = ({"mcpServers": others} if others else {}) | settings
    text = json.dumps(settings, indent=indent)

    added = edit_json_server(text, "mcpServers", ENTRY)

    assert json.loads(added) == settings | {"mcpServers": others | {"backtrail": ENTRY}}
    assert edit_json_server(added, "mcpServers", ENTRY) == added
    assert edit_json_server(added, "mcpServers", None) == text


@pytest.mark.parametrize(
    "text",
    [
        '// top\n{\n  "mcpServers": {\n    "a": {"url": "http://x/*y*/"} // about a\n  } /* end */\n}\n',
        '{\r\n  "mcpServers": {\r\n    "a": {},\r\n    // "b": {},\r\n  },\r\n}\r\n',
        '{\n  "mcpServers": {\n    // none yet\n  }\n}',
        '{"mcpServers": {"a": {} // about a\n}}',
        '{"mcpServers": {"a": 1.50e3 /* about a */}}',
        '{"mcpServers": {"stale": {}}, "mcpServers": {"a": {}}}',
    ],
)
def test_json_comments_and_layout_stay(text):
    added = edit_json_server(text, "mcpServers", ENTRY)

    assert parse(added, 9).value["mcpServers"] == parse(text, 9).value["mcpServers"] | {"backtrail": ENTRY}
    assert edit_json_server(added, "mcpServers", None) == text


def test_removing_an_entry_from_the_middle_keeps_the_comments_around_it():
    text = '{"mcpServers": {\n  "a": 1, // about a\n  "backtrail": {}, "b": 2\n}}'

    assert (
        edit_json_server(text, "mcpServers", None) == '{"mcpServers": {\n  "a": 1, // about a\n   "b": 2\n}}'
    )


def test_mixed_line_ends_in_toml_stay_as_they_are():
    text = "a = 1\r\nb = 2\n"

    assert edit_toml_server(edit_toml_server(text, "mcp_servers", ENTRY), "mcp_servers", None) == text


@pytest.mark.parametrize("text", ["", " \n", '{"mcpServers": null}', '{"mcpServers": {/* c */}}'])
def test_an_empty_file_or_table_is_filled(text):
    assert parse(edit_json_server(text, "mcpServers", ENTRY), 9).value == {"mcpServers": {"backtrail": ENTRY}}


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "x" # kept',
        '[mcp_servers.a]\ncommand = "a"\n\n# kept\n[tui]\nx = 1\n',
        'mcp_servers = { a = { command = "a" } } # kept\n',
        'mcp_servers.a.command = "a" # kept\n[tui]\n',
        '[mcp_servers]\nbacktrail = { command = "old" }\n# kept\na = { command = "a" }\n',
        '[mcp_servers."backtrail"]\ncommand = "old"\nargs = [\n  "mcp",\n]\n\n# kept\n[t]\n[mcp_servers.a]\n',
        'prompt = """\n[mcp_servers.backtrail]\nnot a table\n"""\n# kept\n',
    ],
)
def test_any_toml_layout_gains_the_entry_and_loses_it_again(text):
    settings = tomllib.loads(text)
    others = {name: value for name, value in settings.pop("mcp_servers", {}).items() if name != "backtrail"}

    added = edit_toml_server(text, "mcp_servers", ENTRY)
    removed = edit_toml_server(added, "mcp_servers", None)

    assert tomllib.loads(added) == settings | {"mcp_servers": others | {"backtrail": ENTRY}}
    assert edit_toml_server(added, "mcp_servers", ENTRY) == added
    assert {"mcp_servers": {}} | tomllib.loads(removed) == settings | {"mcp_servers": others}
    assert added.count("# kept") == removed.count("# kept") == text.count("# kept")
