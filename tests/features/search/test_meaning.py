"""Hybrid search with the real model, and with a real and a scripted Ollama."""

import json
import signal
import threading
import time

import pytest

from backtrail.core.notes.create import create_note
from backtrail.core.workspace import Workspace
from backtrail.features.search import health
from backtrail.features.search.embedding.choose import choose_embedder
from backtrail.features.search.engine import note_matches, search
from backtrail.features.search.semantic import warm_up
from backtrail.features.search.vectors import coverage, embed_notes, fill_vectors
from tests.support.history import DAY
from tests.support.model_server import TOO_LONG, Status
from tests.support.ollama import EMBED_MODEL
from tests.support.sandbox import download_settings, snapshot

MINILM = "Xenova/all-MiniLM-L6-v2"
NO_SHARED_WORD = "shoppers billed double"


@pytest.fixture
def charged(history):
    history.claude("Make the navigation bar collapse on phones", "The menu now folds below 600px.")
    history.codex("The nightly backup job runs out of disk", "Old archives are now pruned first.")
    history.claude("Look at 9f8a7c6b and kjh34g-x7q", "Hash d41d8cd98f00b204 at qx_zrt_vbn.")
    return history.codex(
        "Customers are charged twice at checkout", "A duplicate payment is now refused.", ago=DAY
    )


def vector_check(workspace):
    return next(check for check in health.checks(workspace) if check.name == "search: vectors")


def test_a_query_that_shares_no_word_finds_the_session(embedding_model, charged, cli, home):
    before = snapshot(home)
    vectors = cli.json("index")["vectors"]
    assert vectors["embedded"] == vectors["total"] == 4
    for keywords_only in (["--mode", "keyword"], ["--no-llm"]):
        found = cli.json("search", NO_SHARED_WORD, *keywords_only)
        assert (found["hits"], found["mode"], found["notices"]) == ([], "keyword", [])
    found = cli.json("search", NO_SHARED_WORD)
    (hit,) = found["hits"]
    assert (found["mode"], hit["id"], hit["semantic_only"], hit["turn"]) == ("hybrid", charged.id, True, 1)
    assert "charged twice" in hit["snippet"]
    assert snapshot(home) == before  # onnxruntime would store a device id there


def test_noise_and_unrelated_questions_find_nothing(embedding_model, charged, cli, find):
    cli.run("index")
    for query in (
        "xq7zv kjq99w",
        "asdkjh qwelkj",
        "zzzzqqq",
        "9c8b7a6f5e",
        "medieval poetry",
        "banana bread",
    ):
        results = find.results(query)
        assert (results.mode, results.hits) == ("hybrid", []), query


def test_phrases_exclusions_and_filters_bind_hits_by_meaning_too(embedding_model, charged, cli, find):
    cli.run("index")
    for narrowing in ("-checkout", "source:claude-code", '"backup job"'):
        assert charged.id not in find.ids(f"{NO_SHARED_WORD} {narrowing}")


def test_search_says_why_it_used_keywords_and_fetches_nothing(charged, cli, monkeypatch, home):
    monkeypatch.delenv("BACKTRAIL_OFFLINE")
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:0")
    done = cli.run("search", "checkout", "--mode", "hybrid")
    assert "charged twice" in done.stdout
    assert "keywords alone. The embedding model is not downloaded. Run `backtrail index`" in done.stderr
    for flag in ("--no-embed", "--no-llm"):
        assert cli.run("index", flag).stderr == ""
    assert not (home / ".cache").exists()


def test_index_downloads_only_when_allowed_and_announces_it(charged, cli, monkeypatch, model_server):
    monkeypatch.setenv("HF_ENDPOINT", model_server.url)
    assert "Unset BACKTRAIL_OFFLINE" in cli.run("index").stderr
    monkeypatch.delenv("BACKTRAIL_OFFLINE")
    done = cli.run("index", "--json")
    assert f"Downloading the embedding model {MINILM}" in done.stderr
    report = json.loads(done.stdout)
    assert (report["sessions"], report["vectors"]["embedded"]) == (4, 0)
    assert "Could not download" in report["warnings"][0]


def test_index_fetches_the_real_model_into_the_usual_cache(embedding_model, charged, cli, monkeypatch, home):
    for name in ("HF_HOME", "BACKTRAIL_OFFLINE"):
        monkeypatch.delenv(name)
    for name, value in download_settings().items():
        if name not in ("HF_HUB_CACHE", "HF_HUB_OFFLINE"):
            monkeypatch.setenv(name, value)
    assert "4 of 4 chunks" in cli.run("index").stdout
    assert list(home.glob(".cache/huggingface/hub/*MiniLM*/snapshots/*/onnx/model_quantized.onnx"))
    assert cli.run("index").stderr == ""


def test_a_session_without_a_vector_yet_is_not_buried(embedding_model, charged, history, cli, find):
    cli.run("index")
    fresh = history.claude("Checkout payment webhook fails", "The checkout payment webhook is fixed.")
    hits = find.results("checkout payment webhook").hits
    assert [(hit.id, hit.semantic_score is None) for hit in hits] == [(fresh.id, True), (charged.id, False)]


def test_embedding_starts_with_every_opening_and_resumes(embedding_model, history, cli, workspace):
    history.claude("An old short session", ago=9 * DAY)
    history.claude("A long new one", " ".join(f"Sentence number {n} is here." for n in range(2000)))
    cli.run("index", "--no-embed")
    store = workspace.store
    with cli.start("index") as process:
        while not coverage(store, MINILM).embedded and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    begun = store.rows("SELECT serial, chunk FROM d_search_vectors ORDER BY serial")
    assert len({chunk >> 32 for _, chunk in begun[:8]}) == 2
    assert vector_check(workspace).status == "warn"
    cli.run("index")
    assert vector_check(workspace).status == "ok"
    assert store.rows("SELECT serial, chunk FROM d_search_vectors ORDER BY serial")[: len(begun)] == begun


