"""Folds what a session did, besides talking: its edits, commits, pull requests, tokens and limits."""

import re
from functools import cache

from backtrail.base.regexes import regex
from backtrail.base.scrub import Cleaner
from backtrail.base.text.diffs import changed_lines, hunks_between, hunks_of
from backtrail.sources import events as ev
from backtrail.sources.readers.values import digest
from backtrail.store import outputs
from backtrail.store.records import FileChange, NewCommit, NewEdit, NewLimit, NewPullRequest, NewRequest, Work

MAX_DIFF_CHARACTERS = 200_000

_HOLDS_SECRETS = regex(
    r"""(?:^|[/\\])(?:
        \.env(?:\.(?!example$|sample$|template$)[\w.-]+)? | [\w.-]+\.env | \.envrc | \.dev\.vars
      | id_(?:rsa|dsa|ecdsa|ed25519)\w* | [^/\\]*\.(?:pem|key|p8|p12|pfx|jks|keystore|ppk|tfvars|tfstate)
      | \.?(?:credentials|secrets?)(?:\.[\w-]+)?\.(?:json|ya?ml|toml|ini) | \.?credentials | kubeconfig
      | [._]netrc | \.pgpass | \.npmrc | \.pypirc | \.htpasswd | \.git-credentials | \.my\.cnf | auth\.json
      | \.kube[/\\]config | \.docker[/\\]config\.json | service[-_]?account[\w-]*\.json
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_COMMITS = regex(r"\bgit\b[^|;&\n]*\b(?:commit|cherry-pick|revert|merge|rebase|am)\b")
_COMMIT_LINE = regex(r"^\[(detached HEAD|\S+)(?: \(root-commit\))? ([0-9a-f]{7,64})\] (.*)", re.MULTILINE)
_OPENS_PULL_REQUEST = regex(r"\b(?:gh pr|glab mr) create\b")
_PULL_REQUEST = regex(r"^https://\S+/(?:pull|merge_requests)/\d+", re.MULTILINE)
_HASH = regex(r"[0-9a-f]{7,64}")
_LARGEST_COUNT = 10**12


def makes_commit(command: str) -> bool:
    return "git" in command and bool(_COMMITS.search(command))


def opens_pull_request(command: str) -> bool:
    return bool(_OPENS_PULL_REQUEST.search(command))


class WorkLog:
    def __init__(self, clean: Cleaner, known: set[int], *, keep_diffs: bool) -> None:
        """`known` has the keys of the session's pull requests so far, and is kept up to date."""
        self.work = Work()
        self._known = known
        self._clean, self._keep_diffs = clean, keep_diffs
        self._clean_model = cache(clean.path)

    def new_edit(self, turn_key: int, event: ev.FileChanged, path: str, moved_from: str | None) -> NewEdit:
        """`path` and `moved_from` are the event's, made absolute and clean."""
        change: FileChange = "modified"
        if event.patch is not None:
            hunks = hunks_of(event.patch)
        else:
            hunks = hunks_between(event.before or "", event.after or "", event.first_line)
            if (event.before is None) != (event.after is None):
                change = "added" if event.before is None else "deleted"
        is_secret = _HOLDS_SECRETS.search(event.path) or _HOLDS_SECRETS.search(event.moved_from or "")
        is_kept = hunks and self._keep_diffs and not is_secret and len(hunks) <= MAX_DIFF_CHARACTERS
        return NewEdit(
            digest(f"{turn_key}\0{path}"),
            turn_key,
            path,
            moved_from,
            change,
            added=len(changed_lines(hunks, "+")),
            removed=len(changed_lines(hunks, "-")),
            hunks=outputs.pack_text(self._clean(hunks)) if is_kept else None,
        )

    def edit(self, edit: NewEdit) -> None:
        # One call may change a file in several places, each with an event of its own.
        while edit.key in self.work.edits:
            edit.key = digest(str(edit.key))
        self.work.edits[edit.key] = edit

    def commit(self, turn_key: int, commit_hash: str, subject: str, branch: str | None) -> None:
        if _HASH.fullmatch(commit_hash):
            key = digest(commit_hash[:7])
            known = self.work.commits.get(key)
            subject = self._clean(subject).strip()[:500] or (known.subject if known else "")
            branch = self._clean.path(branch) if branch else (known.branch if known else None)
            self.work.commits[key] = NewCommit(key, turn_key, commit_hash, subject, branch)

    def commits_in(self, turn_key: int, output: str) -> None:
        for branch, commit_hash, subject in _COMMIT_LINE.findall(output):
            self.commit(turn_key, commit_hash, subject, None if branch == "detached HEAD" else branch)

    def pull_request(self, turn_key: int, url: str) -> None:
        if url.startswith("https://") and (key := digest(url)) not in self._known:
            self._known.add(key)
            self.work.pull_requests[key] = NewPullRequest(key, turn_key, self._clean.path(url[:500]))

    def pull_requests_in(self, turn_key: int, output: str) -> None:
        if "already exists" not in output:
            for url in _PULL_REQUEST.findall(output):
                self.pull_request(turn_key, url)

    def request(self, turn_key: int | None, event: ev.TokensUsed) -> None:
        counts = (event.input, event.output, event.cache_read, event.cache_write, event.long_cache_write)
        if any(counts) and all(0 <= number <= _LARGEST_COUNT for number in counts):
            key = digest(event.key)
            model = self._clean_model(event.model[:200])
            self.work.requests[key] = NewRequest(key, turn_key, event.at, model, *counts)

    def limit(self, event: ev.LimitSeen) -> None:
        if 0 < event.window_minutes <= _LARGEST_COUNT and 0 <= event.used_percent <= 1000:
            seen = NewLimit(event.window_minutes, event.used_percent, event.resets_at, event.at)
            self.work.limits[event.window_minutes] = seen
