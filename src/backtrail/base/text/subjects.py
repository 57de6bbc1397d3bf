"""Naming a session's work with no model, from its plan, requests, commits and branch."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from backtrail.base.regexes import regex
from backtrail.base.text.plans import plan_heading
from backtrail.base.text.prompts import PLAN_HANDOFF, command_subject, own_words, pasted_error, unwrapped
from backtrail.base.text.prose import clip, excerpt, is_substantive, sentences, words_of

TITLE_LENGTH = 80
# From this many requests on, the first one no longer stands for the session.
LONG_SESSION = 5

_OPENING_LENGTH = 300
_SEVERAL, _MANY = 5, 8
_HEADING = regex(r"# +([^\n]{1,200})\n\n")
_FORGE_LINK = regex(r"https?://\S+?/(pull|merge_requests|issues)/(\d+)\S*")
_LINK = regex(r"https?://\S+")
_LINK_AT_THE_END = regex(r"(?m)^(.*?)[ ,:]*https?://\S+ *$")
_UNSPACED = regex(r"([\u3040-\u30ff\u4e00-\u9fff])")
_TERM = regex(r"(?<![\w/.])[^\W\d][\w-]{3,}(?![\w/:])")
_TRUNKS = ("", "HEAD", "develop", "main", "master", "trunk")
_COMPOUND = regex(r"\b[a-z]+(?:-[a-z]+)+")
_DEEP_PATH = regex(r"""(?<!\S)['"@]?(?:~|\.\.?)?/(?:[\w.@-]+/){2,}([\w.@-]+)/?['"]?""")
_COURTESY = regex(
    r"(?i)^(?:(?:hi|hey|hello|ok|okay|so|now|also|yeah|yes|great|please|pls|let'?s|help me|task:"
    r"|(?:can|could|would|will) (?:you|u|we)|i(?: would|'d) like (?:you )?to|i (?:want|need) (?:you )?to)"
    r"[,!]? +)+"
)
_RECAP_OPENING = regex(
    r"(?i)^(?:(?:the |your |our )?goal(?::| is| was)(?: to)?|(?:we|you)(?:'ve been|'re| were)) "
)
_ASKS = regex(
    r"(?i)(?:add|build|compare|create|explain|find|fix|implement|investigate|make|refactor|remove|research"
    r"|review|update|write) (?!(?:it|this|that|these|them|sure)\b)"
)
_ROLE = regex(r"(?i)you are (?:an?|working) ")
_MEANS_THE_BRANCH = regex(r"(?i)\b(?:review|changes?|branch|diff|pr|this|continue|finish)\b")
_POINTS_AT_SOMETHING = regex(r"(?i)\b(?:this|that|these|it)\b")
_COMMIT_TYPE = regex(r"(?:chore|style|lint|\w*fmt|ci|test|docs|wip|fixup)\b[^:]{0,30}[:!]|Merge |Revert ")
# Words that any session could use, and that so tell none from another.
_COMMON = words_of("""
    a about actually add address after again all already also always an and any anymore anything are as at
    be because been before being believe better between branch but by can can't change changes chat check
    code comment comments commit conflict conflicts could current description did didn't do does doesn't
    doing don't done each else error even ever every everything file files first fix follow following for
    four from get git github go going got has have help here how i i'm i've idea if in instead into is isn't
    issue issues it it's its just know last latest let let's lets like lint linting longer look looks made
    main make many maybe me mean means merge might more much my need never new next no not now of ok okay on
    one only onto open or other our out over perhaps please pr probably project pull push rather read really
    rebase repo request review reviews right run same second see seem seems should show since so some
    something state still such sure take tell than that the their them then there these they thing things
    think this those thought three through to too try two uncommitted under until up update us use used
    using very want was way we well were what what's whats when where which while who why will with without
    wonder work would yeah yes yet you your
""")


class Course(NamedTuple):
    """What is known of a session. Each list is oldest first, and `requests` may be only the first few."""

    requests: Sequence[str]
    plan: str | None = None
    commits: Sequence[str] = ()
    pull_requests: Sequence[str] = ()
    branch: str | None = None
    agent_title: str | None = None
    # What the agent wrote of the session for a user who came back to it.
    recap: str | None = None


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
    outcome = _outcome(course)
    if outcome and (_has_grown(course) or not is_telling or _says_it_better(course, outcome, opening)):
        return Subject(_among_others(course, outcome))
    if is_telling:
        return Subject(_with_later_topics(course.requests, opening), first)
    return _from_weak_opening(course, first, opening)


def topic_words(text: str) -> frozenset[str]:
    """The words that say what a text is about. In a script without spaces, each character is one."""
    plain = _LINK.sub("", text[:2000])
    spaced = plain if plain.isascii() else _UNSPACED.sub(r" \1\1\1 ", plain)
    words = words_of(spaced) - _COMMON
    # Two common words may make a name.
    words |= {name for name in _COMPOUND.findall(spaced.lower()) if words_of(name) <= _COMMON}
    return frozenset(word.removesuffix("s") for word in words if len(word) > 2 and not word.isdigit())


def _has_grown(course: Course) -> bool:
    if len(course.commits) >= _MANY:
        return True
    return len(course.requests) >= LONG_SESSION and (bool(course.pull_requests) or len(course.commits) > 1)


