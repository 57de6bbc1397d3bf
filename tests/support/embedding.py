"""The real embedding model, from the cache that `.ci/tools/embedding-model.sh` fills."""

import pytest

from backtrail.base.config import Settings
from backtrail.features.search.embedding.files import find_model
from tests.support.sandbox import TOOLS

HF_HOME = str(TOOLS / "huggingface")


@pytest.fixture
def embedding_model(env, monkeypatch):
    """The model's folder. List it before `workspace`, which copies the environment."""
    monkeypatch.setenv("HF_HOME", HF_HOME)
    folder = find_model(Settings().embed_model, env)
    if not folder:
        pytest.skip("the embedding model is not installed: .ci/tools/embedding-model.sh does that")
    return folder
