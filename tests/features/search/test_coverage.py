"""What is searched, and which session gets the credit."""

import json

import pytest

from backtrail.core.notes.create import create_note
from backtrail.features.search.engine import note_matches
from backtrail.store.sessions import session_by_id
from backtrail.store.summaries import Summary, save_summary
from tests.support.history import DAY

LOG = "".join(f"INFO step {number} done\n" for number in range(400))


@pytest.fixture
def session(history):
    made = history.claude()
    made.branch = "feature/heron"
    made.prompt("Look into the aardvark").reply("It is the badger.").title("Cormorant work")
    made.shell("make dingo", f"{LOG}saw an egret here\n{LOG}")
    made.shell("make check", f"{LOG}TypeError: ferret is not defined\n{LOG}", failed=True)
    made.edit("src/gecko.py", old="x = 1\n", new="x = feedLemur()\n")
    made.plan("# Plan\n\nFeed the ibis").todos(walk_the_jackal="pending")
    made.write(made.row("system", subtype="away_summary", content="You were brushing the koala."))
    history.claude("Something else entirely", "Done.")
    return made


@pytest.mark.parametrize(
    ("word", "place", "within"),
    [
        ("aardvark", "prompt", "prose"),
        ("badger", "reply", "prose"),
        ("Cormorant", "title", "prose"),
        ("ibis", "plan", "prose"),
        ("jackal", "todo", "prose"),
        ("koala", "summary", "prose"),
        ("dingo", "command", "commands"),
        ("gecko", "file", "files"),
        ("egret", "output", "output"),
        ("ferret", "error", "output"),
        ("feedLemur", "code", "code"),
        ("heron", "branch", None),
    ],
)
def test_every_kind_of_text_is_found_and_narrowed_to(session, find, word, place, within):
    hit = find.one(word)
    assert (hit.id, hit.matched_in) == (session.id, place)
    assert find.marked(word) == [word]
    for narrowed in ("prose", "commands", "files", "output", "code"):
        assert find.ids(word, within=narrowed) == [session.id] * (narrowed == within)


@pytest.mark.parametrize("word", ["badger", "dingo", "egret", "ferret", "gecko"])
def test_show_opens_at_the_hit(session, cli, find, word):
    first = cli.show(session, "--turn", find.one(word).turn)["turns"][0]
    assert word in first["text"] + (first["output"] or "")


def test_a_long_session_is_searched_to_its_end(history, find):
    session = history.claude()
    for number in range(300):
        session.prompt(f"Step {number}. " + "Carry on with the work. " * 200)
    session.reply("Filler. " * 5000 + "The last word is narwhal. " + "Filler. " * 5000)
    hit = find.one("narwhal")
    assert hit.turn == 301
    assert "The last word is narwhal." in hit.snippet


def test_output_ranks_below_what_was_said(history, find):
    said = history.claude("Why is the pelican down?", ago=30 * DAY)
    printed = history.codex("Check the services").shell("ps", "pelican\n" * 50)
    assert find.ids("pelican") == [said.id, printed.id]


def test_an_error_message_is_found_where_its_words_are_together(history, find):
    together = history.claude("Start it", ago=DAY).shell("up", f"{LOG}socket hang up at gateway\n{LOG}")
    history.claude("Start it").shell("up", f"socket\n{LOG}hang\n{LOG}gateway\n")
    hit = find.results("socket hang gateway").hits[0]
    assert hit.id == together.id
    assert "socket hang up at gateway" in hit.snippet


def test_a_subagents_work_is_credited_to_its_parent(history, find, cli):
    parent = history.claude("Audit the code").call("Agent", description="Explore", prompt="Look around")
    child = parent.subagent("Look around", "The ocelot module is unused.")
    hit = find.one("ocelot")
    assert (hit.id, hit.turn, hit.subagent_id, hit.subagent_turn) == (parent.id, 2, child.id, 2)
    assert f"backtrail show {child.id} --turn 2" in cli.run("search", "ocelot").stdout


@pytest.mark.parametrize("marked", [True, False])
def test_a_forks_copied_history_makes_no_second_hit(history, find, marked):
    origin = history.claude("Tame the quokka", "Tamed.").title("Quokka taming")
    origin.shell("make", "a wombat appears").plan("# Steps\n\nGroom the yak").reply("Planned.")
    fork = origin.fork(marked=marked).later().prompt("Now the raccoon").reply("Done.")
    for word in ("quokka", "wombat", "yak"):
        assert find.ids(word) == [origin.id]
    assert find.ids("raccoon") == [fork.id]


def test_copied_history_passes_to_the_oldest_survivor_and_back(history, find, workspace):
    origin = history.claude("Tame the quokka", "Tamed.").shell("make", "a wombat appears")
    forks = [origin.fork().later().prompt(f"Try way {number}") for number in range(3)]
    assert find.ids("quokka") == [origin.id]

    content = origin.path.read_bytes()
    origin.path.unlink()
    workspace.store.rows("DELETE FROM sessions WHERE id = ?1; DELETE FROM checkpoints", (origin.id,))
    (heir,) = find.ids("quokka")
    assert heir in [fork.id for fork in forks]
    assert find.ids("wombat") == [heir]

    origin.path.write_bytes(content)
    assert find.ids("quokka") == find.ids("wombat") == [origin.id]


