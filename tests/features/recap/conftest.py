import pytest

from backtrail.core.workspace import Workspace
from backtrail.features.recap.build import build_recap


@pytest.fixture
def card():
    """The one card of the recap as it is now."""

    def build():
        with Workspace() as workspace:
            [only] = build_recap(workspace).projects
        return only

    return build
