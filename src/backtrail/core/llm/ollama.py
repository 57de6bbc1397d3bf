"""Ollama's native API, the only one of its two that can refuse a request instead of cutting it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from msgspec import to_builtins

from backtrail.core.llm.errors import ContextTooLong, DefaultAbsent, ModelUnavailable
from backtrail.core.llm.http import Server, StatusError, Unreachable, broke_off, error_detail
from backtrail.core.llm.ollama_host import needs_consent, ollama_server
from backtrail.core.llm.protocol import OnText, Reply, Request
from backtrail.core.llm.replies import field, whole_number

_SHOW_SECONDS = 10


class Ollama:
    name = "ollama"
    # Ollama queues requests, and time in the queue would count against the time-out.
    concurrency = 1

    def __init__(
        self, env: Mapping[str, str], model: str, *, named: bool, context: int, timeout: float
    ) -> None:
        self.model = model
        self._env, self._named, self._context, self._timeout = env, named, context, timeout
        self._always_reasons = False

    @cached_property
    def server(self) -> Server:
        return ollama_server(self._env, named=self._named)

    def check(self) -> None:
        self.window()

    def window(self) -> int:
        facts = field(self._description, "model_info", dict)
        own = whole_number(facts.get(f"{facts.get('general.architecture')}.context_length"))
        return min(self._context, own or self._context)

    def send(self, request: Request, on_text: OnText | None) -> Reply:
        body = {
            "model": self.model,
            "messages": to_builtins(request.messages),
            "stream": on_text is not None,
            # Asked for, the thoughts of a model that cannot do without them come apart from its reply.
            "think": self._always_reasons,
            # Left to itself, Ollama drops the start of a long prompt, instructions first.
            "truncate": False,
            "shift": False,
            "options": {"num_ctx": self.window(), "num_predict": request.max_tokens, "temperature": 0.2},
            **({"format": request.schema} if request.schema else {}),
        }
        text, is_in_doubt = "", not self._always_reasons and self._may_ignore_think()
        with self._explained():
            for part in self._parts(body):
                if part.get("error"):
                    raise self._failure(error_detail(part))
                text += (piece := field(field(part, "message", dict), "content", str))
                if on_text and piece and not is_in_doubt:
                    on_text(piece)
                if part.get("done") or on_text is None:
                    used = whole_number(part.get("prompt_eval_count")), whole_number(part.get("eval_count"))
                    # Older versions ignore `truncate`, and cut the prompt to fill the window exactly.
                    if used[0] >= self.window() and on_text is None:
                        raise self._failure("context length")
                    cut_off = part.get("done_reason") == "length"
                    if is_in_doubt and (cut_off or "</think>" in text):
                        self._always_reasons = True
                        text = text if "</think>" in text else ""  # it may all be thoughts
                    return Reply(text, *used, cut_off=cut_off)
        raise broke_off(self.server.url)

    def _may_ignore_think(self) -> bool:
        """A model that can be told not to reason has a template that closes the thought for it."""
        template = field(self._description, "template", str)
        can_reason = "thinking" in field(self._description, "capabilities", list)
        return can_reason and template.rfind("<think>") >= template.rfind("</think>")

    def _parts(self, body: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if body["stream"]:
            yield from map(self.server.decode, self.server.lines("/api/chat", body, timeout=self._timeout))
        else:
            yield self.server.call("/api/chat", body, timeout=self._timeout)

    @cached_property
    def _description(self) -> dict[str, Any]:
        with self._explained():
            timeout = min(self._timeout, _SHOW_SECONDS)
            shown = self.server.call("/api/show", {"model": self.model}, timeout=timeout)
        # A cloud model is listed like any other, but the local server only relays to it.
        if (shown.get("remote_host") or self.model.endswith((":cloud", "-cloud"))) and not self._named:
            raise needs_consent(f"Ollama runs {self.model} on another machine")
        if "completion" not in (field(shown, "capabilities", list) or ["completion"]):
            raise ModelUnavailable(f"{self.model} cannot chat. Name a chat model in --model or chat_model.")
        return shown

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Unreachable as error:
            raise (ModelUnavailable if self._named else DefaultAbsent)(
                f"Ollama does not answer at {self.server.url}. "
                f"Start it with `ollama serve`, and get the model with `ollama pull {self.model}`."
            ) from error
        except StatusError as error:
            if error.status == 404:
                raise ModelUnavailable(
                    f"Ollama has no model {self.model}. Run `ollama pull {self.model}`, "
                    "or name another in --model or chat_model."
                ) from error
            raise (self._failure(error.detail) if error.status >= 400 else error) from None

    def _failure(self, detail: str) -> ContextTooLong | ModelUnavailable:
        if "context length" in detail or "context size" in detail:
            return ContextTooLong(
                f"The text does not fit the window of {self.model}. Raise chat_context, or use another model."
            )
        return ModelUnavailable(
            f"Ollama could not run {self.model}: {detail}. Check its log, or try a smaller model."
        )
