import pytest

from backtrail.core.sessions.filters import Filters
from backtrail.core.workspace import Workspace
from backtrail.features.search.engine import search


class Finder:
    """Searches as a new command would: with the current settings and files."""

    def results(self, query, *, limit=10, offset=0, mode="auto", sources=(), tags=(), **others):
        filters = Filters(sources=tuple(sources), tags=tuple(tags), **others)
        with Workspace() as workspace:
            return search(workspace, query, filters, limit=limit, offset=offset, mode=mode)

    def ids(self, query, **options):
        return [hit.id for hit in self.results(query, **options).hits]

    def one(self, query, **options):
        (hit,) = self.results(query, **options).hits
        return hit

    def marked(self, query, **options):
        hit = self.results(query, **options).hits[0]
        return [hit.snippet[start:end] for start, end in hit.highlights]


@pytest.fixture
def find():
    return Finder()
