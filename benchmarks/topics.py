"""`build` on stocknet with Spillover's Gibbs sampler, against the same with tomotopy's.

tomotopy is the quickest library for latent Dirichlet allocation, and only fits the models here.
Applying them with it would take far longer. Install it first, then `python -m benchmarks.topics`.
"""

import itertools
import tempfile
from unittest.mock import patch

import numpy as np
import tomotopy

import spillover
from benchmarks.harness import DATA, race
from spillover_jobs.build.text import lda


def tomotopy_gibbs(starts, word, size, topics, rng):
    """In the place of `lda._gibbs`, with the same priors and sweeps."""
    seed = int(rng.integers(2**31))
    model = tomotopy.LDAModel(k=topics, alpha=lda._TOPIC_PRIOR, eta=lda._WORD_PRIOR, seed=seed)
    model.optim_interval = 0
    for words in np.split(word.astype(str), starts[1:-1]):
        model.add_doc(words.tolist())
    model.train(lda._SWEEPS, workers=1)
    tally = np.zeros((size, topics))
    for topic in range(topics):
        counts = model.get_topic_word_dist(topic, normalize=False)
        tally[list(map(int, model.used_vocabs)), topic] = counts
    return tally


def main() -> None:
    seeds, coherence = itertools.count(), {"Spillover": [], "tomotopy": []}
    with tempfile.TemporaryDirectory() as lake:
        spillover.ingest(DATA / "dumps" / "stocknet", lake)

        def build(name, sampler):
            with patch.object(lda, "_gibbs", sampler):
                result = spillover.build(lake, settings={"seed": next(seeds)})
            coherence[name].append(result.facts["coherence"])

        seconds = race(
            {
                "Spillover": lambda: build("Spillover", lda._gibbs),
                "tomotopy": lambda: build("tomotopy", tomotopy_gibbs),
            }
        )
    for name, time in seconds.items():
        print(f"{name:10}{time:6.1f} s, coherence {np.mean(coherence[name]):.3f}")


if __name__ == "__main__":
    main()
