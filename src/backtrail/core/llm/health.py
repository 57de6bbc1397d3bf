"""What `doctor` says about the language model. No model is run and none of the user's text is sent."""

from collections.abc import Iterator

from backtrail.base.text.prose import clip
from backtrail.core.llm.choose import choose_backend
from backtrail.core.llm.claude import ClaudeCommand
from backtrail.core.llm.errors import ModelError, ModelUnavailable
from backtrail.core.llm.openai import OpenAI
from backtrail.core.llm.protocol import Backend
from backtrail.core.workspace import Workspace
from backtrail.model import Check

_NAME = "language model"
_SECONDS = 10


def checks(workspace: Workspace) -> Iterator[Check]:
    backend = choose_backend(workspace, None, None)
    if backend is None:
        yield Check(_NAME, "ok", 'Turned off by summarizer = "none".')
        return
    try:
        yield Check(_NAME, "ok", workspace.clean.path(_describe(backend)))
    except ModelError as error:
        cause, _, fix = workspace.clean.path(str(error)).rpartition(". ")
        without = 'To do without one, set summarizer = "none".'
        # A model is optional until the user has chosen one.
        yield Check(
            _NAME, "fail" if workspace.settings.summarizer else "warn", f"{cause}.", f"{fix} {without}"
        )


def _describe(backend: Backend) -> str:
    backend.check()
    if isinstance(backend, ClaudeCommand):
        return f"{backend.model}, through {backend.executable()}. Its sign-in was not checked."
    if isinstance(backend, OpenAI):
        listed = backend.listed_models(_SECONDS)
        # A server with one model, such as llama.cpp's, takes any name for it.
        if len(listed) != 1 and not {backend.model, f"{backend.model}:latest"} & set(listed):
            raise ModelUnavailable(
                f"{backend.server.url} does not list {backend.model}; it has "
                f"{clip(', '.join(listed), 200) or 'no models'}. Name one in MODEL or chat_model."
            )
        return f"{backend.model} at {backend.server.url}, which lists {clip(', '.join(listed), 200)}."
    return f"{backend.model} on Ollama, with a window of {backend.window():,} tokens."
