import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.sandbox import program

HOSTILE = "<img src=x onerror=alert(1)></script><script>x()</script> `<b>` {{ 7*7 }} \x1b]0;t\x07\x1b[2J\"'"


def open_recap(cli, page, *arguments):
    page.goto(Path(cli.json("recap", *arguments)["page"]).as_uri())


def test_markup_and_escapes_stay_text_and_nothing_is_fetched(history, cli, page):
    session = (
        history.claude(HOSTILE, HOSTILE, cwd=history.project('<i>"shop"'))
        .title(HOSTILE)
        .todos(**{HOSTILE: "pending"})
    )
    history.run_claude(session.call("Bash", command=HOSTILE), "waiting", "permission prompt")
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    open_recap(cli, page)

    assert page.locator("main :is(img, script, b, i)").count() == 0
    assert "<img src=x onerror=alert(1)></script>" in page.locator(".is-waiting .need-detail").inner_text()
    assert (page.title(), len(requests)) == ("(1) backtrail recap", 1)
    assert (
        "\x1b"
        not in cli.run("--no-open").stdout
        + cli.run("show", session.id, "--tools").stdout
        + cli.run("list").stdout
    )


def test_the_resume_command_is_copied(history, cli, page):
    session = history.claude("Work", "Done.")
    open_recap(cli, page)
    page.get_by_role("button", name="Copy the resume command").click()
    page.get_by_text("Copied").wait_for()
    assert (
        page.evaluate("navigator.clipboard.readText()") == f"cd {session.cwd} && claude --resume {session.id}"
    )


@pytest.mark.parametrize("projects", [1, 12, 60])
def test_the_page_fits_a_phone_and_follows_the_theme(history, cli, page, projects):
    for number in range(projects):
        history.claude("unbroken" * 60, "Done.", cwd=history.project(f"{'long-name' * 8}{number}")).todos(
            More="pending"
        )
    page.set_viewport_size({"width": 360, "height": 700})
    open_recap(cli, page)

    assert page.locator(".card").count() == projects
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_many_cards_can_be_filtered(history, cli, page):
    for name in "abcdefgh":
        history.claude("Work", "Done.", cwd=history.project(f"project-{name}"))
    open_recap(cli, page)
    page.get_by_label("Filter the cards").fill("project-c")
    assert page.locator(".card:visible h3").all_inner_texts() == ["project-c"]


def test_the_browser_is_opened_only_when_there_is_one_and_it_is_wanted(
    history, cli, home, state, monkeypatch
):
    history.claude("Work", "Done.")
    opened = home / "opened"
    (home / "browser").write_text(f'#!/bin/sh\necho "$1" >> {opened}\n')
    (home / "browser").chmod(0o755)
    monkeypatch.setenv("SSH_CONNECTION", "remote")
    assert f"The page is at {state / 'recap.html'}" in cli.run().stdout

    monkeypatch.setenv("BROWSER", str(home / "browser"))
    cli.run("--no-open")
    assert "Opened" in cli.run().stdout
    for _ in range(500):
        if opened.exists() and opened.read_text():
            break
        time.sleep(0.02)
    assert opened.read_text() == f"{(state / 'recap.html').as_uri()}\n"


def test_the_demo_shows_the_product_and_leaves_the_users_history_alone(
    history, cli, state, tmp_path, monkeypatch
):
    history.claude("My private work")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(history.home / ".claude"))

    recap = cli.json("demo")

    assert (len(recap["waiting"]), len(recap["your_turn"]), len(recap["projects"]), recap["warnings"]) == (
        2,
        1,
        6,
        [],
    )
    assert "My private work" not in Path(recap["page"]).read_text()
    assert not state.exists()


def test_the_demos_hint_runs_where_backtrail_is_not_on_the_path(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PATH", os.path.dirname(program("git")))

    hint = cli.run("demo", "--no-open").stdout.splitlines()[-1]

    assert "Harden the rates client" in subprocess.check_output(hint, shell=True, text=True)
