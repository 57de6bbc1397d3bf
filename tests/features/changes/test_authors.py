import pytest

from backtrail.errors import NotFound
from backtrail.features.search.blame import blame
from tests.support.history import DAY, HOUR, git

ROUNDING = (
    "def round_total(total):\n    if total is None:\n        return None\n    return total.quantize(CENT)\n"
)
CACHING = "def cached_rate(currency):\n    return rates_by_currency.get(currency, DEFAULT_RATE)\n"
BY_HAND = (
    "def written_by_hand(value):\n    if not value:\n        return None\n    return sorted(value.items())\n"
)


@pytest.fixture
def shop(history, monkeypatch):
    folder = history.repository()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def authors(workspace):
    def ids(target):
        workspace.refresh()
        return [session.id for session in blame(workspace, target).sessions]

    return ids


def commit(folder, message):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", message)
    return git(folder, "rev-parse", "HEAD").strip()


def test_a_line_leads_to_its_prompt_after_it_has_moved_and_been_indented(history, shop, workspace, authors):
    rounding = history.claude("Round to cents", ago=DAY).reply("Shall I?").prompt("yes")
    rounding.edit("rates.py", new=ROUNDING)
    caching = history.claude("Cache the rates").edit("rates.py", new=CACHING)
    indented = ROUNDING.replace("    ", "\t")
    history.claude("Use tabs", ago=60).edit("rates.py", old=ROUNDING, new=indented)
    (shop / "rates.py").write_bytes((BY_HAND + CACHING + indented + "\n").replace("\n", "\r\n").encode())

    assert [authors(f"rates.py:{line}") for line in range(1, 12)] == [
        *[[]] * 4,
        *[[caching.id]] * 2,
        *[[rounding.id]] * 4,
        [],
    ]
    (author,) = blame(workspace, f"{shop}/rates.py:10:5").sessions
    assert (author.turn, author.prompt, author.prompt_turn) == (4, "Round to cents", 1)
    with pytest.raises(NotFound, match="Its last is 11"):
        authors("rates.py:12")
    with pytest.raises(NotFound, match="leave out the line number"):
        authors("gone.py:1")


def test_a_line_is_followed_to_another_file_but_a_copy_is_nobodys(history, shop, authors):
    session = history.claude("Round to cents").edit("rates.py", new=ROUNDING)
    (shop / "money.py").write_text(ROUNDING)
    assert authors("money.py:4") == [session.id]

    (shop / "rates.py").write_text(ROUNDING)
    assert authors("money.py:4") == []


def test_a_line_that_was_removed_and_written_again_belongs_to_the_second_writer(history, shop, authors):
    first = history.claude("Add", ago=3 * HOUR).edit("rates.py", new=CACHING)
    history.claude("Remove", ago=2 * HOUR).edit("rates.py", old=CACHING)
    second = history.claude("Add again").edit("rates.py", new=CACHING)
    history.claude("Elsewhere", cwd=history.project("blog")).edit("rates.py", new=CACHING)
    (shop / "rates.py").write_text(CACHING)

    assert authors("rates.py:2") == [second.id, first.id]


def test_a_printed_hash_leads_to_the_session_that_made_it_and_not_one_that_read_it(
    history, workspace, authors
):
    author = history.claude("Round to cents").edit("old.py").shell("git commit -am A", "[main 0000aaa] A")
    author.edit("rates.py").reply("Done.").prompt("commit it").shell("git commit -am B", "[main 1a2b3c4d] B")
    history.claude("Look", ago=60).shell("git log --oneline", "1a2b3c4d B")

    for typed in ("1a2b", "1A2B3C4", "1a2b3c4d" + "0" * 32):
        assert authors(typed) == [author.id]
    assert authors("1a2b3c4e") == []
    (found,) = blame(workspace, "1a2b3c4").sessions
    assert (found.turn, found.prompt, found.certain) == (7, "Round to cents", True)
    assert [edit.path for edit in found.edits] == [f"{author.cwd}/rates.py"]


def test_a_silent_commit_and_a_rebased_one_are_found_and_marked(history, shop, workspace, cli):
    (shop / "a.py").write_text("a")
    silent = commit(shop, "Round to cents")
    (shop / "b.py").write_text("b")
    rebased = commit(shop, "Cache the rates")
    quiet = history.claude("One", ago=2).shell("git commit -qam 'Round to cents'").reply("Done.")
    loud = history.claude("Two", ago=2).shell("git commit -aF m", "[topic 1a2b3c4] Cache the rates")

    for name, session in ((silent, quiet), (rebased, loud)):
        (found,) = blame(workspace, name[:9]).sessions
        assert (found.id, found.commit.hash, found.certain) == (session.id, name, False)
    assert "(inferred) Round to cents" in cli.run("blame", silent).stdout


def test_a_squash_leads_to_those_who_wrote_it_and_work_by_hand_to_nobody(history, shop, authors, cli):
    caching = history.claude("Cache the rates").edit("rates.py", new=CACHING)
    rounding = history.claude("Round to cents", ago=DAY).edit("rates.py", new=ROUNDING + "assert CENT > 0\n")
    (shop / "rates.py").write_text(CACHING + ROUNDING + "assert CENT > 0\n")
    squashed = commit(shop, "Rates")
    (shop / "rates.py").write_text(CACHING + ROUNDING + BY_HAND)
    by_hand = commit(shop, "Mine")

    assert authors(squashed) == [rounding.id, caching.id]
    assert authors(by_hand) == []
    assert "No session is known" in cli.run("blame", by_hand).stdout


def test_a_path_that_looks_like_a_hash_or_a_line_is_still_a_path(history, shop, authors):
    session = history.claude("Menu").edit("cafe/menu.md").edit("notes:12")

    assert authors("cafe") == authors("notes:12") == [session.id]
