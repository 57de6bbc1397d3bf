"""Both HTTP back ends against a scripted server."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec import Struct

from backtrail.core.llm import errors
from backtrail.core.llm.choose import choose_model
from backtrail.core.llm.protocol import Message
from backtrail.core.workspace import Workspace
from tests.support.model_server import TOO_LONG, CutOff, Hang, ModelServer, Raw, Status, Stream

HELLO = [Message("system", "Be brief."), Message("user", "Hello")]
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
AT_ONCE = {"Retry-After": 0}


class Verdict(Struct):
    title: str


@pytest.fixture(params=["ollama", "openai"])
def backend(request):
    return request.param


@pytest.fixture
def model(model_server, workspace, backend):
    return choose_model(workspace, backend, "small")


def test_conversation_is_sent_and_its_tokens_counted(model, model_server):
    model_server.script("Good day to you.")
    reply = model.complete([*HELLO, Message("assistant", "Hi"), Message("user", "Again")])
    assert reply.text == "Good day to you."
    assert [m["role"] for m in model_server.calls[0].messages] == ["system", "user", "assistant", "user"]
    assert (model.usage.calls, model.usage.input_tokens, model.usage.output_tokens) == (1, 6, 4)


def test_secrets_are_scrubbed_both_ways_even_when_streamed_in_pieces(model, model_server):
    model_server.script(f"<think>a plan</think> Use \x1b[31m{SECRET} for that.")
    pieces = []
    reply = model.complete([Message("user", f"my key is {SECRET}")], on_text=pieces.append)
    assert model_server.calls[0].text == "my key is «redacted»"
    assert "".join(pieces) == reply.text == "Use «redacted» for that."


def test_text_arrives_before_the_reply_ends(model, model_server):
    shown = threading.Event()
    model_server.script(Stream(["First ", shown, "second."]))
    pieces = []
    model.complete(HELLO, on_text=lambda piece: (pieces.append(piece), shown.set()))
    assert pieces == ["First", " second."]


def test_same_request_is_answered_from_the_cache_but_not_for_another_model(model, model_server, workspace):
    model_server.script("one", "two")
    assert [model.complete(HELLO).cached for _ in range(2)] == [False, True]
    assert choose_model(workspace, model.backend, "other").complete(HELLO).text == "two"
    assert len(model_server.calls) == 2


def test_threads_call_at_the_same_time(model, model_server):
    together = threading.Barrier(4, timeout=60)
    model_server.default = lambda call: (together.wait(), call.text.upper())[1]
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda word: model.complete([Message("user", word)]).text, "abcd")
    assert list(replies) == list("ABCD")
    assert model.usage.calls == 4


@pytest.mark.parametrize(
    "text",
    [
        '{"title": "Rates"}',
        'Sure [1]:\n```json\n{"title": "Rates"}\n```',
        '<think>{}</think>{"title":"Rates"}',
    ],
)
def test_schema_is_sent_and_the_reply_decoded(model, model_server, text):
    model_server.script(text)
    assert model.structured(HELLO, Verdict) == Verdict("Rates")
    assert model_server.calls[0].schema["properties"] == {"title": {"type": "string"}}


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        ('{"title": "Ra', errors.BadReply, "broken JSON"),
        ('{"title": 3}', errors.BadReply, "wrong shape"),
        ("", errors.BadReply, "nothing"),
        (CutOff('{"title": "Rates"}'), errors.CutOff, "cut off"),
        (Raw(b"<html>"), errors.BadReply, "did not answer in JSON"),
        (Raw(b'{"choices": [null], "message": 7}'), errors.BadReply, "nothing"),
        (Status(400, TOO_LONG), errors.ContextTooLong, "chat_context"),
        (Status(404), errors.ModelUnavailable, "no model small"),
        (Status(400, f"bad {SECRET}\x1b[2J"), errors.ModelUnavailable, "bad «redacted»\\."),
    ],
)
def test_fault_is_named_and_not_cached(model, model_server, reply, kind, words):
    model_server.script(reply, {"title": "Rates"})
    with pytest.raises(kind, match=words):
        model.structured(HELLO, Verdict)
    assert model.structured(HELLO, Verdict) == Verdict("Rates")


@pytest.mark.parametrize("thoughts", ["", "<think>Let me see"])
def test_model_that_thinks_its_limit_away_gets_more_room_once(model, model_server, thoughts):
    model_server.script(CutOff(thoughts), {"title": "Rates"}, CutOff(thoughts))
    assert model.structured(HELLO, Verdict, max_tokens=50) == Verdict("Rates")
    with pytest.raises(errors.CutOff):
        model.complete(HELLO, max_tokens=50)
    limits = [
        call.body.get("max_tokens") or call.body["options"]["num_predict"] for call in model_server.calls
    ]
    assert limits == [50, 4050, 4050]


def test_ollama_that_cut_the_prompt_anyway_is_not_believed(model_server, workspace):
    model_server.script(Raw(b'{"message": {"content": "Hi"}, "done": true, "prompt_eval_count": 16384}'))
    with pytest.raises(errors.ContextTooLong):
        choose_model(workspace).complete(HELLO)


def test_half_an_emoji_is_repaired(model, model_server):
    model_server.script('{"title": "Rates \\ud83d"}', "Rates \ud83d")
    assert model.structured(HELLO, Verdict).title == model.complete(HELLO).text == "Rates \ufffd"


def test_stream_that_stops_early_is_an_error(model, model_server):
    model_server.script(Stream(["The answer is "], finished=False))
    with pytest.raises(errors.ModelUnavailable, match="broke off"):
        model.complete(HELLO, on_text=[].append)


def test_refused_connection_says_how_to_start_the_server(workspace, backend):
    with pytest.raises(errors.ModelUnavailable, match=r"127\.0\.0\.1:0.*Start"):
        choose_model(workspace, backend).complete(HELLO)


@pytest.mark.parametrize("on_text", [None, [].append])
def test_silent_server_times_out(model_server, configure, backend, on_text):
    configure("chat_timeout = 1")
    model_server.script(Hang())
    with pytest.raises(errors.ModelTimeout, match="chat_timeout"):
        choose_model(Workspace(), backend).complete(HELLO, on_text=on_text)


def test_neither_a_proxy_nor_a_redirect_gets_the_text(model_server, backend, monkeypatch):
    with ModelServer() as other:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        model_server.script(Status(307, headers={"Location": f"{other.url}/api/chat"}))
        with pytest.raises(errors.ModelError, match="redirects"):
            choose_model(Workspace(), backend).complete(HELLO)
        assert other.requests == []


@pytest.mark.parametrize(("own", "sent"), [(8192, 8192), (131_072, 16_384)])
def test_ollama_is_told_the_window_and_not_to_truncate(model_server, workspace, own, sent):
    model_server.script("ok").window = own
    model = choose_model(workspace)
    model.complete(HELLO)
    body = model_server.calls[0].body
    assert (body["model"], body["truncate"], body["think"]) == ("qwen3:8b", False, False)
    assert body["options"]["num_ctx"] == model.window == sent


def test_ollama_names_the_model_to_pull(model_server, workspace):
    model_server.models = ["other"]
    with pytest.raises(errors.ModelUnavailable, match="ollama pull qwen3:8b"):
        choose_model(workspace).check()


def test_busy_ollama_is_reported(model_server, workspace):
    model_server.script(Status(429, "server busy"))
    with pytest.raises(errors.ModelUnavailable, match="server busy"):
        choose_model(workspace).complete(HELLO)


def test_ollama_embedding_model_is_refused_for_chat(model_server, workspace):
    model_server.description = {"capabilities": ["embedding"]}
    with pytest.raises(errors.ModelUnavailable, match="cannot chat"):
        choose_model(workspace).complete(HELLO)


def test_model_that_ollama_relays_elsewhere_needs_consent(model_server, workspace):
    model_server.script("ok").description["remote_host"] = "https://cloud.example"
    with pytest.raises(errors.ModelUnavailable, match="--summarizer ollama"):
        choose_model(workspace).complete(HELLO)
    assert model_server.calls == []
    assert choose_model(workspace, "ollama").complete(HELLO).text == "ok"


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("backtrail.core.llm.openai.sleep", taken.append)
    return taken


def test_openai_backs_off_and_honours_retry_after(model_server, workspace, pauses):
    past = {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}
    model_server.script(
        Status(500), Status(503), Status(429, headers={"Retry-After": 7}), Status(429, headers=past)
    )
    model_server.script("ok")
    assert choose_model(workspace, "openai").complete(HELLO).text == "ok"
    assert pauses == [0.5, 1, 7, 0]


@pytest.mark.parametrize(
    ("reply", "calls", "words"),
    [
        (Status(429, headers=AT_ONCE), 5, "limiting requests"),
        (Status(502, headers=AT_ONCE), 5, "HTTP 502"),
        (Status(429, headers={"Retry-After": 3600}), 1, "limiting requests"),
        (Status(429, "insufficient_quota"), 1, "insufficient_quota"),
        (Status(401, "bad key"), 1, "OPENAI_API_KEY"),
    ],
)
def test_openai_gives_up_when_waiting_cannot_help(model_server, workspace, reply, calls, words):
    model_server.default = reply
    with pytest.raises(errors.ModelUnavailable, match=words):
        choose_model(workspace, "openai").complete(HELLO)
    assert len(model_server.calls) == calls


def test_openai_drops_parameters_that_the_server_refuses(model_server, workspace):
    model_server.script(
        Status(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        Status(400, "response_format is unavailable"),
        {"title": "Rates"},
    )
    assert choose_model(workspace, "openai", "small").structured(HELLO, Verdict) == Verdict("Rates")
    last = model_server.calls[-1]
    assert set(last.body) == {"model", "messages", "stream", "temperature", "max_completion_tokens"}
    assert '"required":["title"]' in last.messages[0]["content"]


def test_openai_key_goes_only_to_openai_and_never_into_a_message(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "plain-words-key\n")
    model_server.script("ok", Status(401, "plain-words-key is wrong"))
    choose_model(Workspace()).complete(HELLO)
    with pytest.raises(errors.ModelUnavailable, match="«redacted» is wrong"):
        choose_model(Workspace(), "openai").complete(HELLO)
    sent = [(call.path, call.headers.get("Authorization")) for call in model_server.calls]
    assert sent == [("/api/chat", None), ("/v1/chat/completions", "Bearer plain-words-key")]
