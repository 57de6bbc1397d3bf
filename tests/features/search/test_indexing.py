"""The index catches up a little at a time, and ends the same however it got there."""

import random
import threading
import time

from hypothesis import given
from hypothesis import strategies as st

from backtrail.base.locks import exclusive
from backtrail.base.text.chunks import CHUNK_CHARACTERS, Piece, pack
from backtrail.core.workspace import Workspace
from backtrail.features.search import health, indexing
from backtrail.features.search.engine import search
from backtrail.store.derived import drop_derived
from backtrail.store.search_schema import reading
from tests.support.sandbox import raw_bytes


def content(store):
    """The chunks, and every term of both full-text tables with the rows that hold it."""
    found = [store.rows("SELECT * FROM d_search_chunks"), store.rows("SELECT * FROM d_search_owners")]
    for table in ("text", "output"):
        store.rows(f"CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, d_search_{table}, instance)")
        found.append(store.rows("SELECT term, doc FROM temp.terms"))
        store.rows("DROP TABLE temp.terms")
    return found


def rebuilt(workspace):
    drop_derived(workspace.store, "search")
    assert indexing.catch_up(workspace)
    return content(workspace.store)


def babble(rng, words):
    return " ".join(f"w{rng.randrange(5000)}{rng.choice(['', '', '', '.'])}" for _ in range(words))


@given(st.lists(st.text("ab .\n。", max_size=40).map(lambda text: text * 60), max_size=6))
def test_chunks_are_small_lose_nothing_and_can_be_resumed_from(texts):
    pieces = [Piece(number, "reply", text) for number, text in enumerate(texts, 1)]
    chunks = list(pack(pieces))
    seen = [[None] * len(text) for text in texts]
    for place, chunk in enumerate(chunks):
        assert len(chunk.text) <= CHUNK_CHARACTERS
        ends = [mark.offset - 1 for mark in chunk.marks[1:]] + [len(chunk.text)]
        for mark, end in zip(chunk.marks, ends, strict=True):
            start = 0 if mark.offset else chunk.skip
            seen[mark.turn - 1][start : start + end - mark.offset] = chunk.text[mark.offset : end]
        first, *rest = pieces[chunk.marks[0].turn - 1 :]
        assert list(pack([first._replace(skip=chunk.skip), *rest])) == chunks[place:]
    assert seen == [list(text) for text in texts]


def test_growing_turn_by_turn_ends_like_one_build(history, workspace, monkeypatch):
    monkeypatch.setattr(indexing, "_PAGE_TURNS", 3)
    rng, session = random.Random(4), history.claude("Begin")
    steps = [
        lambda: session.prompt(babble(rng, rng.choice([3, 80, 500]))),
        lambda: session.reply(babble(rng, 90), message_id="grows"),
        lambda: session.call("Bash", command=babble(rng, 30)),
        lambda: session.result(f"error {babble(rng, 30)}", failed=rng.random() < 0.5),
        lambda: session.edit(f"src/f{rng.randrange(99)}.py", failed=rng.random() < 0.3),
        lambda: session.title(babble(rng, 3)),
    ]
    steps[2]()
    for _ in range(40):
        for step in rng.choices(steps, k=rng.choice([1, 1, 8])):
            step()
        workspace.refresh()
        assert indexing.catch_up(workspace)
    grown = content(workspace.store)
    monkeypatch.setattr(indexing, "_PAGE_TURNS", 4000)
    assert grown == rebuilt(workspace)


def test_one_more_turn_rewrites_only_the_end(history, workspace):
    rng, session = random.Random(1), history.claude()
    for _ in range(200):
        session.prompt(babble(rng, 200)).shell("make", babble(rng, 50))
    workspace.refresh()
    indexing.catch_up(workspace)
    session.prompt("And the okapi")
    workspace.refresh()
    before = workspace.store.value("SELECT total_changes()")
    assert [hit.id for hit in search(workspace, "okapi").hits] == [session.id]
    assert workspace.store.value("SELECT total_changes()") - before < 40


def test_a_half_written_line_is_found_once_complete(history, find):
    session = history.claude("Cache the rates")
    start = session.path.read_bytes()
    line = session.reply("Added a Redis cache.").path.read_bytes()[len(start) :]
    session.path.write_bytes(start + line[:-30])
    assert find.ids("redis") == []
    session.append(line[-30:])
    assert find.ids("redis") == [session.id]