def test_a_running_process_follows_the_vectors_from_any_thread(embedding_model, charged, history, workspace):
    def found(query):
        ids = []

        def look():
            with Workspace() as own:
                ids.extend(hit.id for hit in search(own, query).hits)

        thread = threading.Thread(target=look)
        thread.start()
        thread.join()
        return ids

    workspace.refresh()
    assert (found(NO_SHARED_WORD), warm_up(workspace)) == ([], False)
    assert fill_vectors(workspace).is_complete
    assert (found(NO_SHARED_WORD), warm_up(workspace)) == ([charged.id], True)
    kitten = history.claude("My kitten keeps scratching the sofa")
    workspace.refresh()
    workspace.store.rows("DELETE FROM sessions WHERE id = ?", (charged.id,))
    assert found(NO_SHARED_WORD) == []
    fill_vectors(workspace)
    assert found("cat claws furniture") == [kitten.id]
    assert coverage(workspace.store, MINILM).embedded == 4


def test_the_end_of_a_text_past_the_token_window_counts(embedding_model, workspace):
    start = "1, 2, 3, 4. " * 40
    cats, taxes, query = choose_embedder(workspace).embed(
        [start + "Kittens purr and chase mice. " * 9, start + "File the tax return by April. " * 9, "cats"]
    )
    assert cats @ query > taxes @ query + 0.1


def test_notes_are_embedded_without_the_sessions(embedding_model, charged, workspace):
    workspace.refresh()
    create_note(workspace, "My kitten keeps scratching the sofa.", title="Pets")
    assert embed_notes(workspace)
    (match,) = note_matches(workspace, "cat claws furniture").values()
    assert match.keyword == 0
    assert match.cosine > 0.3
    assert coverage(workspace.store, MINILM).total == 2


def test_a_folder_can_hold_the_model_and_a_broken_one_costs_no_search(
    embedding_model, charged, cli, configure, home
):
    folder = home / "model"
    folder.mkdir()
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        (folder / name.split("/")[-1]).write_bytes((embedding_model / name).read_bytes())
    configure('embed_model = "~/model"')
    cli.run("index")
    assert cli.json("search", NO_SHARED_WORD)["hits"][0]["id"] == charged.id
    (folder / "model_quantized.onnx").write_bytes(b"cut short")
    found = cli.json("search", "checkout")
    assert (found["mode"], found["hits"][0]["id"]) == ("keyword", charged.id)
    assert "cannot be used" in found["notices"][0]


def test_changing_to_a_real_ollama_model_rebuilds_the_vectors(
    embedding_model, real_ollama, charged, history, cli, configure
):
    history.claude("数据" * 450)  # more tokens than the model's window
    cli.run("index")
    configure(f'embed_model = "{EMBED_MODEL}"')
    assert f"another model, {MINILM}" in cli.json("search", "checkout")["notices"][0]
    with Workspace() as workspace:
        assert f"made by {MINILM}" in vector_check(workspace).detail
        report = cli.json("index")
        assert (report["warnings"], report["vectors"]["embedded"]) == ([], 5)
        assert {check.status for check in health.checks(workspace)} == {"ok"}
    found = cli.json("search", NO_SHARED_WORD)
    assert (found["mode"], found["hits"][0]["id"]) == ("hybrid", charged.id)


@pytest.fixture
def scripted(model_server, configure):
    configure('embed_model = "nomic-embed-text"')
    model_server.description = {"capabilities": ["embedding"]}
    model_server.routes["/api/embed"] = lambda call: {
        "embeddings": [[1.0, len(text) % 7, len(text) % 3] for text in call.body["input"]]
    }
    return model_server


def test_ollama_is_never_left_to_cut_a_text(scripted, history, cli):
    history.claude("start " + "word " * 150 + "finish")
    embed, accepted = scripted.routes["/api/embed"], []

    def narrow(call):
        assert call.body["truncate"] is False
        if max(map(len, call.body["input"])) > 300:
            return Status(400, TOO_LONG)
        accepted.extend(call.body["input"])
        return embed(call)

    scripted.routes["/api/embed"] = narrow
    assert cli.json("index")["vectors"]["embedded"] == 1
    assert all(text.startswith("search_document: ") for text in accepted)
    assert accepted[-1].endswith("finish")
    assert cli.json("search", "start")["mode"] == "hybrid"
    assert accepted[-1] == "search_query: start"


@pytest.mark.parametrize(
    ("route", "reply", "message"),
    [
        ("/api/show", Status(404), "ollama pull nomic-embed-text"),
        ("/api/show", {"capabilities": ["completion"]}, "not an embedding model"),
        ("/api/embed", Status(500), "HTTP 500"),
        ("/api/embed", {"embeddings": []}, "gave no vector"),
        ("/api/embed", {"embeddings": [["x"]]}, "gave no vector"),
    ],
)
def test_ollamas_faults_cost_neither_search_nor_vectors(
    scripted, charged, history, cli, route, reply, message
):
    cli.run("index")
    scripted.routes[route] = lambda _: reply
    history.claude("One more")
    report, found = cli.json("index"), cli.json("search", "checkout")
    assert message in report["warnings"][0]
    assert report["vectors"]["embedded"] == 4
    assert message in found["notices"][0]
    assert (found["mode"], found["hits"][0]["id"]) == ("keyword", charged.id)
