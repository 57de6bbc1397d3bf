from backtrail.features.memory.note_search import search_notes
from tests.support.history import DAY
from tests.support.notes import note, write_note

CAR = "The automobile needs new brake pads before winter."


def test_a_new_note_is_embedded_and_found_by_meaning_alone(embedding_model, home):
    saved = note("create", "--input", "-", "--title", "Garage", input=CAR)
    write_note(home, "Sourdough rises best overnight in the fridge.", title="Bread")

    [hit] = note("search", "--query", "car repairs")

    assert saved["embedded"] is True
    assert (hit["path"], hit["match"]) == (saved["path"], "semantic")
    assert hit["semantic_score"] >= 0.2
    assert [each["title"] for each in note("search", "--query", "baking a loaf")] == ["Bread"]
    assert note("search", "--query", "kubernetes ingress certificates") == []
    assert list(home.rglob("*.embedding")) == []


def test_a_word_hit_is_not_lost_to_the_limit(embedding_model, workspace, home):
    write_note(home, "Car maintenance: the car goes to the garage for repairs.", title="Garage")
    write_note(home, "Sourdough rises overnight. Oven code: XAUTOMOBILE9.", title="Bread", ago=DAY)

    both = search_notes(workspace, "automobile")
    [only] = search_notes(workspace, "automobile", limit=1)

    assert [(hit.title, "keyword" in hit.match) for hit in both] == [("Garage", False), ("Bread", True)]
    assert (only.title, only.match) == ("Bread", "keyword")


def test_an_update_comes_before_the_decision_that_it_replaces(embedding_model, workspace, home):
    write_note(home, "We deploy on Heroku.", title="Hosting", tags=["deployment"], ago=30 * DAY)
    update = "We now deploy on Fly, as Heroku became too expensive. The database stays where it is."
    newer = write_note(home, update, title="Hosting", tags=["deployment"])
    write_note(home, CAR, title="Garage")

    found = search_notes(workspace, "what did we decide about deployment?")

    assert [hit.title for hit in found] == ["Hosting", "Hosting"]
    assert found[0].path == str(newer)
