"""Words that developers use for the same thing."""

from collections.abc import Sequence
from functools import lru_cache

from backtrail.base.text.terms import stem

_GROUPS = """
    chart, plot, graph, dataviz, visualization, visualisation
    auth, authentication, login, signin, sign in
    logout, signout, sign out
    authorization, authz, permissions
    db, database
    postgres, postgresql, psql
    mongo, mongodb
    k8s, kubernetes, kubectl
    js, javascript
    ts, typescript
    config, configuration, settings
    env, environment
    repo, repository
    dependency, deps
    docs, documentation
    dir, directory, folder
    perf, performance
    slow, sluggish, laggy
    bug, defect
    crash, segfault
    error, exception
    flaky, intermittent
    delete, remove
    deploy, rollout
    rollback, revert
    upgrade, bump
    ci, continuous integration
    pr, pull request, merge request
    ui, user interface
    frontend, front end
    backend, back end
    cli, command line
    regex, regexp, regular expression
    i18n, internationalization, localization, l10n
    a11y, accessibility
    oom, out of memory
    e2e, end to end
    css, stylesheet
    modal, dialog, popup
    image, picture, photo
    cert, certificate
    tls, ssl
    param, parameter
    prod, production
    throttle, rate limit
    color, colour
"""


@lru_cache(maxsize=4)
def synonym_table(extra: tuple[tuple[str, ...], ...]) -> dict[str, list[str]]:
    """From a word's stem, or a phrase's stems run together, to the others in its groups."""
    groups: list[Sequence[str]] = [line.strip().split(", ") for line in _GROUPS.strip().split("\n")]
    table: dict[str, list[str]] = {}
    for group in (*groups, *extra):
        for word in group:
            table.setdefault(stem(word), []).extend(other for other in group if other != word and stem(other))
    return table