def _among_others(course: Course, outcome: str) -> str:
    """One of many does not stand for them all."""
    noun, made = ("PRs", course.pull_requests) if course.pull_requests else ("commits", course.commits)
    others = f" (and {len(set(made)) - 1} more {noun})" if len(set(made)) >= _SEVERAL else ""
    return clip(outcome, TITLE_LENGTH - len(others)) + others


def _says_it_better(course: Course, outcome: str, opening: str) -> bool:
    """A commit's subject is written for strangers, unlike a request that runs on or points at something."""
    asked = own_words(course.requests[0])[:_OPENING_LENGTH]
    is_plain = len(asked) <= TITLE_LENGTH and len(sentences(asked)) == 1
    if is_plain and not _POINTS_AT_SOMETHING.search(opening):
        return False
    return bool(course.pull_requests) or len(topic_words(outcome) & topic_words(asked)) >= 2


def _with_later_topics(requests: Sequence[str], opening: str) -> str:
    """A long session may soon have left its first request. The words that kept coming back say for what."""
    asked = (dict.fromkeys(_TERM.findall(own_words(text[:_OPENING_LENGTH]).lower())) for text in requests[1:])
    heard = Counter(term for terms in asked for term in terms if topic_words(term))
    topics = [term for term, times in heard.most_common(3) if times >= 3]
    if len(topics) < 2 or topic_words(" ".join(topics)) & topic_words(opening):
        return opening
    later = clip(f"(then: {', '.join(topics)})", TITLE_LENGTH // 2)
    return f"{clip(opening.rstrip('.'), TITLE_LENGTH - len(later) - 1)} {later}"


def _from_weak_opening(course: Course, first: str, opening: str) -> Subject | None:
    """A request to review the changes is told apart by its branch, or by what was said later."""
    recap = _RECAP_OPENING.sub("", "".join(sentences(course.recap or "")[:1]))
    if len(topic_words(told := _headline(recap))) >= 2:
        return Subject(told[0].upper() + told[1:])
    branch = (course.branch or "").rpartition("/")[2]
    is_long = len(course.requests) >= LONG_SESSION
    if branch not in _TRUNKS and opening and (is_long or _MEANS_THE_BRANCH.search(opening)):
        return Subject(f"{clip(opening.rstrip('.?'), TITLE_LENGTH - 33)} ({clip(branch, 30)})", first)
    if (is_long or not topic_words(opening)) and (typical := _most_typical(course.requests)):
        return typical
    return Subject(opening, first) if opening else None


def _most_typical(requests: Sequence[str]) -> Subject | None:
    """The later request that is about what the session kept coming back to."""
    heard = Counter(word for text in requests for word in topic_words(text[:_OPENING_LENGTH]))
    later = (Subject(_headline(request), request) for request in requests[1:])
    telling = (each for each in later if len(topic_words(each.title)) >= 3)
    return max(telling, key=lambda each: _share(each.title, heard), default=None)


def _share(title: str, heard: Counter[str]) -> float:
    """How much the rest of the session uses a title's words."""
    words = topic_words(title)
    return sum(min(max(heard[word] - 1, 0), 8) for word in words) / (len(words) + 4)


def _headline(request: str) -> str:
    """A request as a title: its first sentence that says something, without the courtesies."""
    if (heading := _HEADING.match(request)) and len(topic_words(heading[1])) >= 2:
        return clip(heading[1], TITLE_LENGTH)
    subject = command_subject(request)
    typed = own_words(subject if len(subject.split()) > 2 else request.removeprefix(PLAN_HANDOFF))
    typed = _LINK_AT_THE_END.sub(_without_link, _FORGE_LINK.sub(_numbered, unwrapped(typed[:2000])))
    typed = _DEEP_PATH.sub(r"\1", _LINK.sub(_short_link, typed))
    said = sentences(typed)[:6]
    start = _main_sentence(said)
    if start is None and (error := pasted_error(request)):
        return clip(error, TITLE_LENGTH)
    text = "\n".join(said[start:]) if start else typed
    if len(topic_words(paragraph := text.partition("\n\n")[0])) >= 3:
        text = paragraph
    plain = _COURTESY.sub("", text)
    if plain != text and is_substantive(plain):
        text = plain[0].upper() + plain[1:]
    title = excerpt(text, TITLE_LENGTH).rstrip()
    clauses, _, cut_short = title.rpartition(", ")
    return f"{clauses}…" if clauses and title.endswith("…") and not topic_words(cut_short) else title


def _main_sentence(said: list[str]) -> int | None:
    """The first that says something, unless that only sets the scene for a request which would not fit."""
    telling = [at for at, each in enumerate(said) if len(topic_words(each)) >= 2 and not _ROLE.match(each)]
    if len(telling) > 1 and sum(len(said[at]) for at in telling[:2]) > TITLE_LENGTH:
        first, second = (_COURTESY.sub("", said[at]) for at in telling[:2])
        if first == said[telling[0]] and not _ASKS.match(first) and _ASKS.match(second):
            return telling[1]
    return telling[0] if telling else None


def _numbered(link: re.Match[str]) -> str:
    return f"{'issue' if link[1] == 'issues' else 'PR'} #{link[2]}"


def _without_link(line: re.Match[str]) -> str:
    return line[1] if len(topic_words(line[1])) >= 2 else line[0]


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
        return _share(subject, heard) / (2 if _COMMIT_TYPE.match(subject) else 1)

    candidates = [each for each in course.pull_requests or course.commits if topic_words(each)]
    return max(candidates, key=weight, default=None)
