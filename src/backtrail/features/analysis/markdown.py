"""A report as Markdown, which is also what `--save` keeps."""

from collections.abc import Iterator
from itertools import groupby

from backtrail.base.regexes import regex
from backtrail.base.text.prose import clip, count
from backtrail.features.analysis.results import Analysis, Answer, Finding, Quotation

_MARKUP = regex(r"[\\`*\[\]<>|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[-+#=]|(?<=^\d)[.)]|(?<=^\d\d)[.)]")


def title_of(report: Analysis | Answer) -> str:
    if isinstance(report, Answer):
        return clip(report.question, 200)
    documents = report.documents
    dates = sorted({document.date for document in documents if document.date})
    subject = clip(documents[0].name, 120) if len(documents) == 1 else count(len(documents), "document")
    period = f", {dates[0]} to {dates[-1]}" if len(dates) > 1 else f", {dates[0]}" if dates else ""
    return f"Analysis of {subject}{period}"


def to_markdown(report: Analysis | Answer, *, with_context: bool = True) -> str:
    return "\n\n".join(_Writer(with_context).blocks(report)) + "\n"


def _plain(text: str) -> str:
    """Text from a document or a model, as one line that cannot turn into markup."""
    return _MARKUP.sub(lambda found: f"\\{found[0]}", " ".join(text.split()))


class _Writer:
    def __init__(self, with_context: bool) -> None:
        self._with_context = with_context

    def blocks(self, report: Analysis | Answer) -> Iterator[str]:
        yield f"# {_plain(title_of(report))}"
        if report.partial:
            yield f"**Partial result.** {_plain(report.partial_reason or '')}"
        yield from self._answer(report) if isinstance(report, Answer) else self._analysis(report)
        yield "## Documents"
        yield "\n".join(
            f"- **{_plain(item.name)}** ({item.date or 'undated'}) {_plain(item.summary)}".rstrip()
            for item in report.documents
        )
        yield from (f"Note: {_plain(warning)}" for warning in report.warnings)
        yield f"Written by {_plain(report.model)}, strategy {report.strategy}: {report.usage}."

    def _answer(self, answer: Answer) -> Iterator[str]:
        yield from map(_plain, filter(str.strip, answer.answer.split("\n")))
        if answer.reasoning:
            yield f"Reasoning: {_plain(answer.reasoning)}"
        if answer.citations:
            yield "## Sources"
            yield from (self._quote(source, "") for source in answer.citations)
        yield from map(_unverified, answer.unverified_quotes)

    def _analysis(self, analysis: Analysis) -> Iterator[str]:
        yield _plain(analysis.summary)
        if analysis.decisions:
            yield "## Timeline of decisions"
        for day, decisions in groupby(analysis.decisions, key=lambda decision: decision.day):
            yield f"### {day}"
            for decision in decisions:
                yield from self._item(
                    f"**{decision.status.capitalize()}:** {_plain(decision.description)}", decision
                )
                if decision.reversed_by:
                    yield f"  Reversed ({decision.reversed_by.date or 'undated'}) by:"
                    yield self._quote(decision.reversed_by, "  ")
        if analysis.contradictions:
            yield "## Contradictions"
        for contradiction in analysis.contradictions:
            yield f"### {_plain(contradiction.description)}"
            for claim in contradiction.claims:
                yield from self._item(_plain(claim.statement), claim)
        if analysis.owners:
            yield "## Owners"
        for owner in analysis.owners:
            yield from self._item(f"**{_plain(owner.owner)}:** {_plain(owner.item)}", owner)
        if analysis.deadlines:
            yield "## Deadlines"
        for deadline in analysis.deadlines:
            moved = deadline.superseded_by
            headline = (
                f"**{_plain(deadline.date)}{' (superseded)' if moved else ''}:** {_plain(deadline.item)}"
            )
            yield from self._item(headline, deadline)
            if moved:
                yield f"  Superseded ({moved.date or 'undated'}) by:"
                yield self._quote(moved, "  ")

    def _item(self, headline: str, finding: Finding) -> Iterator[str]:
        yield f"- {headline}"
        if finding.source:
            yield self._quote(finding.source, "  ")
        if finding.unverified_quote:
            yield f"  {_unverified(finding.unverified_quote, finding.quote_fault)}"
        if finding.own_reasoning:
            yield f"  Reasoning: {_plain(finding.own_reasoning)}"

    def _quote(self, source: Quotation, indent: str) -> str:
        lines = [_plain(source.excerpt)]
        if self._with_context:
            *before, lead = source.before.split("\n")
            tail, *after = source.after.split("\n")
            gap = "" if tail.startswith((".", ",", ";", ":", "?", "!")) else " "
            marked = f"{_plain(lead)} **{_plain(source.excerpt)}**{gap}{_plain(tail)}".strip()
            lines = [*map(_plain, before[-1:]), marked, *map(_plain, after[:1])]
        lines = [*filter(None, lines), f"— {_plain(source.place)}"]
        return f"\n{indent}>\n".join(f"{indent}> {line}" for line in lines)


def _unverified(quote: str, fault: str | None = "not found") -> str:
    return f"*Unverified, quote {fault}:* {_plain(quote)}"
