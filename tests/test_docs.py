"""The manual and the help cover everything that the product offers."""

import re

import click
import pytest
from msgspec import structs

from backtrail import Backtrail
from backtrail.base.config import Settings
from backtrail.cli.main import backtrail
from backtrail.model import Session
from tests.support.sandbox import REPOSITORY

DOCS = REPOSITORY / "docs"
PAGES = sorted([*REPOSITORY.glob("*.md"), *DOCS.glob("*.md")])
CONTEXT = click.Context(backtrail)
COMMANDS = {name: backtrail.get_command(CONTEXT, name) for name in backtrail.list_commands(CONTEXT)}
EXPLAINED_ONCE = {"--help", "--json", "--verbose"}


def read(page):
    return (DOCS / page).read_text("utf-8")


def with_subcommands(command, path):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from with_subcommands(child, (*path, name))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_its_flags_are_in_the_manual(name):
    row = re.search(rf"(?m)^\|.*\[`{name}`\]\(.*", read("commands.md"))
    assert row, f"docs/commands.md does not list {name}"
    text = "".join(read(page or "commands.md") for page in re.findall(r"\]\(([^#)]*)", row[0]))
    flags = [
        option.opts
        for _, command in with_subcommands(COMMANDS[name], ())
        for option in command.params
        if isinstance(option, click.Option) and not option.hidden and not EXPLAINED_ONCE & set(option.opts)
    ]

    assert [names for names in flags if not any(re.search(rf"{each}(?![\w-])", text) for each in names)] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_of_its_own_command(name):
    for path, command in with_subcommands(COMMANDS[name], (name,)):
        _, _, examples = command.get_help(click.Context(command)).partition("Example")

        assert f"backtrail {' '.join(path)}" in examples


def test_the_main_help_puts_every_command_under_a_task(cli):
    listed = dict(re.findall(r"(?m)^  ([a-z]+)  +(.*)", cli.run("--help").stdout))

    assert sorted(listed) == list(COMMANDS)
    assert [name for name, summary in listed.items() if summary.endswith("...")] == []


def test_every_setting_has_a_row():
    rows = re.findall(r"(?m)^\| `([a-z_]+)` \|", read("configuration.md"))

    assert sorted(rows) == sorted(setting.name for setting in structs.fields(Settings))


def test_every_source_is_described(workspace):
    assert [name for name in workspace.sources.names if f"`{name}`" not in read("sources.md")] == []


def test_every_session_field_and_python_method_is_described():
    fields = [f"`{field.name}`" for field in structs.fields(Session)]
    methods = [f"`{name}(" for name, value in vars(Backtrail).items() if callable(value) and name[0] != "_"]

    assert [name for name in fields + methods if name not in read("commands.md")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^#)]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))
    ):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")

    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (REPOSITORY / "README.md").read_text("utf-8")))

    assert linked == {page.name for page in DOCS.glob("*.md")}
