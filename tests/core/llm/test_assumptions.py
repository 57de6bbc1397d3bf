"""Models and servers that do not do as they are told."""

import json
import ssl
import subprocess

import pytest
from msgspec import Struct

from backtrail.core.llm import errors
from backtrail.core.llm.choose import choose_model
from backtrail.core.llm.http import Server
from backtrail.core.llm.protocol import Message
from backtrail.core.llm.replies import without_thinking
from tests.support.model_server import CutOff, ModelServer, Raw
from tests.support.sandbox import program

QUESTION = [Message("user", "Which cache?")]


class Verdict(Struct):
    statement: str
    doubts: tuple[str, ...] = ()


@pytest.fixture
def reasoner(model_server, workspace):
    model_server.description = {
        "capabilities": ["completion", "thinking"],
        "template": "assistant\n<think>\n",
    }
    return choose_model(workspace, "ollama", "small")


def test_thoughts_without_an_opening_tag_are_neither_streamed_nor_returned(reasoner, model_server):
    model_server.script("Okay, the user asks about caches.\n</think>\n\nRedis.")
    pieces = []

    assert reasoner.complete(QUESTION, on_text=pieces.append).text == "".join(pieces) == "Redis."


def test_a_reply_cut_off_in_such_thoughts_is_asked_for_again_with_room(reasoner, model_server):
    model_server.script(CutOff("Okay, the user asks about"), "Redis.")

    assert reasoner.complete(QUESTION, max_tokens=50).text == "Redis."
    asked = [(call.body["think"], call.body["options"]["num_predict"] > 50) for call in model_server.calls]
    assert asked == [(False, False), (True, True)]


@pytest.mark.parametrize("reply", ["We strip `</think>` from replies.", '{"statement": "cut at</think>"}'])
def test_a_reply_about_the_tag_stays_whole(reply):
    assert without_thinking(reply) == reply


@pytest.mark.parametrize("backend", ["ollama", "openai"])
def test_the_prompt_gives_the_schema_once(backend, model_server, workspace):
    model_server.script({"statement": "Redis"})

    choose_model(workspace, backend, "small").structured(QUESTION, Verdict)

    assert model_server.calls[0].text.count('"doubts"') == 1


def test_openai_is_asked_to_enforce_the_schema(model_server, workspace):
    model_server.script({"statement": "Redis", "doubts": []}, {"any": 1})
    model = choose_model(workspace, "openai", "small")

    model.structured(QUESTION, Verdict)
    model.structured(QUESTION, dict[str, int])

    closed, open_ended = (call.body["response_format"]["json_schema"] for call in model_server.calls)
    assert (closed["strict"], closed["schema"]["required"]) == (True, ["statement", "doubts"])
    assert open_ended["strict"] is False


def test_a_refusal_is_reported_in_its_own_words(model_server, workspace):
    reply = {"choices": [{"message": {"content": None, "refusal": "I cannot help with that."}}]}
    model_server.script(Raw(json.dumps(reply).encode()))

    with pytest.raises(errors.BadReply, match="refused: I cannot help with that"):
        choose_model(workspace, "openai", "small").complete(QUESTION)


def test_an_untrusted_certificate_is_named_and_a_trusted_one_works(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ModelServer()
    context.load_cert_chain(certificate, key)
    server._http.socket = context.wrap_socket(server._http.socket, server_side=True)
    with server:
        client = Server(f"https://{server.address}")
        with pytest.raises(errors.ModelUnavailable, match=r"certificate of .* is not trusted"):
            client.call("/v1/models", timeout=30)

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert client.call("/v1/models", timeout=30) == {"data": []}
