"""The demo's projects and what happened in them."""

from pathlib import Path

from backtrail.features.demo import code
from backtrail.features.demo.repositories import git, mark_pushed, repository
from backtrail.features.demo.transcripts import ClaudeScript, CodexScript, session_id

_ROUNDING = "Currency rounding rules"
# The session whose diff the demo prints.
SHOWN_SESSION = session_id(_ROUNDING)

_HOUR = 60
_WISHLIST_PLAN = """# Wishlist

## Build order
1. Create the store in `src/wishlist.ts`
2. Create the heart button in `src/HeartButton.tsx`
3. Agree on the empty state with design
"""


def write_demo(folder: Path) -> dict[str, str]:
    """Fill an empty folder, and return the environment in which backtrail reads it and nothing else."""
    home = folder.resolve() / "home"
    for write in (_rates_api, _storefront, _infra, _metrics, _docs, _mobile):
        write(home)
    return {"HOME": str(home), "USERPROFILE": str(home), "BACKTRAIL_HOME": str(home.with_name("state"))}


def _rates_api(home: Path) -> None:
    files = {"rates/convert.py": code.CONVERT_BEFORE, "rates/client.py": code.CLIENT_BEFORE}
    cwd = repository(home, "rates-api", files, "harden-client")
    rounding = CodexScript(home, cwd, "harden-client", _ROUNDING)
    rounding.ask("Ledger and invoice totals differ by a cent. Should we round half up or half to even?")
    rounding.edit("rates/convert.py", code.CONVERT).shell("pytest -q", "41 passed in 2.1s")
    rounding.commit("Round invoice totals once, half to even")
    rounding.say("We settled on half to even, applied once to the total rather than to each line.")
    rounding.save(26 * _HOUR)
    client = ClaudeScript(home, cwd, "harden-client", "Harden the rates client")
    client.ask(
        "Harden the rates client: add a timeout, retry with backoff, and cache answers for five minutes."
    )
    client.edit("rates/client.py", code.CLIENT).edit("tests/test_client.py", code.CLIENT_TEST)
    client.todos(
        {
            "Add a request timeout": "completed",
            "Retry with backoff": "in_progress",
            "Cache rates for five minutes": "pending",
        }
    )
    client.say("The timeout is in. For the retries I would use tenacity, which needs installing.")
    client.call("Bash", None, command="uv add tenacity").save(14).running("waiting", "permission prompt")


def _storefront(home: Path) -> None:
    cwd = repository(home, "storefront", {})
    worktree = cwd.with_name("storefront-wishlist")
    git(cwd, "worktree", "add", "-b", "wishlist", str(worktree))
    wishlist = ClaudeScript(home, worktree, "wishlist", "Wishlist feature")
    wishlist.ask("Plan a wishlist so that shoppers can save items for later, then start on it.")
    wishlist.call("ExitPlanMode", plan=_WISHLIST_PLAN).edit("src/wishlist.ts", code.WISHLIST)
    wishlist.say("The store exists and survives a reload. The button comes next.").save(3 * _HOUR)
    search = ClaudeScript(home, cwd, "main", "Search box debounce")
    search.ask("The search box sends a request on every keystroke. Fix that.")
    search.say("Typing “espresso” sends eight requests, and seven are thrown away.")
    question = {"question": "Should the debounce be 150 ms (snappier) or 300 ms (fewer requests)?"}
    search.call("AskUserQuestion", None, questions=[question]).save(4).running("waiting", "input needed")


def _infra(home: Path) -> None:
    cwd = repository(home, "infra", {"backup.sh": code.BACKUP_BEFORE})
    backups = ClaudeScript(home, cwd, "main", "Encrypt the nightly backups")
    backups.ask("Encrypt the nightly database backups, and prove that one restores.")
    backups.edit("backup.sh", code.BACKUP)
    backups.say("Archives are now encrypted with age. Restoring last night’s into a scratch database.")
    backups.call("Bash", None, command="./restore.sh --latest --into scratch").save(1).running("busy")


def _metrics(home: Path) -> None:
    cwd = repository(home, "metrics-dashboard", {})
    plot = ClaudeScript(home, cwd, "main", "Latency plot for the status page")
    plot.ask("Plot p50 and p95 latency for the last 24 hours on the status page.")
    plot.edit("src/LatencyPlot.tsx", code.PLOT).shell("npm test", "Tests: 18 passed, 18 total")
    plot.commit("Plot p50 and p95 latency")
    plot.say(
        "The plot is in, with a log scale so that spikes stay readable. Should deploys be marked on it too?"
    )
    plot.save(22).running("idle")


def _docs(home: Path) -> None:
    cwd = repository(home, "docs-site", {"site.config.js": code.SITE_BEFORE})
    links = CodexScript(home, cwd, "main", "Move the docs to versioned URLs")
    links.ask("Move every page under /v2/ and keep the old links working.")
    links.edit("redirects.toml", code.REDIRECTS).edit("site.config.js", code.SITE)
    links.shell(
        "npm test", "FAIL links.test.js\n  /guide/install is a 404\nTests: 3 failed, 52 passed", failed=True
    )
    links.say("All pages are moved and the redirects are written.")
    links.ask("Three old guide links still give a 404. Fix them.").hit_limit().save(5 * _HOUR)


def _mobile(home: Path) -> None:
    cwd = repository(home, "mobile-app", {"ci/build.yml": code.BUILD_BEFORE})
    build = CodexScript(home, cwd, "main", "Why the build got slow")
    build.ask("The CI build went from 4 to 19 minutes this week. Why?")
    build.edit("ci/build.yml", code.BUILD).commit("Key the build cache on the lock file")
    build.say("The cache key included the commit hash, so it never hit. It now uses the lock file.")
    build.save(50 * _HOUR)
    mark_pushed(cwd, "main")
