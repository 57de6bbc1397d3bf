"""The typed results that a model submits from the sandbox, and how they become checked ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct, field

from backtrail.base.text.prose import clip
from backtrail.features.analysis.deadlines import names_a_time, tidy_deadlines
from backtrail.features.analysis.documents.document import Document
from backtrail.features.analysis.quotes import Quotes, is_correction
from backtrail.features.analysis.results import (
    REASONING,
    Analysis,
    Answer,
    Claim,
    Contradiction,
    Deadline,
    Decision,
    Owner,
    Quotation,
    QuoteFault,
    Status,
    in_order_said,
    summarise,
)

_PROBLEMS: dict[QuoteFault, str] = {
    "not found": "This quote is not in {}",
    "too short": "This quote is too short to place in {}. Give the whole sentence",
    "from the header": "This quote is from the header of {}. Give what was said",
}


class _Citation(Struct):
    excerpt: str
    document_id: str | None = None
    document_name: str | None = None

    @property
    def document_key(self) -> str | None:
        return self.document_id or self.document_name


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
    superseded_by: _Citation | None = None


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
    """`problems` go back to the model. `dropped` items had neither a source nor reasoning.

    `refused` has the quote of each item that could not be verified, by the item's wording.
    """

    report: Analysis | Answer
    problems: list[str]
    dropped: list[str]
    refused: dict[str, str]


def check_submission(
    value: Any, documents: Sequence[Document], question: str | None, refused: Mapping[str, str]
) -> Checked:
    """Raises `msgspec.ValidationError`, which names the field, if the shape is wrong."""
    checker = _Checker(documents, refused, in_header=bool(question))
    report = (
        checker.answer(msgspec.convert(value, _Answer), question)
        if question
        else checker.analysis(msgspec.convert(value, _Analysis))
    )
    return Checked(report, checker.problems, checker.dropped, checker.refused)


def nothing_found(documents: Sequence[Document], question: str | None) -> Analysis | Answer:
    text = "The run stopped before it had a result."
    listed = [summarise(document) for document in documents]
    if question:
        return Answer(documents=listed, question=question, answer=text, citations=[])
    return Analysis(documents=listed, summary=text, decisions=[], owners=[], deadlines=[], contradictions=[])


class _Checker:
    def __init__(self, documents: Sequence[Document], refused: Mapping[str, str], *, in_header: bool) -> None:
        self._documents, self._refused_before = documents, refused
        self._quotes = Quotes(documents, in_header=in_header)
        self.refused: dict[str, str] = {}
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
            Deadline(
                item=item.item, date=item.date, superseded_by=self._source(item.superseded_by), **support
            )
            for item in given.deadlines
            if self._has_date(item) and (support := self._support(item, item.item))
        ]
        kinds = {document.id: document.kind for document in self._documents}
        return Analysis(
            summary=given.summary,
            documents=[summarise(document, summaries.get(document.id, "")) for document in self._documents],
            decisions=sorted(decisions, key=in_order_said),
            owners=sorted(owners, key=in_order_said),
            deadlines=tidy_deadlines(deadlines, kinds),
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

    def _has_date(self, item: _Deadline) -> bool:
        if names_a_time(item.date, item.source.excerpt if item.source else ""):
            return True
        self.problems.append(
            f"{clip(item.date, 40)!r} is no date. Give one for {clip(item.item, 80)!r}, or drop it."
        )
        return False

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
        source, first_quote = self._source(item.source), self._refused_before.get(label)
        if source and (first_quote is None or is_correction(source, first_quote, label)):
            return {"source": source, "reasoning": reasoning}
        if item.source and item.source.excerpt.strip():
            self.refused[label] = quote = first_quote if source and first_quote else item.source.excerpt
            fault = self._quotes.fault(quote, item.source.document_key)
            return {
                "unverified_quote": quote,
                "quote_fault": fault,
                "reasoning": reasoning or REASONING[fault],
            }
        if reasoning:
            return {"reasoning": reasoning}
        self.problems.append(f"{clip(label, 80)!r} has no source. Give one, or give `reasoning`.")
        self.dropped.append(label)
        return None

    def _source(self, citation: _Citation | None) -> Quotation | None:
        if citation is None or not citation.excerpt.strip():
            return None
        key = citation.document_key
        source = self._quotes.find(citation.excerpt, key)
        if source is None:
            problem = _PROBLEMS[self._quotes.fault(citation.excerpt, key)].format(key or "any document")
            self.problems.append(f"{problem}: {clip(citation.excerpt, 160)!r}")
        return source
