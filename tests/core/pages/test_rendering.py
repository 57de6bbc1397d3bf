import re
from html import unescape

from hypothesis import given
from hypothesis import strategies as st

from backtrail.base.text.diffs import hunks_between
from backtrail.core.pages.diffs import render_diff
from backtrail.core.pages.markdown import render_markdown, render_snippet

LINES = st.lists(st.text("ab +-@<&\\", max_size=6), max_size=12)


def rows(patch):
    found = re.findall(r'<span class="(\w+)" data-line="(\d*)">(.*)\n</span>', render_diff(patch))
    return [(kind, int(number or 0), unescape(re.sub("</?em>", "", code))) for kind, number, code in found]


@given(LINES, LINES)
def test_each_line_of_a_diff_has_its_text_and_its_number_in_the_file(before, after):
    hunks = hunks_between(*("".join(f"{line}\n" for line in lines) for lines in (before, after)))
    shown = [row for row in rows(f"--- a\n+++ b\n{hunks}") if row[0] != "hunk"] if hunks else []
    assert len(shown) == sum(not line.startswith("@@") for line in hunks.splitlines())
    for kind, number, text in shown:
        assert (before if kind == "removed" else after)[number - 1] == text


def test_the_changed_part_of_a_line_is_stressed():
    html = render_diff("@@ -1 +1 @@\n-retries = limit(3)\n+retries = limit(50)\n")
    assert re.findall("<em>(.*?)</em>", html) == ["3", "50"]


def test_task_lists_get_boxes_and_other_brackets_stay():
    html = render_markdown("- [x] ship\n- [ ] test\n- [y] neither\n\n[x] no list")
    assert re.findall(r'aria-label="(\w+)"', html) == ["done", "open"]
    assert ("[y] neither" in html, "[x] no list" in html, "[x] ship" in html) == (True, True, False)


def test_a_snippet_that_was_cut_inside_code_keeps_its_prose_as_prose():
    assert render_snippet("…: undefined)` - Pass `model` to `src/sha…") == (
        "<code>…: undefined)</code> - Pass <code>model</code> to <code>src/sha…</code>"
    )
    assert render_snippet("Edit (`.env`) or `.git`") == "Edit (<code>.env</code>) or <code>.git</code>"


def test_a_snippet_is_rendered_though_its_lines_were_joined():
    assert render_snippet("## Plan - [x] use **Redis** - [ ] drop `<b>`") == (
        "Plan ☑ use <strong>Redis</strong> ☐ drop <code>&lt;b&gt;</code>"
    )
