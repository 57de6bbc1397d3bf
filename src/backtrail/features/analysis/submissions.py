"""The typed results that a model submits from the sandbox, and how they become checked ones."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, field

from backtrail.base.text.prose import clip
from backtrail.features.analysis.documents.document import Document
from backtrail.features.analysis.quotes import Quotes
from backtrail.features.analysis.results import (
    NOT_FOUND_REASONING,
    Analysis,
    Answer,
    Claim,
    Contradiction,
    Deadline,
    Decision,
    Owner,
    Quotation,
    Status,
    in_order_said,
    summarise,
)


class _Citation(Struct):
    excerpt: str
    document_id: str | None = None
    document_name: str | None = None


class _Item(Struct, kw_only=True):
    source: _Citation | None = None
    reasoning: str | None = None


class _Decision(_Item, kw_only=True):
    description: str
    status: Status | None = None
    reversed_by: _Citation | None = None


class _Owner(_Item, kw_only=True):
    item: str
    owner: str


class _Deadline(_Item, kw_only=True):
    item: str
    date: str


class _Claim(_Item, kw_only=True):
    statement: str


class _Contradiction(Struct):
    description: str
    claims: list[_Claim]


class _DocumentSummary(Struct):
    id: str
    summary: str


class _Analysis(Struct):
    summary: str
    decisions: list[_Decision]
    owners: list[_Owner]
    deadlines: list[_Deadline]
    contradictions: list[_Contradiction]
    documents: list[_DocumentSummary] = field(default_factory=list)


class _Answer(Struct):
    answer: str
    citations: list[_Citation] = field(default_factory=list)
    reasoning: str | None = None


class Checked(Struct):
    """`problems` go back to the model. `dropped` items had neither a source nor reasoning."""

    report: Analysis | Answer
    problems: list[str]
    dropped: list[str]


def check_submission(value: Any, documents: Sequence[Document], question: str | None) -> Checked:
    """Raises `msgspec.ValidationError`, which names the field, if the shape is wrong."""
    checker = _Checker(documents)
    report = (
        checker.answer(msgspec.convert(value, _Answer), question)
        if question
        else checker.analysis(msgspec.convert(value, _Analysis))
    )
    return Checked(report, checker.problems, checker.dropped)


def nothing_found(documents: Sequence[Document], question: str | None) -> Analysis | Answer:
    text = "The run stopped before it had a result."
    listed = [summarise(document) for document in documents]
    if question:
        return Answer(documents=listed, question=question, answer=text, citations=[])
    return Analysis(documents=listed, summary=text, decisions=[], owners=[], deadlines=[], contradictions=[])


class _Checker:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self._quotes = Quotes(documents)
        self.problems: list[str] = []
        self.dropped: list[str] = []

    def analysis(self, given: _Analysis) -> Analysis:
        summaries = {document.id: document.summary for document in given.documents}
        decisions = [
            Decision(
                description=item.description,
                status=item.status or "decided",
                reversed_by=self._source(item.reversed_by),
                **support,
            )
            for item in given.decisions
            if (support := self._support(item, item.description))
        ]
        owners = [
            Owner(item=item.item, owner=item.owner, **support)
            for item in given.owners
            if (support := self._support(item, item.item))
        ]
        deadlines = [
            Deadline(item=item.item, date=item.date, **support)
            for item in given.deadlines
            if (support := self._support(item, item.item))
        ]
        return Analysis(
            summary=given.summary,
            documents=[summarise(document, summaries.get(document.id, "")) for document in self._documents],
            decisions=sorted(decisions, key=in_order_said),
            owners=sorted(owners, key=in_order_said),
            deadlines=sorted(deadlines, key=in_order_said),
            contradictions=list(filter(None, map(self._contradiction, given.contradictions))),
        )

    def answer(self, given: _Answer, question: str) -> Answer:
        found = [(citation, self._source(citation)) for citation in given.citations]
        reasoning = (given.reasoning or "").strip() or None
        if not found and not reasoning:
            self.problems.append("The answer has no citations. Cite the documents, or give `reasoning`.")
        return Answer(
            documents=[summarise(document) for document in self._documents],
            question=question,
            answer=given.answer,
            citations=[source for _, source in found if source],
            unverified_quotes=[citation.excerpt for citation, source in found if not source],
            reasoning=reasoning,
        )

    def _contradiction(self, given: _Contradiction) -> Contradiction | None:
        claims = [
            Claim(statement=claim.statement, **support)
            for claim in given.claims
            if (support := self._support(claim, claim.statement))
        ]
        if len(claims) < 2:
            self.problems.append(f"The contradiction {clip(given.description, 80)!r} needs two claims.")
            self.dropped.append(given.description)
            return None
        return Contradiction(description=given.description, claims=sorted(claims, key=in_order_said))

    def _support(self, item: _Item, label: str) -> dict[str, Any] | None:
        """The fields that every finding shares, or None if nothing supports it."""
        reasoning = (item.reasoning or "").strip() or None
        if source := self._source(item.source):
            return {"source": source, "reasoning": reasoning}
        if item.source and item.source.excerpt.strip():
            return {"unverified_quote": item.source.excerpt, "reasoning": reasoning or NOT_FOUND_REASONING}
        if reasoning:
            return {"reasoning": reasoning}
        self.problems.append(f"{clip(label, 80)!r} has no source. Give one, or give `reasoning`.")
        self.dropped.append(label)
        return None

    def _source(self, citation: _Citation | None) -> Quotation | None:
        if citation is None or not citation.excerpt.strip():
            return None
        key = citation.document_id or citation.document_name
        source = self._quotes.find(citation.excerpt, key)
        if source is None:
            self.problems.append(
                f"This quote is not in {key or 'any document'}: {clip(citation.excerpt, 160)!r}"
            )
        return source
