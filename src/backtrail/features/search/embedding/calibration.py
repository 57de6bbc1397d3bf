"""Putting any model's cosines on one scale, from its vectors for a few fixed texts."""

import numpy as np

from backtrail.features.search.embedding.base import Embedder, unit_length

_UNRELATED = (
    "The migration adds an index to the orders table.",
    "Simmer the lentils until they are soft.",
    "Her train leaves the station at dawn.",
    "Why is the button not centred on small screens?",
    "The committee postponed its vote on the budget.",
    "Glaciers carved this valley long ago.",
)
_NOISE = (
    "asdfgh jkl",
    "qwrtzx plmnbv",
    "xkcjvh wpeoir zmxn",
    "fjdksla",
    "zzqx vvbk",
    "hgfdsq ytrewm lkjhp",
    "8fj3k2 q9z7x",
    "blorptang snizzle wumf",
)


def make_probes(embedder: Embedder) -> bytes:
    return embedder.embed(_UNRELATED + _NOISE).tobytes()


class Calibration:
    def __init__(self, probes: bytes) -> None:
        vectors = np.frombuffer(probes, dtype=np.float32).reshape(len(_UNRELATED) + len(_NOISE), -1)
        unrelated, noise = vectors[: len(_UNRELATED)], vectors[len(_UNRELATED) :]
        self.dimensions = vectors.shape[1]
        # MiniLM gives unrelated texts about 0, and other models up to 0.8.
        between = (unrelated @ unrelated.T)[np.triu_indices(len(unrelated), 1)]
        self.floor = min(max(float(between.mean()), 0), 0.95)
        self.noise = unit_length(noise.sum(axis=0))
