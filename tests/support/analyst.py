"""Scripted stand-ins for a model that analyses documents."""

import re

from backtrail.features.analysis.sweep import comparing, extraction, question, whole
from tests.support.sandbox import REPOSITORY

LAUNCH = REPOSITORY / "benchmarks" / "meetings" / "launch"
NOTHING = {"summary": "Nothing.", "decisions": [], "owners": [], "deadlines": [], "contradictions": []}


def python(code):
    return f"Next step.\n```python\n{code}\n```"


def submit(**fields):
    return python(f"submit({NOTHING | fields!r})")


def cite(document, excerpt):
    return {"document_id": document, "excerpt": excerpt}


def decision(quote, description=None, status="decided"):
    return "decisions", {"quote": quote, "description": description or quote, "status": status}


def task(quote, item, owner="", deadline=""):
    return "tasks", {"quote": quote, "item": item, "owner": owner, "deadline": deadline}


def fact(quote, statement=None):
    return "facts", {"quote": quote, "statement": statement or quote}


class Sweeper:
    """Reports each of `findings` from the windows that hold its quote, and `invented` from every window.

    `relations` maps a phrase of an earlier item and one of a later item to how they relate.
    """

    def __init__(self, *findings, relations=None, invented=(), corrections=None):
        self.findings, self.invented = findings, invented
        self.relations, self.corrections = relations or {}, corrections or {}

    def __call__(self, call):
        system, text = (message["content"] for message in call.messages)
        found = [*(pair for pair in self.findings if pair[1]["quote"] in text), *self.invented]
        if system.startswith(extraction.INSTRUCTIONS):
            lists = {
                name: [item for kind, item in found if kind == name]
                for name in ("decisions", "tasks", "facts")
            }
            return {"summary": "A meeting.", **lists}
        if system.startswith(comparing.INSTRUCTIONS):
            *earlier, later = text.split("\n")
            return {line.partition(":")[0]: self._relation(line, later) for line in earlier}
        if system.startswith(whole.SUMMARISE):
            return {"summary": "The launch moved."}
        if system.startswith(question.COLLECT):
            return {"quotes": [item["quote"] for _, item in found]}
        if system.startswith(question.ANSWER):
            return {"answer": "It changed.", "quotes": [*map(int, re.findall(r"(?m)^(\d+)\. ", text)), 99]}
        missing = re.findall(r"(?m)^\d+\. (.*)", text.rpartition("Quotes:")[2])
        return {"quotes": [self.corrections.get(quote, quote) for quote in missing]}

    def _relation(self, earlier, later):
        matching = (kind for (old, new), kind in self.relations.items() if old in earlier and new in later)
        return next(matching, "unrelated")


def launch_sweeper(**options):
    return Sweeper(
        decision("we launch on the fourth of May", "Launch on 4 May"),
        decision("shipping outside Europe stays open for now", "Shipping outside Europe", "pending"),
        decision("We move the launch to the fifteenth of June.", "Launch on 15 June"),
        task("I'll have the catalogue photos done by 20 March.", "Catalogue photos", "Designer", "20 March"),
        fact("an advertising budget of 40,000 euros", "The budget is 40,000 euros"),
        fact("our advertising budget of 55,000 euros", "The budget is 55,000 euros"),
        relations={("4 May", "15 June"): "reverses", ("40,000", "55,000"): "contradicts"},
        **options,
    )
