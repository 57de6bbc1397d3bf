"""Reading a shell line: whether it only looks, and whether it runs an earlier command again."""

import re
from typing import NamedTuple

from backtrail.base.regexes import regex

_HEREDOC = regex(r"<<-? ?['\"]?(\w+)['\"]?([^\n]*)\n(.*?)\n\s*\1\b", re.DOTALL)
_TOKEN = regex(
    r"""(?P<redirection>\d*&?>>?&?\ ?[^\s;|&)]*) | (?P<separator>&&|\|\|?|[;\n&(){}])
      | (?:"(?:\\.|[^"\\])*"|'[^']*'|\$\([^)]*\)|\$\{[^}]*\}|\\.|[^\s;|&(){}>])+""",
    re.VERBOSE | re.DOTALL,
)
_PREFIX = regex(r"\w+=.*|env|time|timeout|sudo|command|exec|do|then|else|if|!|\d+[sm]?", re.DOTALL)
_LOOKS = regex(
    r"""(?:cat|sed(?!.*\ -i)|nl|awk|head|tail|less|rg|grep|find(?!.*\ -delete)|fd|ls|tree|wc|sort|uniq
      |cut|tr|jq|file|stat|du|df|diff|which|type|pwd|cd|echo|printf|true|test|\[\[?|sleep|date|ps|set|tee
      |for|done|fi|exit|gh\ \w+\ (?:view|list|diff|checks|status)|go\ (?:doc|list|version|env(?!\ -w))
      |git(?:\ -C\ \S+|\ --no-pager)*\ (?:status|log|diff|show|blame|grep|ls-\w+|rev-\w+|merge-base
         |cat-file|branch(?:\ (?:-[arv]+|--show-current|--list|--contains).*)?$|remote\ -v
         |(?:worktree|stash)\ list|config\ .*--(?:get\S*|list)))(?:\s|$)""",
    re.VERBOSE | re.DOTALL,
)
_SHOWS_LOG = regex(r"\.(?:log|out|output)\b|--log")
_RUNS_TESTS = regex(r"test|spec|jest")


class Action(NamedTuple):
    """One simple command that does more than look. Its exit status is lost if `is_masked`."""

    program: str
    operands: frozenset[str]
    flags: frozenset[str]
    is_masked: bool

    def repeats(self, earlier: "Action") -> bool:
        """A new flag may bring its values. But more operands narrow a test run, which then proves less."""
        if self.program != earlier.program or not self.operands >= earlier.operands:
            return False
        is_test = _RUNS_TESTS.search(" ".join([self.program, *earlier.operands]))
        return self.operands == earlier.operands or (bool(self.flags - earlier.flags) and not is_test)


def actions(line: str) -> list[Action]:
    # A script's text is one operand: two scripts are not the same command.
    line = _HEREDOC.sub(
        lambda script: f"{hash(script[3]):x}{script[2]}".lstrip("-"), line.replace("\\\n", " ")
    )
    tokens = list(_TOKEN.finditer(line.strip().rstrip(";") + "\n"))
    found: list[Action] = []
    words: list[str] = []
    writes = False
    for token in tokens:
        if token["redirection"]:
            writes |= "&" not in token[0] and "/dev/null" not in token[0]
        elif not token["separator"]:
            if words or not _PREFIX.fullmatch(token[0]):
                words.append(token[0])
        else:
            if words and (writes or not _LOOKS.match(" ".join(words))):
                flags = frozenset(word for word in words if word.startswith("-"))
                is_masked = token[0] != "&&" and token is not tokens[-1]
                program = words[0].rpartition("/")[2]
                found.append(Action(program, frozenset(words[1:]) - flags, flags, is_masked))
            words, writes = [], False
    return found


def only_shows_files(line: str) -> bool:
    """An error's text in such output is source code or documentation, and nothing went wrong."""
    return not actions(line) and not _SHOWS_LOG.search(line)


def failing_action(line: str, error: str) -> Action | None:
    """The one that the error names, or else the last."""
    every = actions(line)
    named = [action for action in every if re.search(rf"(?<![\w-]){re.escape(action.program)}:", error)]
    return (named or every)[-1] if every else None
