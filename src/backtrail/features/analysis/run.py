"""Running an analysis: choosing the strategy, and falling back when it gets nowhere."""

from collections.abc import Callable, Sequence

from msgspec import structs

from backtrail.base.regexes import regex
from backtrail.base.text.prose import count
from backtrail.core.llm.client import Model
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError
from backtrail.features.analysis.calls import LEAST_CONTEXT_LIMIT, Calls, Event, Limits
from backtrail.features.analysis.corpus import Corpus
from backtrail.features.analysis.documents.document import Document
from backtrail.features.analysis.recursive import LEAST_CONTEXT, NoProgress, Recursion
from backtrail.features.analysis.results import Analysis, Answer, Retrieved, Strategy
from backtrail.features.analysis.submissions import nothing_found
from backtrail.features.analysis.sweep.question import sweep_question
from backtrail.features.analysis.sweep.whole import sweep_documents

MAX_QUESTION_CHARACTERS = 2000
_LEAST_BILLIONS_FOR_CODE = 20
_LEAST_WINDOW_FOR_CODE = 16_000
_BILLIONS = regex(r"(?<![a-z\d.])(?:(\d+)x)?(\d+(?:\.\d+)?)([bm])(?![a-z])")


def analyse(
    workspace: Workspace,
    corpus: Corpus,
    model: Model | None,
    *,
    question: str | None = None,
    strategy: Strategy = "auto",
    limits: Limits | None = None,
    on_event: Callable[[Event], None] | None = None,
) -> Analysis | Answer:
    """An `Answer` if there is a question. The budget counts all that `model` has ever used."""
    limits = limits or Limits()
    question = None if question is None else _checked_question(workspace, question)
    if limits.context_limit and limits.context_limit < LEAST_CONTEXT_LIMIT:
        raise InputError(f"--context-limit is too small. Give {LEAST_CONTEXT_LIMIT} tokens or more, or 0.")
    if model is None:
        raise InputError(
            "Analysing needs a language model. Choose --summarizer ollama, claude or openai, "
            "or see what was read with `backtrail analyse --dry-run`."
        )
    model.check()
    calls = Calls(model, limits, corpus.session_keys, on_event)
    report = _run(workspace, corpus.documents, question, calls, strategy)
    report.model, report.usage, report.skipped = model.label, calls.usage, corpus.skipped
    report.warnings, report.complete = workspace.warnings, workspace.complete
    if isinstance(report, Answer):
        report.retrieved = _retrieved(report)
    return report


def pick_strategy(backend: str, name: str, limit: int) -> Strategy:
    """A size in the model's name decides. Without one, only a hosted model is trusted to write code."""
    if limit < _LEAST_WINDOW_FOR_CODE:
        return "sweep"
    if size := _BILLIONS.search(name.lower()):
        billions = int(size[1] or 1) * float(size[2]) / (1000 if size[3] == "m" else 1)
        return "recursive" if billions >= _LEAST_BILLIONS_FOR_CODE else "sweep"
    return "sweep" if backend == "ollama" else "recursive"


def _checked_question(workspace: Workspace, question: str) -> str:
    if not 0 < len(question.strip()) <= MAX_QUESTION_CHARACTERS:
        raise InputError(
            f"The question is empty or too long. Write 1 to {MAX_QUESTION_CHARACTERS:,} characters."
        )
    return workspace.clean(question).strip()


def _run(
    workspace: Workspace, documents: Sequence[Document], question: str | None, calls: Calls, wanted: Strategy
) -> Analysis | Answer:
    model = calls.model
    strategy = wanted
    if wanted == "auto":
        strategy = (
            pick_strategy(model.backend, model.name, model.window)
            if calls.limit >= LEAST_CONTEXT
            else "sweep"
        )
    size = f"{count(len(documents), 'document')}, {sum(len(item.text) for item in documents):,} characters"
    calls.tell("stage", f"Analysing {size}, with {model.label}, strategy {strategy}")
    if strategy == "recursive":
        if calls.limit < LEAST_CONTEXT:
            raise InputError(
                f"The recursive strategy needs {LEAST_CONTEXT:,} tokens of context, not {calls.limit:,}. "
                "Raise --context-limit or chat_context, or pass --strategy sweep."
            )
        try:
            return structs.replace(
                Recursion(workspace, documents, question, calls).run(), strategy="recursive"
            )
        except NoProgress as error:
            if wanted == "recursive":
                report = nothing_found(documents, question)
                report.mark_partial(str(error))
                return structs.replace(report, strategy="recursive")
            workspace.warn("The model made no progress with the recursive strategy, so sweep was used.")
            calls.tell("stage", "No progress: falling back to sweep")
    swept = (
        sweep_question(workspace, documents, question, calls)
        if question
        else sweep_documents(workspace, documents, calls)
    )
    return structs.replace(swept, strategy="sweep")


def _retrieved(answer: Answer) -> list[Retrieved]:
    documents = {document.id: document for document in answer.documents}
    return [
        Retrieved(
            kind="document" if document.kind == "file" else document.kind,
            id=document.origin,
            title=document.name,
            snippet=source.excerpt,
            turn=source.turn,
        )
        for source in answer.citations
        for document in [documents[source.document_id]]
    ]
