"""No released name disappears. At a release, WRITE_INTERFACE=1 adds that release's names to the list."""

import asyncio
import inspect
import os
from pathlib import Path

import click
from msgspec import Struct

import backtrail
from backtrail import sources
from backtrail.cli.main import backtrail as main
from backtrail.mcp.server import build_server
from backtrail.web.app import ROUTES

RELEASED = Path(__file__).with_name("released-interface.txt")
IS_WRITING = bool(os.environ.get("WRITE_INTERFACE"))
# Their keys are data, not names.
OPEN_ENDED = ("metadata", "counts")


def commands(command, path="backtrail"):
    yield f"command {path}"
    for option in command.params:
        if isinstance(option, click.Option):
            yield from (f"flag {path} {name}" for name in (*option.opts, *option.secondary_opts))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def routes():
    for route in ROUTES:
        yield from (f"route {method} {route.path}" for method in route.methods - {"HEAD"})


def mcp_tools():
    for tool in asyncio.run(build_server().list_tools()):
        yield f"mcp {tool.name}"
        yield from (f"mcp {tool.name} {argument}" for argument in tool.input_schema["properties"])


def python_names(value, path):
    yield f"python {path}"
    if inspect.isfunction(value):
        yield from (f"python {path}({name})" for name in inspect.signature(value).parameters)
    elif inspect.isclass(value) and issubclass(value, Struct):
        # Plugins pass fields by position too.
        for place, (name, parameter) in enumerate(inspect.signature(value).parameters.items()):
            yield f"python {path}.{name}" + (
                "" if parameter.kind is parameter.KEYWORD_ONLY else f" at {place}"
            )
    if inspect.isclass(value) and not issubclass(value, Exception):
        for name, member in vars(value).items():
            if not name.startswith("_"):
                yield from python_names(member, f"{path}.{name}")


def fields(value, path):
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, item in value.items():
            yield f"json {path}.{name}"
            if name not in OPEN_ENDED:
                yield from fields(item, f"{path}.{name}")


def json_fields(history, cli):
    shop = history.repository()
    session = history.claude("Cache the rates", cwd=shop).edit(str(shop / "rates.py"))
    session.plan("# Cache\n1. Add `rates.py`").todos(expiry="pending").reply("Cached.")
    history.run_claude(session, "waiting", "permission prompt")
    other = history.codex("Fix the totals", "Fixed.", cwd=shop)
    (meeting := history.home / "2026-03-01 meeting.txt").write_text("Chair: We ship.\nHost: Agreed.\n")
    for arguments in (
        ["index", "--no-embed"],
        ["recap", "--no-llm"],
        ["list"],
        ["show", session.id, "--tools"],
        ["status"],
        ["search", "rates", "--no-llm"],
        ["ask", "rates", "--no-llm"],
        ["blame", "rates.py"],
        ["resume", other.id],
        ["handoff", session.id],
        ["pin", session.id],
        ["pins"],
        ["unpin", session.id],
        ["rename", session.id, "Rates"],
        ["done", other.id],
        ["snooze", other.id],
        ["context"],
        ["sources"],
        ["analyse", str(meeting), "--dry-run"],
        ["install", "codex", "--dry-run"],
        ["backup", str(history.home / "copy.db")],
        ["prune", "--dry-run"],
        ["forget", other.id, "--dry-run"],
    ):
        yield from fields(cli.json(*arguments), arguments[0])


def test_every_released_name_is_still_there(history, cli):
    names = {*commands(main), *routes(), *mcp_tools(), *json_fields(history, cli)}
    for module, exported in ((backtrail, backtrail.__all__), (sources, dir(sources))):
        for name in exported:
            names.update(python_names(getattr(module, name), f"{module.__name__}.{name}"))
    released = set(RELEASED.read_text().splitlines())
    if IS_WRITING:
        RELEASED.write_text("".join(f"{name}\n" for name in sorted(names | released)))

    assert sorted(released - names) == []
