"""Naming a session's work with no model, from its plan, requests, commits and branch."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from backtrail.base.text.plans import plan_heading
from backtrail.base.text.prompts import PLAN_HANDOFF, command_subject, own_words, pasted_error
from backtrail.base.text.prose import clip, excerpt, is_substantive, sentences, words_of

TITLE_LENGTH = 80
# From this many requests on, the first one no longer stands for the session.
LONG_SESSION = 5

_FORGE_LINK = re.compile(r"https?://\S+?/(pull|merge_requests|issues)/(\d+)\S*")
_LINK = re.compile(r"https?://\S+")
_DEEP_PATH = re.compile(r"""(?<!\S)['"@]?(?:~|\.\.?)?/(?:[\w.@-]+/){2,}([\w.@-]+)/?['"]?""")
_COURTESY = re.compile(
    r"(?i)^(?:(?:hi|hey|hello|ok|okay|so|now|also|yeah|yes|great|please|pls|let'?s|help me|task:"
    r"|(?:can|could|would|will) (?:you|u|we)|i(?: would|'d) like (?:you )?to|i (?:want|need) (?:you )?to)"
    r"[,!]? +)+"
)
_ROLE = re.compile(r"(?i)you are (?:an?|working) ")
_MEANS_THE_BRANCH = re.compile(r"(?i)\b(?:review|changes?|branch|diff|pr|this|continue|finish)\b")
_COMMIT_TYPE = re.compile(r"(?:chore|style|lint|ci|test|docs|wip|fixup)\b[^:]{0,30}[:!]|Merge |Revert ")
# Words that any session could use, and that so tell none from another.
_COMMON = words_of("""
    a about add address again all also an and any anything are as at be been branch but by can change
    changes chat check code comment comments commit conflict conflicts could current description did do does
    doing done else error everything file files first fix follow following for four from get git github go
    going got has have help here how i i'm i've if in into is issue issues it it's its just know last latest
    let let's lets like lint linting look looks made main make me merge more my need new next no not now of
    ok okay on one onto open or other our out over please pr project pull push read rebase repo request
    review reviews right run second see should show so some something state sure take tell than that the
    their them then there these they think this those three to too try two uncommitted up update us use want
    was we what what's whats when where which who why will with work would yeah yes you your
""")


class Course(NamedTuple):
    """What is known of a session. Each list is oldest first, and `requests` may be only the first few."""

    requests: Sequence[str]
    plan: str | None = None
    commits: Sequence[str] = ()
    pull_requests: Sequence[str] = ()
    branch: str | None = None
    agent_title: str | None = None


class Subject(NamedTuple):
    """`request` is the one that the title was taken from, if any."""

    title: str
    request: str | None = None


def outranks_agent_title(course: Course) -> bool:
    """An agent names a session from its first prompt, which may have been "look at issue 63"."""
    if course.agent_title is None:
        return True
    return len(topic_words(course.agent_title)) < 3 and _has_grown(course)


def choose_subject(course: Course) -> Subject | None:
    first = course.requests[0] if course.requests else ""
    planned = course.plan or (first if first.startswith(PLAN_HANDOFF) else "")
    if heading := plan_heading(planned):
        return Subject(clip(heading, TITLE_LENGTH))
    opening = _headline(first)
    is_telling = len(topic_words(opening)) >= 2
    if outcome := _outcome(course):
        says_it_whole = opening.endswith("…") and len(topic_words(outcome) & topic_words(first)) >= 2
        if _has_grown(course) or says_it_whole or not is_telling:
            return Subject(clip(outcome, TITLE_LENGTH))
    if is_telling:
        return Subject(opening, first)
    return _from_weak_opening(course, first, opening)


def topic_words(text: str) -> frozenset[str]:
    """The words that say what a text is about. In a script without spaces, each character is one."""
    spaced = re.sub(r"([\u3040-\u30ff\u4e00-\u9fff])", r" \1\1\1 ", _LINK.sub("", text[:2000]))
    return frozenset(
        word.removesuffix("s") for word in words_of(spaced) - _COMMON if len(word) > 2 and not word.isdigit()
    )


def _has_grown(course: Course) -> bool:
    return len(course.requests) >= LONG_SESSION and (bool(course.pull_requests) or len(course.commits) > 1)


def _from_weak_opening(course: Course, first: str, opening: str) -> Subject | None:
    """A request to review the changes is told apart by its branch, or by what was asked next."""
    branch = (course.branch or "").rpartition("/")[2]
    is_long = len(course.requests) >= LONG_SESSION
    if "-" in branch and topic_words(branch) and opening and (is_long or _MEANS_THE_BRANCH.search(opening)):
        return Subject(f"{clip(opening.rstrip('.?'), TITLE_LENGTH - 33)} ({clip(branch, 30)})", first)
    if not topic_words(opening) or is_long:
        for request in course.requests[1:]:
            if len(topic_words(later := _headline(request))) >= 3:
                return Subject(later, request)
    return Subject(opening, first) if opening else None


def _headline(request: str) -> str:
    """A request as a title: its first sentence that says something, without the courtesies."""
    subject = command_subject(request)
    typed = own_words(subject if len(subject.split()) > 2 else request)
    typed = _DEEP_PATH.sub(r"\1", _LINK.sub(_short_link, _FORGE_LINK.sub(_numbered, typed[:2000])))
    said = sentences(typed)[:6]
    telling = (at for at, each in enumerate(said) if len(topic_words(each)) >= 2 and not _ROLE.match(each))
    start = next(telling, None)
    if start is None and (error := pasted_error(request)):
        return clip(error, TITLE_LENGTH)
    text = "\n".join(said[start:]) if start else typed
    if len(topic_words(paragraph := text.partition("\n\n")[0])) >= 3:
        text = paragraph
    plain = _COURTESY.sub("", text)
    if plain != text and is_substantive(plain):
        text = plain[0].upper() + plain[1:]
    return excerpt(text, TITLE_LENGTH).rstrip()


def _numbered(link: re.Match[str]) -> str:
    return f"{'issue' if link[1] == 'issues' else 'PR'} #{link[2]}"


def _short_link(link: re.Match[str]) -> str:
    """Without its numbers and all but the end of its path."""
    parts = [part for part in link[0].partition("?")[0].split("/")[2:] if part and not part.isdigit()]
    return "/".join(parts[-2:])


def _outcome(course: Course) -> str | None:
    """The pull request or else the commit that has most in common with the rest of the session."""
    heard = Counter(
        word
        for text in (*course.commits, *course.requests, *[course.branch or ""] * 3, *course.requests[:1])
        for word in topic_words(text)
    )

    def weight(subject: str) -> float:
        words = topic_words(subject)
        shared = sum(min(heard[word] - 1, 8) for word in words) / (len(words) + 4)
        return shared / 2 if _COMMIT_TYPE.match(subject) else shared

    candidates = [each for each in course.pull_requests or course.commits if topic_words(each)]
    return max(candidates, key=weight, default=None)
