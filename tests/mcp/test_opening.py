"""After a change to a tool, WRITE_OPENING=1 records the SDK's answers again."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from backtrail.mcp.opening import RECORD, VERSION_KEY

IS_WRITING = bool(os.environ.get("WRITE_OPENING"))
LISTS = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")
SDK_ALONE = ("-c", "from backtrail.mcp.server import build_server; build_server().run()")
BACKTRAIL = ("-X", "importtime", "-m", "backtrail", "mcp")


def hello(version):
    client = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    return [("initialize", client), ("notifications/initialized", {})]


def stateless(method, **params):
    meta = {VERSION_KEY: MODERN_PROTOCOL_VERSIONS[-1], "io.modelcontextprotocol/clientCapabilities": {}}
    return method, {**params, "_meta": meta}


HANDSHAKE = [*hello(HANDSHAKE_PROTOCOL_VERSIONS[-1]), *((method, {}) for method in (*LISTS, "ping"))]
STATELESS = [stateless(method) for method in ("server/discover", *LISTS)]


@pytest.fixture
def talk(tmp_path):
    """Each request's result or error, and whether the SDK was loaded."""

    def answers(server, messages):
        results = {}
        with (
            open(tmp_path / "stderr", "w") as log,
            subprocess.Popen(
                [sys.executable, *server], stdin=-1, stdout=-1, stderr=log, text=True
            ) as process,
        ):
            for number, (method, params) in enumerate(messages):
                request = {} if method.startswith("notifications/") else {"id": number}
                line = json.dumps({"jsonrpc": "2.0", **request, "method": method, "params": params})
                print(line, file=process.stdin, flush=True)
                if request:
                    reply = json.loads(process.stdout.readline())
                    assert reply["id"] == number
                    results[method] = reply.get("result", reply.get("error"))
            assert process.communicate()[0] == ""
        assert process.returncode == 0
        return results, " mcp.server\n" in (tmp_path / "stderr").read_text()

    return answers


def test_the_opening_is_answered_as_the_sdk_would_without_loading_it(talk):
    expected = [talk(SDK_ALONE, messages)[0] for messages in (HANDSHAKE, STATELESS)]
    if IS_WRITING:
        write_record(*expected)

    for messages, results in zip((HANDSHAKE, STATELESS), expected, strict=True):
        assert talk(BACKTRAIL, messages) == (results, False), __doc__
    assert not expected[1]["server/discover"]["capabilities"]["tools"].get("listChanged")


def write_record(with_handshake, without):
    def era(versions, results):
        return {
            "versions": versions,
            "results": results | {"tools/list": results["tools/list"] | {"tools": []}},
        }

    eras = {
        "handshake": era(HANDSHAKE_PROTOCOL_VERSIONS, with_handshake),
        "stateless": era(MODERN_PROTOCOL_VERSIONS, without),
    }
    head = "".join(f'"{name}": {json.dumps(value)},\n' for name, value in eras.items())
    tools = ",\n".join(map(json.dumps, with_handshake["tools/list"]["tools"]))
    Path(RECORD).write_text(f'{{\n{head}"tools": [\n{tools}\n]}}\n')


def test_the_sdk_takes_over_unseen_at_the_first_call(talk):
    call = {"name": "create_note", "arguments": {"content": "We keep SQLite. " * 20_000}}
    messages = [*hello("2031-01-01"), ("tools/list", {}), ("tools/call", call), ("ping", {}), ("nope", {})]

    results, has_loaded = talk(BACKTRAIL, messages)

    assert has_loaded
    assert results["initialize"]["protocolVersion"] == HANDSHAKE_PROTOCOL_VERSIONS[-1]
    assert Path(results["tools/call"]["structuredContent"]["path"]).read_text().count("SQLite") == 20_000
    assert (results["ping"], results["nope"]["code"]) == ({}, -32601)