def test_searching_without_catching_up_says_what_is_missing(history, workspace):
    workspace.freshness = None
    first = history.claude("The first okapi")
    workspace.refresh()
    assert search(workspace, "okapi").complete is False
    indexing.catch_up(workspace)
    history.claude("The second okapi")
    workspace.refresh()
    with Workspace() as other, other.store.transaction():  # a busy writer holds up no search
        early = search(workspace, "okapi")
    assert ([hit.id for hit in early.hits], early.complete) == ([first.id], False)
    assert indexing.catch_up(workspace, budget=0) is False
    with exclusive(workspace.paths.store.with_name("store.db.search-lock"), 0):
        assert indexing.catch_up(workspace, wait=0) is False

    def catch_up():
        with Workspace() as own:
            indexing.catch_up(own)

    thread = threading.Thread(target=catch_up)
    thread.start()
    thread.join()
    late = search(workspace, "okapi")
    assert (late.total, late.complete) == (2, True)


def big_history(history):
    """Enough output that a second process indexes it."""
    rng = random.Random(2)
    for number in range(24):
        session = history.claude(f"Session s{number}", babble(rng, 20_000))
        for _ in range(14):
            session.shell("make", " ".join(str(rng.randrange(10_000)) for _ in range(6000)))
    return session.shell("make", "a final okapi")


def test_kill_9_and_concurrent_commands_end_like_a_clean_run(history, cli, workspace):
    last = big_history(history)
    workspace.refresh()
    store = workspace.store

    def indexed():
        with reading(store) as has_index:
            return store.value("SELECT count(*) FROM d_search_owners") if has_index else 0

    for _ in range(2):
        before = indexed()
        with cli.start("index", "--no-embed") as process:
            while indexed() == before and process.poll() is None:
                time.sleep(0.005)
            process.kill()
    racers = [cli.start("search", "okapi", "--json") for _ in range(3)]
    for racer in racers:
        output, errors = racer.communicate()
        assert (racer.returncode, errors) == (0, "")
        assert last.id in output
    assert content(store) == rebuilt(workspace)


def test_the_recap_builds_no_index(history, cli, workspace):
    history.claude("Cache the rates", "Done.")
    cli.run("recap", "--no-open")
    assert workspace.store.rows("SELECT name FROM sqlite_schema WHERE name GLOB 'd_search*'") == []


def test_a_deleted_session_leaves_no_row_and_no_term(history, find, state):
    history.claude("Keep this one")
    gone = history.claude("The zqxplatypus").shell("make", "a zqxechidna").title("Zqxnumbat")
    assert find.ids("zqxechidna") == [gone.id]
    with Workspace() as workspace:
        store = workspace.store
        store.rows("DELETE FROM sessions WHERE id = ?; DELETE FROM checkpoints", (gone.id,))
        assert "zqx" not in repr(content(store)).lower()
        for table in ("d_search_text", "d_search_output"):
            store.rows(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
    assert not any(word in raw_bytes(state) for word in (b"platypu", b"echidna", b"numbat"))


def test_a_new_redaction_pattern_reaches_the_index(history, find, configure):
    history.claude("Ticket acme-12345678 is open").shell("cat", "acme-87654321")
    assert len(find.ids("12345678") + find.ids("87654321")) == 2
    configure("redact = ['acme-[0-9]{8}']")
    assert find.ids("12345678") == find.ids("87654321") == []
    assert "«redacted»" in find.one("ticket").snippet


def test_doctor_sees_a_missing_a_stale_and_a_damaged_index(history, workspace, state):
    def index_check():
        return next(check for check in health.checks(workspace) if check.name == "search: index")

    assert [check.status for check in health.checks(workspace)] == ["warn"]
    assert not state.exists()
    session = history.claude("Cache the rates")
    workspace.refresh()
    assert "not built" in index_check().detail
    indexing.catch_up(workspace)
    assert index_check().detail == "up to date"
    session.prompt("More")
    workspace.refresh()
    assert index_check().detail == "1 session to add at the next search"
    workspace.store.rows("INSERT INTO d_search_text (d_search_text) VALUES ('delete-all')")
    assert index_check().status == "fail"
