"""Any server that speaks OpenAI's chat completions: OpenAI itself, LM Studio, llama.cpp, vLLM."""

import re
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from functools import cached_property
from time import sleep, time
from typing import Any

from msgspec import to_builtins

from backtrail.base.log import log_step
from backtrail.base.regexes import regex
from backtrail.base.scrub import REDACTED
from backtrail.core.llm.errors import BadReply, ContextTooLong, ModelError, ModelUnavailable
from backtrail.core.llm.http import Server, StatusError, Unreachable, broke_off, error_detail
from backtrail.core.llm.protocol import OnText, Reply, Request
from backtrail.core.llm.replies import field, whole_number
from backtrail.core.llm.schemas import strict_form

DEFAULT_MODEL = "gpt-5.4"
_OPENAI_HOST = "api.openai.com"
_RETRIES = 4
_FIRST_PAUSE_SECONDS = 0.5
# Hidden reasoning counts against the reply's limit.
_REASONING_TOKENS = 8000
_REASONING_MODEL = regex(r"gpt-(?:[5-9]|\d\d\b(?!-turbo))|o\d")
_TOO_LONG = regex(r"(?i)context[ _](?:length|size|window)|maximum context|prompt is too long|too many tokens")
# Optional parameters, and the words by which a server refuses each.
_REFUSALS = {
    "max_tokens": ("max_completion_tokens",),
    "temperature": ("temperature",),
    "stream_options": ("stream_options",),
    "response_format": ("response_format", "json_schema"),
}


