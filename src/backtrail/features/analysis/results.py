"""What an analysis returns, and `--json` prints. A `Quotation` exists only for a quote that was found."""

import datetime
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct, field

from backtrail.base.regexes import regex
from backtrail.features.analysis.documents.document import Document, Kind
from backtrail.features.analysis.documents.files import Skipped

Status = Literal["decided", "reversed", "pending", "rejected"]
Strategy = Literal["auto", "recursive", "sweep"]

QuoteFault = Literal["not found", "too short", "from the header"]

REASONING: dict[QuoteFault, str] = {
    "not found": "The model's quote for this was not found in its document.",
    "too short": "The model's quote for this is too short to show who said it, and where.",
    "from the header": "The model's quote for this is from the document's header, which nobody said.",
}
_VOTED_DOWN = regex(
    r"(?i)\b(?:motion|amendment|resolution) (?:has |is |was )?(?:fail(?:s|ed)|die[sd]|defeated|lost|rejected"
    r"|(?:does|did) not (?:carry|pass))\b"
)
_SAYS_NO = regex(r"(?i)\b(?:fail|reject|defeat|den[yi]|declin|not\b|no\b|against|down\b)")


class Quotation(Struct, kw_only=True):
    """`excerpt` is the document's own wording, and `before` and `after` the text around it."""

    document_id: str
    document_name: str
    excerpt: str
    date: datetime.date | None
    speaker: str | None
    time: str | None
    line: int | None = None
    paragraph: int | None = None
    turn: int | None = None
    offset: int
    before: str
    after: str

    @property
    def place(self) -> str:
        """Such as `kickoff.vtt, line 12, 0:00:04, Chair`."""
        units = {"line": self.line, "paragraph": self.paragraph, "turn": self.turn}
        position = [f"{unit} {number}" for unit, number in units.items() if number]
        return ", ".join(filter(None, [self.document_name, *position, self.time, self.speaker]))

    @property
    def order(self) -> tuple[int, int]:
        return int(self.document_id.removeprefix("doc-")), self.offset


class Finding(Struct, kw_only=True, omit_defaults=True):
    """It has a source, or else reasoning. `unverified_quote` is a quote refused for `quote_fault`."""

    source: Quotation | None = None
    reasoning: str | None = None
    unverified_quote: str | None = None
    quote_fault: QuoteFault | None = None

    @property
    def own_reasoning(self) -> str | None:
        """The reasoning, unless it only says again why the quote was refused."""
        return None if self.reasoning in REASONING.values() else self.reasoning

    @property
    def day(self) -> str:
        """Its heading on a timeline."""
        return str(self.source.date or "Undated") if self.source else "Without a source"


class Decision(Finding, kw_only=True):
    description: str
    status: Status
    reversed_by: Quotation | None = None

    def __post_init__(self) -> None:
        # Models take any vote for a decision in favour.
        is_voted_down = self.source and _VOTED_DOWN.search(self.source.excerpt)
        if self.status == "decided" and is_voted_down and not _SAYS_NO.search(self.description):
            self.status = "rejected"


class Owner(Finding, kw_only=True):
    item: str
    owner: str


class Deadline(Finding, kw_only=True):
    """`superseded_by` is where it was moved or dropped."""

    item: str
    date: str
    superseded_by: Quotation | None = None


class Claim(Finding, kw_only=True):
    statement: str


class Contradiction(Struct, kw_only=True):
    description: str
    claims: list[Claim]


class DocumentSummary(Struct, kw_only=True):
    id: str
    name: str
    summary: str
    date: datetime.date | None
    kind: Kind
    origin: str


class Usage(Struct):
    """Replies from the cache cost nothing, and count only in `cached_calls`."""

    calls: int = 0
    cached_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __str__(self) -> str:
        cached = f" and {self.cached_calls:,} from the cache" if self.cached_calls else ""
        return f"{self.calls:,} call{'' if self.calls == 1 else 's'}{cached}, {self.tokens:,} tokens"


class Report(Struct, kw_only=True):
    """`note` is where `--save` put it."""

    documents: list[DocumentSummary]
    partial: bool = False
    partial_reason: str | None = None
    strategy: Strategy = "auto"
    model: str = ""
    usage: Usage = field(default_factory=Usage)
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    complete: bool = True
    note: str | None = None

    def mark_partial(self, reason: str | None) -> None:
        if reason:
            self.partial, self.partial_reason = True, reason


class Analysis(Report, kw_only=True):
    summary: str
    decisions: list[Decision]
    owners: list[Owner]
    deadlines: list[Deadline]
    contradictions: list[Contradiction]


class Retrieved(Struct, kw_only=True):
    """A cited passage, with the fields of a search hit."""

    kind: Literal["session", "note", "document"]
    id: str
    title: str
    project: str | None = None
    score: float = 1.0
    snippet: str
    turn: int | None
    matched_in: str = "prose"


class Answer(Report, kw_only=True):
    question: str
    answer: str
    citations: list[Quotation]
    unverified_quotes: list[str] = field(default_factory=list)
    reasoning: str | None = None
    retrieved: list[Retrieved] = field(default_factory=list)


def summarise(document: Document, summary: str = "") -> DocumentSummary:
    return DocumentSummary(
        id=document.id,
        name=document.name,
        summary=summary,
        date=document.date,
        kind=document.kind,
        origin=document.origin,
    )


def may_overrule(later: Quotation, earlier: Quotation, kinds: Mapping[str, Kind]) -> bool:
    """An agent that goes against a meeting has not changed what the meeting decided."""
    return kinds[later.document_id] != "session" or kinds[earlier.document_id] != "file"


def in_order_said(finding: Finding) -> tuple[float, float]:
    """A sort key. Findings without a source come last."""
    return finding.source.order if finding.source else (float("inf"), 0)
