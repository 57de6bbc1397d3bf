#!/usr/bin/env bash
# The embedding model, in a Hugging Face cache of the tests' own.
set -euo pipefail

HF_HOME="$BACKTRAIL_TEST_TOOLS/huggingface" .venv/bin/python - <<'PYTHON'
import os

from backtrail.base.config import Settings
from backtrail.features.search.embedding.files import download_model, find_model

name = Settings().embed_model
env = {"HF_HOME": os.environ["HF_HOME"]}
print(find_model(name, env) or download_model(name, env))
PYTHON