def test_an_agents_own_searches_are_not_indexed(history, find):
    history.claude("Recall it").shell("backtrail search walrus", "a walrus, found before")
    assert find.ids("walrus") == []


def test_rewound_turns_and_deleted_transcripts_stay_searchable(history, find):
    session = history.claude("Begin", "Begun.")
    start = session.path.read_bytes()
    session.prompt("Use the tapir").reply("Used.")
    assert find.ids("tapir") == [session.id]
    session.path.write_bytes(start)
    session.prompt("Use the urchin")
    assert find.ids("tapir") == find.ids("urchin") == [session.id]
    session.path.unlink()
    assert find.ids("tapir") == [session.id]


def test_archived_sessions_are_found_and_automated_ones_on_request(history, find, workspace):
    archived, scheduled = history.claude("The vole, archived"), history.claude("The vole, scheduled")
    workspace.refresh()
    workspace.store.rows("UPDATE sessions SET archived = 1 WHERE id = ?", (archived.id,))
    workspace.store.rows("UPDATE sessions SET kind = 'scheduled' WHERE id = ?", (scheduled.id,))
    assert (find.one("vole").id, find.one("vole").archived) == (archived.id, True)
    assert set(find.ids("vole", everything=True)) == {archived.id, scheduled.id}


def test_an_excluded_project_is_not_found_though_it_was_indexed(history, find, configure):
    session = history.claude("The private zebra", cwd=history.project("diary"))
    assert find.ids("zebra") == [session.id]
    session.path.unlink()
    configure(f"exclude = [{json.dumps(session.cwd)}]")
    assert find.ids("zebra") == []


def test_a_written_summary_is_found_until_a_session_it_quotes_goes(history, find, workspace):
    leader, quoted = history.claude("First"), history.claude("Second")
    workspace.refresh()
    store = workspace.store
    numbers = [session_by_id(store, "claude-code", each.id).pk for each in (leader, quoted)]
    assert find.ids("marmot") == []
    save_summary(store, b"key", numbers, Summary("model", "You fed the marmot.", None))
    assert (find.one("marmot").id, find.one("marmot").matched_in) == (leader.id, "summary")
    store.rows("DELETE FROM sessions WHERE pk = ?", (numbers[1],))
    assert store.value("SELECT count(*) FROM d_search_chunks WHERE text LIKE '%marmot%'") == 0


def test_notes_are_hits_with_their_tags(history, find, workspace):
    session = history.claude("Which queue do we use?")
    saved = create_note(workspace, "We keep SQLite as the queue.", title="Choice", tags=["job-runner"])
    assert set(find.ids("queue")) == {session.id, saved.path}
    assert find.ids("queue", kind="session") == find.ids("queue source:claude") == [session.id]
    hit = find.one("queue", kind="note")
    assert (hit.kind, hit.title, hit.tags, hit.matched_in) == ("note", "Choice", ["job-runner"], "note")
    assert 0 < hit.score <= 1
    assert find.ids("runner") == find.ids("queue", tags=["job-runner"]) == [saved.path]
    assert find.ids("queue", tags=["job-runner", "other"]) == []
    (match,) = note_matches(workspace, "queue").values()
    assert (match.keyword, match.cosine) == (pytest.approx(1), None)


def test_a_note_changed_by_hand_is_found_by_its_new_words(find, home):
    note = home / ".notes" / "idea.md"
    note.parent.mkdir()
    note.write_text("Adopt the lemur.")
    assert find.ids("lemur") == [str(note)]
    note.write_text("Adopt the manatee instead.")
    assert (find.ids("lemur"), find.ids("manatee")) == ([], [str(note)])


def test_code_is_found_in_the_session_that_wrote_it(history, find):
    wrote = history.claude("Go", ago=9 * DAY).edit("a.py", old="pass\n", new="def spoolBody():\n    pass\n")
    history.claude("Look").shell("cat a.py", "def spoolBody():\n    pass")
    history.claude("Undo").edit("a.py", old="def spoolBody():\n", new="\n")
    history.claude("Try").edit("a.py", old="pass\n", new="spoolBody()\n", failed=True)
    assert find.ids("spoolBody")[0] == wrote.id
    hit = find.one("spoolBody", within="code")
    assert (hit.id, hit.turn, hit.snippet) == (wrote.id, 2, "def spoolBody(): pass")


def test_a_period_limits_the_turns_of_a_session_that_ran_for_days(history, find):
    session = history.claude("Feed the okapi", ago=5 * DAY).shell("ls", "an old quokka")
    session.later().prompt("Brush the tapir")
    for word, is_old in (("okapi", True), ("quokka", True), ("tapir", False)):
        assert (
            find.ids(f"{word} until:3d", within="output" if word == "quokka" else None)
            == [session.id] * is_old
        )
    assert find.ids("quokka since:3d") == []
    assert find.one("tapir since:3d").snippet == "Brush the tapir"
