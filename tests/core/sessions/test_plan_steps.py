import pytest

from backtrail.base.text.plans import parse_steps


@pytest.mark.parametrize(
    ("plan", "steps"),
    [
        ("# Design\n## Options\n- Redis\n- `cache.py`\n## Risks\n1. Staleness", []),
        (
            "## Context\n- no\n## Build order\n1. One\n   - detail\n2) **Two**\n## Verification\n- no",
            ["One", "Two"],
        ),
        ("**Next steps:**\n- [ ] One\n```\n- not a step\n```\n* Two\n\n**Notes**\n- no", ["One", "Two"]),
        (
            "## Phase 1: Schema\n- One\n### Details\n- Two\n## Phase 2: Ship it\nIn prose.",
            ["One", "Two", "Phase 2: Ship it"],
        ),
        ("## 4. Build order\n### Step 1: One\n- detail\n### 2. Two", ["One", "Two"]),
        ("## Next steps\n### Phase 1: A\n- One\n### Phase 2: B\n- Two", ["One", "Two"]),
        ("## Phases of the moon\n- no", []),
    ],
)
def test_steps_come_only_from_their_sections(plan, steps):
    assert [step.text for step in parse_steps(plan)] == steps


@pytest.mark.parametrize(
    ("step", "status"),
    [
        ("Create `src/old.py`", "done"),
        ("Add the store in src/old.py.", "done"),
        ("Create `old.py`", "done"),
        ("Create `src/old.py` and `src/missing.py`", "outstanding"),
        ("Write the docs\n   - `docs/missing.md`", "outstanding"),
        ("Update `src/missing.py`", "outstanding"),
        ("Update `src/old.py:12`", "unverified"),
        ("Add retries to `src/old.py`", "unverified"),
        ("Update `src/edited_before.py`", "unverified"),
        ("Update `src/edited_after.py`", "done"),
        ("Update `src/edited_elsewhere.py`", "done"),
        ("Delete `src/missing.py`", "done"),
        ("Delete `src/old.py`", "unverified"),
        ("Ask design, e.g. about Node.js v2.1 and `user.name` at https://example.com/a.html", "unverified"),
        ("Add POST /auth/login and/or logout", "unverified"),
    ],
)
def test_a_step_is_done_only_on_evidence(history, cli, step, status):
    (history.project() / "src").mkdir()
    for name in ("old", "edited_before", "edited_after", "edited_elsewhere"):
        (history.project() / f"src/{name}.py").touch()
    session = (
        history.claude("Plan")
        .edit("src/edited_before.py")
        .plan(f"## Build order\n1. {step}")
        .edit("src/edited_after.py")
    )
    history.codex("Carry on", ago=60).edit("src/edited_elsewhere.py")
    assert [found["status"] for found in cli.show(session)["plan_steps"]] == [status]


def test_files_of_a_project_that_is_not_here_are_neither_found_nor_missed(history, cli):
    session = history.claude("Plan", cwd="/not/here").plan("## Next steps\n- Create `a.py`")
    assert cli.show(session)["plan_steps"][0]["status"] == "unverified"
