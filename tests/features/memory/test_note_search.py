import json

from backtrail.features.memory.note_search import search_notes
from tests.support.history import DAY
from tests.support.notes import fake_key, note, write_file, write_note


def titles(workspace, query, **options):
    return [hit.title for hit in search_notes(workspace, query, **options)]


def test_a_hit_has_agent_notes_fields_without_any_model(home):
    path = write_note(home, "We keep SQLite for the queue.", title="Choice", tags=["job-queue", "decision"])
    write_note(home, "Blue is the brand colour.", title="Colours")

    [hit] = note("search", "--query", "SQLite queue")

    assert 0.12 < hit.pop("score") <= 1.12
    assert hit == {
        "path": str(path),
        "date": f"{path.parent.name}T{path.stem.replace('-', ':')}",
        "title": "Choice",
        "tags": ["job-queue", "decision"],
        "semantic_score": 0,
        "match": "keyword+tag",
        "matched_tags": ["job-queue"],
        "text": "We keep SQLite for the queue.\n",
        "truncated": False,
    }


def test_close_matches_go_newest_first_but_a_clearly_better_one_leads(workspace, home):
    write_note(home, "We deploy on Heroku.", title="Old", ago=3 * DAY)
    write_note(home, "We deploy on Fly from now on.", title="New", ago=2 * DAY)
    write_note(home, "We deploy on Render, as a trial.", title="Newest", ago=DAY)

    assert titles(workspace, "where do we deploy?") == ["Newest", "New", "Old"]
    assert titles(workspace, "deploy heroku")[0] == "Old"
    assert titles(workspace, "deploy", limit=1) == ["Newest"]


def test_a_matching_tag_lifts_a_note_and_a_filter_needs_every_tag(workspace, home):
    write_note(home, "About the queue.", title="Tagged", tags=["queue", "decision"], ago=DAY)
    write_note(home, "About the queue.", title="Plain", tags=["decision"])

    assert titles(workspace, "queue") == ["Tagged", "Plain"]
    assert titles(workspace, "about the queue", tags=["Decision", "QUEUE"]) == ["Tagged"]
    assert titles(workspace, "queue", tags=["!!"]) == []


def test_words_match_by_stem_and_inside_longer_words(workspace, home):
    write_note(home, "Caching in PostgreSQL", title="A")

    assert titles(workspace, "cached") == titles(workspace, "gresql") == ["A"]


def test_a_question_finds_another_form_of_its_word(workspace, home):
    write_note(home, "We deploy on Fly.", title="A")

    assert titles(workspace, "what did we decide about deployment?") == ["A"]


def test_odd_queries_are_text_and_blank_ones_match_nothing(workspace, home):
    write_note(home, "Use C++ (not Rust)", title="A")

    assert titles(workspace, 'c++ "(NOT') == ["A"]
    assert titles(workspace, " ") == titles(workspace, "rust", limit=0) == titles(workspace, "zebra") == []


def test_a_long_note_is_cut_around_the_match(workspace, home):
    write_note(home, "Filler words go here. " * 200 + "The Zeppelin flies. " + "More filler. " * 100)

    [hit] = search_notes(workspace, "the zeppelin?")

    assert (hit.truncated, len(hit.text), hit.text.index("Zeppelin")) == (True, 300, 100)


def test_the_next_search_sees_changes_made_by_hand(workspace, home):
    path = write_file(home / ".notes/mine.md", "\ufeff---\r\ntitle: Mine\r\ntags:\r\n  - a\r\n---\r\nwalrus")
    assert titles(workspace, "walrus", tags=["a"]) == ["Mine"]

    write_file(path, f"narwhal {fake_key()}")
    assert titles(workspace, "walrus") == []
    assert [hit.text for hit in search_notes(workspace, "narwhal")] == ["narwhal «redacted»"]

    path.unlink()
    assert titles(workspace, "narwhal") == []


def test_notes_are_in_the_general_search_and_raw_imports_in_none(cli):
    saved = note("create", "--input", "-", input="The walrus decision")
    note("import", "--input", "-", input="A walrus and a narwhal")

    assert [(hit["kind"], hit["id"]) for hit in cli.json("search", "walrus")["hits"]] == [
        ("note", saved["path"])
    ]
    assert note("search", "--query", "narwhal") == []


def test_a_bad_notesrc_fails_the_search(home):
    write_file(home / ".notesrc", "[]")

    assert ".notesrc" in note("search", "--query", "x", code=2)["error"]


def test_the_files_are_searched_when_the_store_cannot_be_used(cli, home, state):
    write_note(home, f"We deploy with {fake_key()}")
    write_note(home, "Something else")
    write_file(state / "store.db", b"not a database" * 500)

    done = cli.run("note", "search", "--query", "Deploy")

    assert [hit["text"] for hit in json.loads(done.stdout)] == ["We deploy with «redacted»\n"]
    assert "store.db is damaged" in done.stderr
