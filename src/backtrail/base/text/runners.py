"""Which commands run tests, and what a test runner's own report says."""

import re
from typing import Literal

from backtrail.base.regexes import regex

Verdict = Literal["passed", "failed"]

_RUNNERS = (
    r"pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|pest|ctest|bats|gotestsum|ava"
    r"|(?:npm|pnpm|yarn|bun)(?: +(?:-\S+(?: +[^-\s]\S*)??|run))* +(?:t|test[\w:-]*)"
    r"|(?:go|cargo|deno|dotnet|swift|mix|zig build|flutter|dart|bazel|rails|rake|playwright"
    r"|hatch|composer|sbt|stack|cabal|manage\.py|artisan) +(?:test|nextest)"
    r"|(?:make|just|mvnw?|gradlew?|mise|task|turbo|nx|moon|poe|pixi|mage|invoke|xcodebuild)"
    r"(?: +[\w:=.-]+)*? +(?:[\w:-]*:)?(?:tests?(?:[:_-][\w:-]+)?|check|verify|ci)"
    r"|(?:node|tsx) +--test|cypress +run|(?:scripts?|bin)/tests?(?:\.sh)?|run[-_]?tests?(?:\.sh|\.py)?"
)
_LAUNCHER = (
    r"\w+=\S*|time|env|sudo|npx|bunx|uvx|(?:ba|z)?sh|php|timeout +\S+"
    r"|(?:uv|poetry|pipenv|pdm|hatch|coverage) +run"
    r"|(?:bundle|pnpm|npm|yarn|mise)(?: +exec)?|\S*python[\d.]*|-[\w-]+"
)
# The runner must be the program: `pip install pytest` and `grep jest` run no tests.
_TEST_COMMAND = regex(
    rf"(?:^|[;&|(\n]) *(?:(?:{_LAUNCHER}) +){{0,8}}(?:[^\s;&|]*/)?(?:{_RUNNERS})"
    r"(?![\w./-])(?! +--(?:version|help))"
)
_QUOTED = regex(r"""<<-? *['"]?(\w+)['"]?.*?(?:^\s*\1\b|\Z)|"[^"]*"|'[^']*'""", re.DOTALL | re.MULTILINE)
_HIDES_EXIT_CODE = regex(r"[|;\n]|& *$")

# Task runners put the task's name before each line.
_LINE = r"^(?:\[[^\]\n]{1,60}\]|[\w@/.:-]{1,60}(?:[ ][\w:-]{1,30})?:)?[ \t=]*"
_TALLY = (
    r"(?:(?:Tests?|Test[ ](?:Suites|Files)|Summary[ ]\[[^\]\n]*\]):?[ ]+)?(?:\d+[ ][a-z ]{3,20}[,|:][ ]+)*"
)
_TALLY_END = r"(?=[ ]*(?:$|[,|(]|in[ ]\d))"
_SOME = r"[1-9]\d*"
_FAILED = regex(
    rf"""{_LINE}(?:
        {_TALLY}{_SOME}[ ](?:failed|failing|fail|failures?){_TALLY_END}
      | (?:\d+[ ][a-z]+,[ ])*{_SOME}[ ]errors?(?:[ ]in[ ][\d.]+s|[ ]*$)    # pytest
      | [#ℹ][ ]fail[ ]{_SOME} | not[ ]ok[ ]\d+(?!.*\#[ ]TODO)             # node and TAP
      | ---[ ]FAIL:[ ] | \(fail\)[ ] | FAILED[ ](?:\S+::|\((?:failures|errors)=|\|) | FAILURES!
      | FAIL[ \t]+\S+[ \t]+[\d.]+s$ | FAIL[ ]+\S+\.(?:test|spec)\.
      | test[ ]result:[ ]FAILED | Failed![ ]+-[ ]Failed: | \*\*[ ]TEST[ ]FAILED | .*Some[ ]tests[ ]failed
      | Tests[ ]run:[ ]\d+,[ ]Failures:[ ](?:{_SOME}|0,[ ]Errors:[ ]{_SOME})
      | \d+%[ ]tests[ ]passed,[ ]{_SOME}[ ]tests?[ ]failed
    )""",
    re.MULTILINE | re.VERBOSE,
)
_PASSED = regex(
    rf"""{_LINE}(?:
        {_TALLY}(?:{_SOME}[ ](?:passed|passing|pass)|0[ ]failures){_TALLY_END}
      | [#ℹ][ ]fail[ ]0 | ok[ \t]+\S+[ \t]+(?:[\d.]+s|\(cached\))(?!.*no[ ]tests)
      | Ran[ ]\d+[ ]tests?[ ]in[ ].*\s+OK | OK[ ]\(\d+[ ]tests? | ok[ ]\|[ ]{_SOME}[ ]passed
      | test[ ]result:[ ]ok | Passed![ ]+-[ ]Failed: | \*\*[ ]TEST[ ]SUCCEEDED | .*All[ ]tests[ ]passed
      | Tests[ ]run:[ ]{_SOME},[ ]Failures:[ ]0,[ ]Errors:[ ]0 | 100%[ ]tests[ ]passed
    )""",
    re.MULTILINE | re.VERBOSE,
)
# Some packages passed, and others never got as far as their tests.
_INCOMPLETE = regex(rf"{_LINE}FAIL\b", re.MULTILINE)
_LOOK_AT = 8000


def is_test_command(command: str) -> bool:
    return _TEST_COMMAND.search(_QUOTED.sub("''", command[:_LOOK_AT])) is not None


def reported_verdict(output: str) -> Verdict | None:
    """What a runner's report in this output says. A build error or a missing program is no report."""
    ending = output[-_LOOK_AT:].replace("\r\n", "\n")
    if _FAILED.search(ending):
        return "failed"
    return "passed" if _PASSED.search(ending) and not _INCOMPLETE.search(ending) else None


def run_verdict(command: str, output: str, *, exited_ok: bool) -> Verdict | None:
    """How a command's tests went. A failing exit code alone shows nothing: it may be another program's."""
    if not is_test_command(command):
        return None
    is_own_exit_code = not _HIDES_EXIT_CODE.search(_QUOTED.sub("''", command))
    return reported_verdict(output) or ("passed" if exited_ok and is_own_exit_code else None)
