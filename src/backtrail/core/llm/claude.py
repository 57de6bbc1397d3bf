"""The user's own `claude` command, stripped of everything but the model."""

import atexit
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from typing import IO, Any

from backtrail.base.log import ignoring
from backtrail.core.llm.errors import ContextTooLong, ModelTimeout, ModelUnavailable
from backtrail.core.llm.http import error_detail
from backtrail.core.llm.protocol import Message, OnText, Reply, Request
from backtrail.core.llm.replies import field, whole_number

DEFAULT_MODEL = "haiku"
_WINDOW = 200_000
# `--tools ""` alone still loads MCP tools and runs hooks. Older versions lack `--safe-mode`.
_SAFE_MODE = ("--safe-mode",)
_SAFE_MODE_BY_HAND = (
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--settings",
    '{"disableAllHooks":true}',
)
_STREAMED = ("stream-json", "--verbose", "--include-partial-messages")
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
# claude attaches the file that `@path` names, unscrubbed, even with no tools. A full-width sign is inert.
_MENTION, _INERT_SIGN = re.compile(r"(?<![A-Za-z0-9])@"), "＠"


class _UnknownOption(ModelUnavailable):
    pass


class ClaudeCommand:
    name = "claude"
    concurrency = 3

    def __init__(self, env: Mapping[str, str], model: str, *, timeout: float) -> None:
        self.model = model
        self._env, self._timeout = env, timeout
        self._isolation: Sequence[str] = _SAFE_MODE

    def executable(self) -> str:
        if found := shutil.which("claude", path=self._env.get("PATH")):
            return os.path.abspath(found)
        raise ModelUnavailable(
            "The `claude` command is not on PATH. Install Claude Code, or choose another --summarizer."
        )

    def check(self) -> None:
        self.executable()

    def window(self) -> int:
        return _WINDOW

    def send(self, request: Request, on_text: OnText | None) -> Reply:
        try:
            return self._run(request, self._isolation, on_text)
        except _UnknownOption:
            self._isolation = _SAFE_MODE_BY_HAND
            return self._run(request, _SAFE_MODE_BY_HAND, on_text)

    def _run(self, request: Request, isolation: Sequence[str], on_text: OnText | None) -> Reply:
        messages = request.messages
        system = "\n\n".join(message.content for message in messages if message.role == "system")
        argv = [self.executable(), "-p", "--no-session-persistence", *isolation, "--tools", ""]
        argv += ["--model", self.model, "--output-format", *(_STREAMED if on_text else ["json"])]
        argv += ["--system-prompt", system or "Answer the user's message."]
        # An empty folder has no CLAUDE.md, project settings or git state to be sent along.
        with tempfile.TemporaryDirectory(prefix="backtrail-") as folder, tempfile.TemporaryFile() as errors:
            status, printed = self._communicate(argv, _prompt(messages), folder, errors, on_text)
            errors.seek(0)
            return self._reply(status, printed, errors.read(4096).decode(errors="replace"))

    def _communicate(
        self, argv: list[str], prompt: str, folder: str, errors: IO[bytes], on_text: OnText | None
    ) -> tuple[int, list[str]]:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        try:
            process = subprocess.Popen(argv, cwd=folder, env=self._env, start_new_session=True, **pipes)
        except OSError as error:
            raise ModelUnavailable(f"Cannot run {argv[0]}: {error.strerror}. Reinstall it.") from error
        assert process.stdin
        assert process.stdout
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            _end(process)

        timer = threading.Timer(self._timeout, expire)
        timer.daemon = True
        printed = []
        # Ctrl-C reaches neither its process group nor, on a worker thread, the `finally` below.
        atexit.register(expire)
        try:
            timer.start()
            threading.Thread(target=_feed, args=(process.stdin, prompt), daemon=True).start()
            for line in process.stdout:
                printed.append(line.decode(errors="replace"))
                if on_text and (piece := _streamed_text(printed[-1])):
                    on_text(piece)
            process.wait()
        finally:
            atexit.unregister(expire)
            timer.cancel()
            _end(process)
            process.stdout.close()
            process.wait()
        if expired.is_set():
            raise ModelTimeout(f"`claude` gave no reply within {self._timeout:g} s. Raise chat_timeout.")
        return process.returncode, printed

    def _reply(self, status: int, printed: list[str], complaint: str) -> Reply:
        whole = "".join(printed)
        result = _result(whole) or next(filter(None, map(_result, reversed(printed))), None)
        text = field(result, "result", str) if result else whole
        if status or (result and result.get("is_error")):
            detail = error_detail(text if result and text else complaint or whole or f"exit status {status}")
            if "unknown option" in detail:
                raise _UnknownOption(f"`claude` is too old: {detail}. Run `claude update`.")
            if "too long" in detail:
                raise ContextTooLong(f"The text does not fit the window of {self.model}. Ask about less.")
            raise ModelUnavailable(f"`claude` failed: {detail}. Run it once by hand to sign in or see why.")
        usage = field(result, "usage", dict)
        return Reply(
            text.replace(_INERT_SIGN, "@"),
            sum(whole_number(usage.get(name)) for name in _INPUT_COUNTS),
            whole_number(usage.get("output_tokens")),
            cut_off=field(result, "stop_reason", str) == "max_tokens",
        )


def _prompt(messages: Sequence[Message]) -> str:
    """`claude -p` takes one message. It opens with a tag, so that it is never read as a / or ! command."""
    turns = [f"<{m.role}>\n{m.content}\n</{m.role}>" for m in messages if m.role != "system"]
    if len(turns) > 1:
        turns.append("Write the assistant's next message in this conversation, without the tags.")
    return _MENTION.sub(_INERT_SIGN, "\n\n".join(turns))


def _feed(pipe: IO[bytes], prompt: str) -> None:
    with ignoring(OSError), pipe:  # its exit status says why it stopped reading
        pipe.write(prompt.encode())


def _end(process: subprocess.Popen[bytes]) -> None:
    """Its children too: one that lived on would keep the pipe open."""
    if process.returncode is None:
        with ignoring(OSError):
            os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()


def _decoded(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _result(text: str) -> dict[str, Any] | None:
    """The closing record. With the user's `verbose` setting on, it ends a list."""
    value = _decoded(text)
    last = value[-1] if isinstance(value, list) and value else value
    return last if isinstance(last, dict) and (last.get("type") == "result" or "result" in last) else None


def _streamed_text(line: str) -> str:
    delta = field(field(_decoded(line), "event", dict), "delta", dict)
    return field(delta, "text", str).replace(_INERT_SIGN, "@")
