import asyncio
import inspect
import os
import time
from functools import wraps

import pytest

from backtrail.base.locks import exclusive
from backtrail.core.sessions.filters import Filters
from backtrail.features.resume.entries import View
from backtrail.tui.indexer import IndexerProcess
from backtrail.tui.picker import Picker
from tests.support.history import HOUR


def piloted(test):
    @wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    run.__signature__ = inspect.signature(test)
    return run


class User:
    """Sees only the screen, and has only the keyboard and mouse."""

    def __init__(self, size=(80, 24), verb="resume", **filters):
        self.app = Picker(os.environ, IndexerProcess(os.environ), View(filters=Filters(**filters)), verb)
        self._run = self.app.run_test(size=size)

    async def __aenter__(self):
        self.pilot = await self._run.__aenter__()
        self.press = self.pilot.press
        return self

    async def __aexit__(self, *problem):
        await self._run.__aexit__(*problem)

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    @property
    def titles(self):
        return [entry.row.title for entry in self.app.sessions.entries]

    async def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in " ".join(self.screen.split()) for text in texts))

    async def lists(self, *titles):
        await self.until(lambda: self.app.listing and self.titles == list(titles))

    async def outcome(self):
        await self.until(lambda: self.app.return_value)
        return self.app.return_value


@pytest.fixture
def three(history, machine):
    machine.install("claude")
    machine.install("codex")
    return (
        history.claude("Add search", "Added a debounce.", ago=1.5 * HOUR),
        history.codex("Fix totals", "Rounded the cents.", cwd=history.project("shop/api"), ago=2 * HOUR),
        history.claude("Write a post", "Drafted one on cents.", cwd=history.project("blog"), ago=3 * HOUR),
    )


@piloted
async def test_the_preview_opens_at_the_match_in_a_long_session(history, three):
    long = history.claude("Tidy the build", "Starting.", ago=9 * HOUR)
    for step in range(80):
        long.prompt(f"Do step {step}").reply(
            f"Filler. {'word ' * 300}" + "The zeppelin landed." * (step == 40)
        )
    async with User() as user:
        await user.sees("4 sessions", "Claude Code: Added a debounce.")
        await user.press(*"zeppel")
        await user.lists("Tidy the build")
        await user.sees("You: Do step 40", "zeppelin")
        await user.press("shift+down")
        await user.sees("You: Do step 41")


@piloted
async def test_ids_first_letters_and_operators_find_sessions(three):
    async with User() as user:
        for typed, title in (
            (three[2].id[:6], "Write a post"),
            ("fi", "Fix totals"),
            ("cents -drafted", "Fix totals"),
        ):
            await user.press("ctrl+u")
            await user.sees("3 sessions")
            await user.press(*typed)
            await user.lists(title)
        await user.press("ctrl+u", *"qqqq", "enter")
        await user.sees("No session matches")
        assert user.app.return_value is None


@piloted
async def test_an_excluded_word_is_not_taken_for_part_of_a_name(history, three, cli):
    history.claude("Fix the chat-widget", "Done.", ago=HOUR)
    cli.run("index", "--no-embed")
    async with User() as user:
        await user.press(*"fix -widget")
        await user.until(lambda: user.app.listing.view.query == "fix -widget")
        assert user.titles == ["Fix totals"]


@piloted
async def test_enter_on_a_faulty_query_does_not_start_a_later_match(three, cli):
    cli.run("index", "--no-embed")
    async with User() as user:
        await user.press(*"source:zz")
        await user.sees("No agent is called 'zz'")
        assert user.titles == []
        await user.press("enter", "ctrl+u", *"rounded")
        await user.lists("Fix totals")
        await user.press("ctrl+s")
        await user.sees("Pinned.")
        assert user.app.return_value is None


@piloted
async def test_agent_project_and_folder_filters_narrow_lists_and_searches(history, three, monkeypatch):
    monkeypatch.chdir(history.project("shop"))
    async with User() as user:
        await user.sees("3 sessions")
        await user.press("tab")
        await user.lists("Add search", "Write a post")
        await user.press("tab")
        await user.sees("agent: Codex", "1 session")
        await user.press("tab", "ctrl+d")
        await user.lists("Add search", "Fix totals")
        await user.press(*"cents")
        await user.lists("Fix totals")
        await user.press("ctrl+d", "ctrl+r", *"blo", "enter")
        await user.lists("Write a post")
        await user.sees("project: blog", "folder: all")


@piloted
async def test_live_badges_follow_the_agent_and_the_cursor_stays_on_its_session(history, three):
    process = history.run_claude(three[2], "busy")
    async with User() as user:
        await user.sees("● working Write a post", "3 sessions")
        await user.press("down")
        history.run_claude(three[2], "waiting", "permission prompt", process=process)
        await user.lists("Write a post", "Add search", "Fix totals")
        await user.sees("● waiting Write a post", "> Fix totals")
        process.kill()
        process.wait()
        await user.until(lambda: "●" not in user.screen)


