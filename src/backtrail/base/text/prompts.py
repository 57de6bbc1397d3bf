"""What a person said in a prompt, apart from what they pasted into it."""

import re

from backtrail.base.regexes import regex
from backtrail.base.text.plans import plan_heading
from backtrail.base.text.prose import clip, excerpt, is_substantive, words_of

_LOOK_AT = 20_000
_FENCED = regex(r"^ *```.*?(?:^ *```|\Z)", re.DOTALL | re.MULTILINE)
_PLACEHOLDER = regex(r"\[(?:Image|Pasted text)[^\]\n]*\]|^(?:\[\[ ## \w+ ## \]\]|@\[\w+\]:)$", re.MULTILINE)
_OUTPUT_LINE = regex(
    r"""^\s*(?:
        [❯➜⏺●⎿│┃╭╰┌└├✓✔✗✘×⠋-⠿] | \$[ ] | \S+@\S+.*[$%#][ ] | =>[ ] | \#\d+[ ](?:\[|\d|DONE|ERROR|CACHED|sha)
      | \[[\w:+/. -]+\](?!\() | \d{4}[-/]\d\d[-/]\d\d[ T]\d | \d\d:\d\d:\d\d | time= | at[ ].*:\d+ | File[ ]"
      | Traceback | (?i:error|fatal|warning|hint|panic|remote|usage)(?:\[\w+\])?:
      | npm[ ](?:ERR|WARN|error|warn) | [~/]\S*[ ]*[$%][ ]
      | [\w.]+(?:Error|Exception): | (?:ERROR|WARN|INFO|DEBUG|FAIL|FAILED|PASS)\b | \S+\.\w+:\d+:
      | (?:---|===|\+\+\+|@@)[ ]\S | [0-9a-f]{12}:[ ] | [\w ]{1,30}:[ ]+\d+% | [\^~{}]+[,;)]*$
    ) | \[[=#>. -]{8,}\] | [█━─]{4} | \S[ ]{6,}\S""",
    re.VERBOSE,
)
_SPOKEN = regex(
    r"(?i)^\W*(?:can|could|would|please|pls|why|what|how|is|are|do|does|did|don'?t|never|fix|help|i|i'm|i've|we"
    r"|let'?s|ok|okay|no|now|still|also|but|and|so|here|look|investigate|this|it|got|getting)[ ,]|\?\s*$"
    r"|^[a-z ,]{0,30}\b(?:i|i'm|i've|me|my|please)[ ,]"
)
# A terminal breaks a long line in mid-sentence, and what is copied from it keeps the break.
_WRAPPED = regex(r"(?m)^(?!.*://\S+ *$)(?P<line>[^\n]{70,}[\w,/-])[ ]*\n[ ]*(?=[a-z])")
_ERROR = regex(r"(?i)\b(?:\w*error|\w+exception|fatal|panic|failed|failure|fail|denied|cannot)\b")
_SLASH_COMMAND = regex(r"[/$]([\w:.-]+)(?:\s+|$)")
# These steer the agent's program, whatever follows them.
_HOUSEKEEPING = words_of("""
    add agents branch cd clear compact config context copy cost dir doctor effort exit export fast feedback
    help hooks ide login logout mcp memory model new permissions plugin plugins quit reload rename resume
    rewind status statusline theme usage
""")
_TOOK_BACK = regex(r"(?i)\bI(?:['’]ve| have)?(?: just)? (?:reverted|undid|undone|discarded|rolled back)\b")
_FAREWELLS = ("exit", "quit", ":q", ":q!", ":wq", "/exit", "/quit", "bye", "exit()")
PLAN_HANDOFF = "Implement the following plan:"


def is_farewell(prompt: str) -> bool:
    """A word typed to leave, which the agent took for a request."""
    return prompt.strip().lower() in _FAREWELLS


def reports_undoing(prompt: str) -> bool:
    """The person took edits back by hand, which no transcript records."""
    return _TOOK_BACK.search(prompt[:500]) is not None


def is_request(text: str) -> bool:
    """Whether a prompt or slash command asks for work, unlike "yes", "exit" or "/model opus"."""
    if command := _SLASH_COMMAND.match(text):
        return not words_of(command[1]) <= _HOUSEKEEPING
    return is_substantive(text) and not is_farewell(text)


def command_subject(command: str) -> str:
    """What follows a slash command's name."""
    return command[name.end() :] if (name := _SLASH_COMMAND.match(command)) else ""


def own_words(prompt: str) -> str:
    """The prompt without pasted logs and code blocks. It may be empty."""
    text = _PLACEHOLDER.sub("", _FENCED.sub("", _both_ends(prompt)))
    return "\n\n".join(filter(None, map(_typed, re.split(r"\n\s*\n", text))))


def unwrapped(text: str) -> str:
    return _WRAPPED.sub(lambda found: found["line"] + " " * (found["line"][-1] not in "/-"), text)


def is_mostly_output(prompt: str) -> bool:
    """Unlike pasted code or a pasted review, which may be the request itself."""
    lines = [line for line in _both_ends(prompt).split("\n") if line.strip()]
    return sum(bool(_OUTPUT_LINE.search(line[:300])) for line in lines) * 3 >= len(lines)


def pasted_error(prompt: str) -> str | None:
    """The first line of pasted output that names an error."""
    typed = own_words(prompt)
    pasted = [line for line in _both_ends(prompt).split("\n") if line.strip() not in typed]
    errors = [line for line in pasted if _ERROR.search(line[:300])]
    stated = [line for line in errors if re.search(r"(?i)(?:error|exception|fatal|panic)\S*: +\S", line)]
    return clip((stated or errors)[0].replace("`", "'"), 160) if errors else None


def request_gist(prompt: str, limit: int) -> str:
    """What was asked, in the person's own words. A pasted log is told by its error."""
    if prompt.startswith(PLAN_HANDOFF) and (heading := plan_heading(prompt)):
        return clip(f"Implement the plan “{heading}”", limit)
    typed = own_words(prompt)
    words = excerpt(unwrapped(typed[: limit * 10]), limit).strip()
    if len(words) > limit // 2 or typed == prompt:
        return words
    if error := pasted_error(prompt):
        return f"{words} (pasted: `{clip(error, limit // 2)}`)" if words else f"Pasted `{error}`"
    first_line = _PLACEHOLDER.sub("", prompt[:1000]).strip("` \n").partition("\n")[0].replace("`", "'")
    return words or (f"Pasted `{clip(first_line, limit // 2)}`" if first_line else clip(prompt, limit))


def _both_ends(prompt: str) -> str:
    """People write before or after what they paste."""
    return prompt if len(prompt) <= 2 * _LOOK_AT else f"{prompt[:_LOOK_AT]}\n{prompt[-_LOOK_AT:]}"


def _typed(paragraph: str) -> str:
    lines = paragraph.strip("\n").split("\n")
    is_output = [bool(_OUTPUT_LINE.search(line[:300])) for line in lines]
    is_one_stray_line = len(lines) > 2 and sum(is_output) == 1 and not is_output[0]
    if is_one_stray_line or sum(is_output) * 4 < len(lines):
        return "\n".join(line for line, pasted in zip(lines, is_output, strict=True) if not pasted).strip()
    # A paste may begin on the line of the words that introduce it.
    if is_output[0] and _SPOKEN.match(lines[0]) and not _OUTPUT_LINE.search(lead := lines[0].split("  ")[0]):
        lines[0], is_output[0] = lead, False
    edges = sorted({0, len(lines) - 1})
    return "\n".join(lines[at].strip() for at in edges if not is_output[at] and _SPOKEN.search(lines[at]))
