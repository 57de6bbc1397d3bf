"""The recursive strategy: the documents stay in a sandbox, where the model explores them with code.

After Recursive Language Models (Zhang, Kraska and Khattab, 2025).
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import structs

from backtrail.base.regexes import regex
from backtrail.base.text.prose import clip, count
from backtrail.base.text.tokens import BYTES_PER_TOKEN
from backtrail.core.llm.errors import BadReply, ContextTooLong, ModelUnavailable
from backtrail.core.llm.protocol import Message
from backtrail.core.workspace import Workspace
from backtrail.errors import BacktrailError
from backtrail.features.analysis import recursive_prompts as prompts
from backtrail.features.analysis.calls import BudgetSpent, Calls, cut_to, size_of
from backtrail.features.analysis.conversation import Conversation
from backtrail.features.analysis.documents.document import Document
from backtrail.features.analysis.results import Analysis, Answer
from backtrail.features.analysis.sandbox import Outcome, Sandbox, SandboxLimits
from backtrail.features.analysis.submissions import Checked, check_submission, nothing_found

LEAST_CONTEXT = 2000
MOST_WASTED_STEPS = 4
_USUAL_SUB_REPLY, _LONGEST_SUB_REPLY = 2048, 8192
# Sub-calls leave some of the budget for the steps that submit their findings.
_SUB_CALL_SHARE = 0.9
_CODE = regex(r"^```(?:python3?|py|repl)?[ \t]*\n(.*?)^```[ \t]*$", re.DOTALL | re.MULTILINE | re.IGNORECASE)


class NoProgress(BacktrailError):
    """The model cannot drive the sandbox."""


class Recursion:
    def __init__(
        self, workspace: Workspace, documents: Sequence[Document], question: str | None, calls: Calls
    ) -> None:
        self._workspace, self._documents, self._question, self._calls = workspace, documents, question, calls
        self._sub_reply_tokens = min(
            max(_USUAL_SUB_REPLY, calls.limit // 16), _LONGEST_SUB_REPLY, calls.limit // 4
        )
        self._sub_calls = 0
        self._best: Checked | None = None
        self._step = 0
        self._sent_back_at: int | None = None
        self._refused: dict[str, str] = {}
        self._is_submitted = False
        self._shortfall: str | None = None

    def run(self, limits: SandboxLimits | None = None) -> Analysis | Answer:
        """Raises `NoProgress` if the steps bring no result at all."""
        limits = limits or SandboxLimits()
        # One step's output must not be able to fill the context on its own.
        output = min(limits.output_characters, self._calls.limit * BYTES_PER_TOKEN // 10)
        functions: dict[str, Callable[..., Any]] = {
            "llm_query": self._query,
            "llm_query_many": self._query_many,
            "draft": self._draft,
            "submit": self._submit,
        }
        variable = [_as_variable(document) for document in self._documents]
        try:
            with Sandbox(variable, functions, structs.replace(limits, output_characters=output)) as sandbox:
                self._converse(sandbox, self._conversation(output))
        except BudgetSpent as error:
            self._shortfall = str(error)
        except ContextTooLong:
            self._shortfall = (
                f"The conversation outgrew {self._calls.limit:,} tokens. "
                "Set a --context-limit within the model's window, so that it is summarised in time."
            )
        except (NoProgress, ModelUnavailable) as error:
            if self._best is None:
                raise
            self._shortfall = str(error)
        return self._report()

    def _conversation(self, output: int) -> Conversation:
        calls = self._calls
        instructions = prompts.instructions(
            self._question,
            sub_characters=self._most_sub_characters,
            sub_reply=self._sub_reply_tokens,
            sub_calls=calls.limits.max_sub_calls,
            steps=calls.limits.max_steps,
            output=output,
        )
        return Conversation(
            calls, instructions, prompts.task(self._documents, self._question, calls.limit // 20)
        )

    def _converse(self, sandbox: Sandbox, conversation: Conversation) -> None:
        most = self._calls.limits.max_steps
        seen: set[tuple[str, str]] = set()
        wasted = 0
        for step in range(1, most + 1):
            self._step = step
            self._calls.tell("progress", f"Step {step}: waiting for the model")
            reply, outcome = self._take_step(sandbox, conversation)
            if self._is_submitted:
                return
            wasted = wasted + 1 if outcome.failed or (reply, outcome.output) in seen else 0
            if wasted == MOST_WASTED_STEPS:
                raise NoProgress(
                    f"The model made no progress in {wasted} steps in a row. Try --strategy sweep."
                )
            seen.add((reply, outcome.output))
            conversation.add(reply, outcome.output + (f"\n\n{prompts.LAST_STEP}" if step == most - 1 else ""))
        raise NoProgress(
            f"The model had not finished within --max-steps {most}. Raise it, or try --strategy sweep."
        )

    def _take_step(self, sandbox: Sandbox, conversation: Conversation) -> tuple[str, Outcome]:
        try:
            reply = conversation.next_reply()
            text, is_cut = reply.text, reply.cut_off
        except BadReply:
            text, is_cut = "(no reply)", False
        code = "\n".join(_CODE.findall(text)).strip("\n")
        self._calls.tell("stage", f"Step {self._step}")
        self._calls.tell("code", code or clip(text, 300))
        outcome = sandbox.run(code) if code else Outcome(prompts.CUT_OFF if is_cut else prompts.NO_CODE, True)
        output = self._workspace.clean(outcome.output).strip() or (
            "Submitted." if self._is_submitted else "(no output)"
        )
        self._calls.tell("output", output)
        return text, Outcome(output, outcome.failed)

    def _report(self) -> Analysis | Answer:
        if self._best is None:
            report = nothing_found(self._documents, self._question)
        else:
            report = self._best.report
            if dropped := self._best.dropped:
                self._workspace.warn(
                    f"Left out {count(len(dropped), 'item')} with neither a source nor reasoning: "
                    f"{clip('; '.join(dropped), 300)}"
                )
        report.mark_partial(self._shortfall)
        return report

    # The functions that the model's code can call.

    @property
    def _most_sub_characters(self) -> int:
        frame = size_of(_sub_messages("", ""))
        return (self._calls.limit - self._sub_reply_tokens - frame) * BYTES_PER_TOKEN * 9 // 10

    def _query(self, context: object, query: object) -> str:
        return self._query_many([(context, query)])[0]

    def _query_many(self, pairs: Any) -> list[str]:
        if not isinstance(pairs, list | tuple) or not all(
            isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs
        ):
            raise TypeError("llm_query_many takes one list of (context, query) pairs")
        requests = [_sub_messages(str(context), str(query)) for context, query in pairs]
        if any(size_of(request) + self._sub_reply_tokens > self._calls.limit for request in requests):
            raise ValueError(
                f"A context is too long. Split it into parts of {self._most_sub_characters:,} bytes."
            )
        most = self._calls.limits.max_sub_calls
        if self._sub_calls + len(requests) > most:
            if self._sub_calls == most:
                self._shortfall = f"The model wanted more than --max-sub-calls {most}. Raise it."
            raise RuntimeError(f"Only {most - self._sub_calls} of the {most} sub-calls are left.")
        self._sub_calls += len(requests)
        return [
            reply for _, reply in self._calls.each(f"Step {self._step}: sub-calls", self._sub_call, requests)
        ]

    def _sub_call(self, request: list[Message]) -> str:
        try:
            reply = self._calls.text(request, self._sub_reply_tokens, _SUB_CALL_SHARE)
        except BudgetSpent as error:
            self._shortfall = str(error)
            return "[Not asked: the budget is nearly spent. Submit what you have now.]"
        except ContextTooLong:
            return "[Failed: the context is too long for the model. Split it.]"
        except BadReply:
            return "[Failed: the model gave no reply.]"
        return f"{reply.text}\n{prompts.SUB_REPLY_CUT}" if reply.cut_off else reply.text

    def _draft(self, result: object) -> None:
        self._check(result)

    def _submit(self, result: object) -> None:
        checked = self._check(result)
        problems = checked.problems
        is_last_step = self._step == self._calls.limits.max_steps
        if problems and self._sent_back_at in (None, self._step) and not is_last_step:
            self._sent_back_at, self._refused = self._step, checked.refused
            listed = cut_to("\n".join(dict.fromkeys(problems)), self._calls.limit // 15)
            raise ValueError(
                f"Not accepted. Copy each quote exactly, or drop it, and submit again.\n{listed}"
            )
        self._is_submitted = True

    def _check(self, result: object) -> Checked:
        if self._is_submitted:
            raise RuntimeError("The result is already submitted.")
        try:
            cleaned = self._workspace.clean.deep(result)
            self._best = check_submission(cleaned, self._documents, self._question, self._refused)
        except msgspec.ValidationError as error:
            raise TypeError(f"The result has the wrong shape: {error}") from None
        return self._best


def _as_variable(document: Document) -> dict[str, Any]:
    return {
        "id": document.id,
        "name": document.name,
        "date": document.date.isoformat() if document.date else None,
        "kind": document.kind,
        "content": document.text,
    }


def _sub_messages(context: str, query: str) -> list[Message]:
    return [
        Message("system", prompts.SUB_CALL),
        Message("user", f"<context>\n{context}\n</context>\n\n{query}"),
    ]