@piloted
async def test_it_works_while_another_process_holds_the_refresh_and_the_store(history, three, workspace):
    workspace.refresh()
    history.claude("Brand new", "Done.", ago=60)
    with exclusive(workspace.paths.store_lock("refresh"), 0) as won, workspace.store.transaction():
        assert won
        async with User() as user:
            await user.sees("3 sessions")
            await user.press(*"totals")
            await user.lists("Fix totals")
            await user.press("enter")
            assert (await user.outcome()).launch.cwd == three[1].cwd


@piloted
async def test_rows_are_hidden_until_new_redaction_rules_have_seen_them(three, workspace, configure):
    workspace.refresh()
    configure('redact = ["totals"]')
    with exclusive(workspace.paths.store_lock("refresh"), 0):
        user = await User().__aenter__()
        await user.sees("Nothing yet")
    await user.lists("Add search", "Fix «redacted»", "Write a post")
    await user.__aexit__(None, None, None)


@piloted
async def test_markup_and_control_codes_stay_text(history, machine):
    markup = "[b]x[/] [@click=app.quit]y[/i] $z :fire: w"
    history.claude(markup, f"Said {markup}\x1b[2J\x1b]0;owned\a end", cwd=history.project("[red]a\n[/b"))
    async with User(size=(160, 30)) as user:
        await user.sees(f"> {markup}", f"Said {markup} end", "[red]a [/b")
        await user.press("ctrl+o")
        await user.sees(f"Hand “{markup}” off")
        await user.press("escape", "ctrl+r")
        await user.sees("1 session · ~/code/[red]a [/b")
        await user.press("escape", *"source:[/x]")
        await user.sees("No agent is called '[/x]'")


@piloted
async def test_copying_and_pinning_keep_the_picker_open(three, machine, cli):
    copied = machine.install("pbcopy", reads=True)
    async with User() as user:
        await user.sees("3 sessions")
        await user.press("down", "ctrl+y", "ctrl+t", "ctrl+s")
        await user.sees("> ★ Fix totals")
        assert user.titles[0] == "Fix totals"
        command = cli.run("resume", three[1].id, "--print").stdout.strip()
        assert [call["input"] for call in copied()] == [command, three[1].id]
        assert [each["title"] for each in cli.sessions() if each["pinned"]] == ["Fix totals"]
        await user.press("ctrl+s")
        await user.sees("Unpinned", "> Fix totals")


@piloted
async def test_a_handoff_offers_another_installed_agent_first(three, machine):
    copied = machine.install("pbcopy", reads=True)
    async with User() as user:
        await user.sees("3 sessions")
        for typed, answer in (("gemini", "`gemini` is not on PATH"), ("copy", "Copied the brief"), ("", "")):
            await user.press("ctrl+o")
            await user.sees("off to:")
            await user.press(*typed, "enter")
            await user.sees(answer)
        handoff = await user.outcome()
    assert handoff.launch.argv == ["codex", "--", copied()[0]["input"]]
    assert "Add search" in handoff.brief


@piloted
async def test_what_cannot_be_resumed_says_why_and_the_picker_stays(three, machine):
    (machine.bin / "codex").unlink()
    async with User(size=(120, 30)) as user:
        await user.sees("3 sessions")
        three[0].path.unlink()
        await user.press("enter")
        await user.sees("The transcript", "is gone")
        await user.press("down", "enter")
        await user.sees("`codex` is not on PATH")
        assert user.app.return_value is None


@piloted
async def test_paging_and_the_mouse_reach_every_session(history, machine):
    machine.install("claude")
    for number in range(40):
        history.claude(f"Task {number:02} 抹茶", "Done.", ago=(number + 1) * HOUR)
    async with User(size=(44, 16)) as user:
        await user.sees("40 sessions")
        await user.press(*["pagedown"] * 9)
        await user.sees("> Task 39 抹茶")
        line = next(at for at, text in enumerate(user.screen.split("\n")) if "Task 37" in text)
        await user.pilot.double_click(offset=(5, line))
        assert (await user.outcome()).session.title == "Task 37 抹茶"


@piloted
async def test_an_empty_history_and_a_damaged_store_are_explained(machine, state, monkeypatch):
    async with User() as user:
        await user.sees("No sessions found. `backtrail sources`")
        await user.press("down", "tab", "ctrl+y", "ctrl+s", "ctrl+o", "enter")
    (state / "bad.db").write_bytes(b"not a database" * 100)
    monkeypatch.setenv("BACKTRAIL_DB", str(state / "bad.db"))
    async with User(size=(200, 24)) as user:
        await user.sees("doctor --repair")
