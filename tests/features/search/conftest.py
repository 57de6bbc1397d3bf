import pytest

from backtrail.core.workspace import Workspace
from backtrail.features.search.engine import search


class Finder:
    """Searches as a new command would: with the current settings, after a refresh."""

    def results(self, query, **options):
        with Workspace() as workspace:
            workspace.refresh()
            return search(workspace, query, **options)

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
