"""Which back end and model are used, where text may go, and what doctor says."""

import pytest

from backtrail.core.llm.choose import choose_model
from backtrail.core.llm.errors import ModelUnavailable
from backtrail.core.llm.health import checks
from backtrail.core.llm.ollama_host import ollama_server
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError


@pytest.mark.parametrize(
    ("config", "variable", "flags", "label"),
    [
        ("", "", (None, None), "qwen3:8b (ollama)"),
        ('chat_model = "gemma3"', "from-env", (None, None), "gemma3 (ollama)"),
        ('chat_model = "gemma3"', "", ("openai", None), "gpt-5.4 (openai)"),
        ('chat_model = "gemma3"', "", ("claude", None), "haiku (claude)"),
        ("", "from-env", ("openai", None), "from-env (openai)"),
        ("", "from-env", ("openai", "typed"), "typed (openai)"),
        ('summarizer = "claude"\nchat_model = "sonnet"', "", (None, None), "sonnet (claude)"),
        ('summarizer = "claude"\nchat_model = "sonnet"', "", ("ollama", None), "qwen3:8b (ollama)"),
        ('summarizer = "none"\nchat_model = "gemma3"', "", ("ollama", None), "gemma3 (ollama)"),
        ('summarizer = "none"', "", (None, "typed"), None),
        ('summarizer = "openai"', "", ("none", None), None),
    ],
)
def test_flags_beat_the_environment_and_settings(configure, monkeypatch, config, variable, flags, label):
    configure(config)
    monkeypatch.setenv("MODEL", variable)
    monkeypatch.setenv("OPENAI_API_KEY", "a key is not consent")
    model = choose_model(Workspace(), *flags)
    assert (model and model.label) == label


def test_unknown_summarizer_is_refused(workspace):
    with pytest.raises(InputError, match="Choose ollama"):
        choose_model(workspace, "bard")


def test_no_llm_with_a_summarizer_is_bad_usage(cli):
    assert "contradicts" in cli.run("retitle", "--no-llm", "--summarizer", "openai", code=2).stderr


# Nothing below connects: making a Server only reads the address.
@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("localhost", "http://localhost:11434"),
        (":4000", "http://127.0.0.1:4000"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (' "0.0.0.0:4000" ', "http://127.0.0.1:4000"),
        ("http://127.0.0.1:4000/", "http://127.0.0.1:4000"),
        ("https://localhost/ollama/", "https://localhost/ollama"),
        ("http://me:hunter2@localhost:4000", "http://localhost:4000"),
        ("::1", "http://[::1]:11434"),
        ("[::]:4000", "http://[::1]:4000"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(typed, url):
    assert ollama_server({"OLLAMA_HOST": typed}, named=False).url == url


@pytest.mark.parametrize(
    "typed", ["gpu.invalid", "192.0.2.7:11434", "localhost.invalid", "localhost@gpu.invalid"]
)
def test_ollama_on_another_machine_must_be_named(typed):
    with pytest.raises(ModelUnavailable, match="--summarizer ollama"):
        ollama_server({"OLLAMA_HOST": typed}, named=False)
    assert not ollama_server({"OLLAMA_HOST": typed}, named=True).is_local


@pytest.mark.parametrize(
    "typed", ["localhost:port", "localhost:99999", "ftp://localhost", "a b", "[::1", "a..b"]
)
def test_ollama_host_that_is_no_address_is_named(typed):
    with pytest.raises(ModelUnavailable, match="OLLAMA_HOST is not an address"):
        ollama_server({"OLLAMA_HOST": typed}, named=True)


@pytest.mark.parametrize(
    ("url", "key", "words"),
    [
        ("", "", "OPENAI_API_KEY is not set"),
        ("localhost:1234", "", "not a URL"),
        ("", "k\u200by", "Copy it again"),
    ],
)
def test_openai_settings_are_checked_before_any_request(monkeypatch, url, key, words):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with pytest.raises(ModelUnavailable, match=words):
        choose_model(Workspace(), "openai").check()


@pytest.mark.parametrize(
    ("config", "models", "status", "words"),
    [
        ("", ["qwen3:8b"], "ok", "16,384 tokens"),
        ("", ["other"], "warn", "Run `ollama pull qwen3:8b`"),
        ('summarizer = "ollama"', ["other"], "fail", "ollama pull"),
        ('summarizer = "openai"', ["gpt-5.4", "other"], "ok", "gpt-5.4 at"),
        ('summarizer = "openai"', ["one", "two"], "fail", "it has one, two"),
        ('summarizer = "none"', [], "ok", "Turned off"),
    ],
)
def test_doctor_checks_the_server_and_the_model(
    model_server, configure, state, config, models, status, words
):
    configure(config)
    model_server.models = models
    [check] = checks(Workspace())
    assert check.status == status
    assert words in f"{check.detail} {check.fix}"
    assert model_server.calls == []
    assert [path.name for path in state.iterdir()] == ["config.toml"]


def test_doctor_only_warns_when_the_default_server_is_absent(workspace):
    [check] = checks(workspace)
    assert (check.status, check.detail) == ("warn", "Ollama does not answer at http://127.0.0.1:0.")
    assert "ollama serve" in check.fix