class OpenAI:
    name = "openai"

    def __init__(
        self, env: Mapping[str, str], model: str, *, context: int, is_context_set: bool, timeout: float
    ) -> None:
        self.model = model
        self._url = env.get("OPENAI_BASE_URL", "").strip().strip("\"'") or f"https://{_OPENAI_HOST}/v1"
        self._key = env.get("OPENAI_API_KEY", "").strip()
        self._context, self._is_context_set, self._timeout = context, is_context_set, timeout
        self._is_reasoning = bool(_REASONING_MODEL.match(model))
        self._refused = frozenset({"max_tokens", "temperature"} if self._is_reasoning else ())

    @cached_property
    def server(self) -> Server:
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelUnavailable("OPENAI_API_KEY has characters that no key has. Copy it again.")
        try:
            server = Server(self._url, {"Authorization": f"Bearer {self._key}"} if self._key else None)
        except ValueError:
            raise ModelUnavailable(
                "OPENAI_BASE_URL is not a URL. Write it in full, such as http://localhost:1234/v1."
            ) from None
        if server.host == _OPENAI_HOST and not self._key:
            raise ModelUnavailable(
                "OPENAI_API_KEY is not set. Set it, or point OPENAI_BASE_URL at a server that needs no key."
            )
        return server

    @property
    def concurrency(self) -> int:
        return 1 if self.server.is_local else 4

    def check(self) -> None:
        self.window()

    def window(self) -> int:
        """This API does not tell, so it is the setting, or what hosted models usually have."""
        if self.server.is_local or self._is_context_set:
            return self._context
        return 272_000 if self._is_reasoning and self.model.startswith("gpt") else 128_000

    def listed_models(self, timeout: float) -> list[str]:
        try:
            listed = field(self.server.call("/models", timeout=timeout), "data", list)
        except (StatusError, Unreachable) as error:
            raise self._explain(error) from None
        return [field(entry, "id", str) for entry in listed]

    def send(self, request: Request, on_text: OnText | None) -> Reply:
        retries = 0
        while True:
            refused = self._refused
            try:
                return self._exchange(self._body(request, refused, is_stream=on_text is not None), on_text)
            except Unreachable as error:
                raise self._explain(error) from None
            except StatusError as error:
                if newly_refused := _refused_parameters(error) - refused:
                    self._refused |= newly_refused
                    continue
                pause = _pause(error, retries)
                if pause is None or pause > self._timeout:
                    raise self._explain(error) from None
                log_step(f"HTTP {error.status} from the model server; retrying in {pause:.1f} s")
                sleep(pause)
                retries += 1

    def _body(self, request: Request, refused: frozenset[str], *, is_stream: bool) -> dict[str, Any]:
        body = {"model": self.model, "messages": to_builtins(request.messages), "stream": is_stream}
        body |= {"max_tokens": request.max_tokens, "temperature": 0.2}
        if "max_tokens" in refused:
            body["max_completion_tokens"] = request.max_tokens + _REASONING_TOKENS
        if is_stream:
            body["stream_options"] = {"include_usage": True}
        if request.schema:
            strict = strict_form(request.schema)
            described = {"name": "reply", "schema": strict or request.schema, "strict": bool(strict)}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        return {name: value for name, value in body.items() if name not in refused}

    def _exchange(self, body: dict[str, Any], on_text: OnText | None) -> Reply:
        text, refusal, finish, usage = "", "", "", dict[str, Any]()
        for part in self._parts(body):
            if part.get("error"):
                raise self._failure(error_detail(part))
            usage = field(part, "usage", dict) or usage
            for choice in field(part, "choices", list)[:1]:
                message = field(choice, "delta", dict) or field(choice, "message", dict)
                text += (piece := field(message, "content", str))
                refusal += field(message, "refusal", str)
                finish = field(choice, "finish_reason", str) or finish
                if on_text and piece:
                    on_text(piece)
        if refusal and not text:
            raise BadReply(
                f"{self.model} refused: {error_detail(refusal)}. Reword the request, or try another model."
            )
        if finish == "content_filter":
            raise BadReply(f"A content filter stopped the reply of {self.model}. Try another model.")
        used = whole_number(usage.get("prompt_tokens")), whole_number(usage.get("completion_tokens"))
        return Reply(text, *used, cut_off=finish == "length")

    def _parts(self, body: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if not body["stream"]:
            yield self.server.call("/chat/completions", body, timeout=self._timeout)
            return
        is_finished, other_lines = False, []
        for line in self.server.lines("/chat/completions", body, timeout=self._timeout):
            if not line.startswith(b"data:"):
                other_lines.append(line)
            elif (data := line.removeprefix(b"data:").strip()) == b"[DONE]":
                return
            else:
                yield (part := self.server.decode(data))
                is_finished |= any(field(one, "finish_reason", str) for one in field(part, "choices", list))
        if other_lines and other_lines[0].startswith(b"{"):  # a server that cannot stream
            yield self.server.decode(b"".join(other_lines))
        elif not is_finished:
            raise broke_off(self.server.url)

    def _explain(self, error: StatusError | Unreachable) -> ModelError:
        url = self.server.url
        if isinstance(error, Unreachable):
            return ModelUnavailable(f"{error} OPENAI_BASE_URL sets it.")
        if error.status < 400:
            return ModelUnavailable(str(error))
        detail = error.detail.replace(self._key, REDACTED) if len(self._key) > 7 else error.detail
        if error.status in (401, 403):
            return ModelUnavailable(f"{url} refused the request: {detail}. Check OPENAI_API_KEY.")
        if error.status == 404:
            return ModelUnavailable(
                f"{url} has no model {self.model}: {detail}. "
                "Check --model or MODEL, and that OPENAI_BASE_URL ends in /v1."
            )
        if error.status == 429:
            return ModelUnavailable(f"{url} is limiting requests (HTTP 429): {detail}. Try again later.")
        return self._failure(f"HTTP {error.status}, {detail}", is_too_long=_is_too_long(error))

    def _failure(self, detail: str, *, is_too_long: bool = False) -> ModelError:
        if is_too_long or _TOO_LONG.search(detail):
            return ContextTooLong(
                f"The text does not fit the window of {self.model}. Set chat_context to its true size."
            )
        return ModelUnavailable(
            f"{self.server.url} could not run {self.model}: {detail}. Check the model's name, or retry later."
        )


def _is_too_long(error: StatusError) -> bool:
    return error.status == 413 or (error.status != 429 and bool(_TOO_LONG.search(error.body)))


def _refused_parameters(error: StatusError) -> frozenset[str]:
    if error.status not in (400, 422) or _is_too_long(error):
        return frozenset()
    return frozenset(name for name, words in _REFUSALS.items() if any(word in error.body for word in words))


def _pause(error: StatusError, retries: int) -> float | None:
    """How long to wait before another try, or None if waiting cannot help."""
    is_passing = error.status in (408, 429) or error.status >= 500
    if not is_passing or retries >= _RETRIES or _is_too_long(error) or "insufficient_quota" in error.body:
        return None
    asked = (error.retry_after or "").strip()
    if re.fullmatch(r"\d+(?:\.\d+)?", asked):
        return float(asked)
    try:
        return max(0.0, parsedate_to_datetime(asked).timestamp() - time())
    except (ValueError, OverflowError):
        return _FIRST_PAUSE_SECONDS * 2.0**retries
