"""Latent Dirichlet allocation (Blei, Ng and Jordan), with the number of topics chosen by coherence.

It is fitted by collapsed Gibbs sampling (Griffiths and Steyvers, "Finding scientific topics"), and
applied by a fixed number of deterministic updates, so a text's mixture depends on that text alone.
It is written here because fitting with tomotopy, a library in C++, makes a build over a tenth
slower (`benchmarks/topics.py`).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spillover_graphlib.cores import in_threads
from spillover_jobs.build.text.words import Words, is_telling, split_words

KEYWORDS = 10
_TOPIC_PRIOR = 0.1
_WORD_PRIOR = 0.01
_SWEEPS = 100
_UPDATES = 10
_LARGEST_VOCABULARY = 20_000
_FEWEST_TEXTS_WITH_WORD = 3
_FEWEST_TEXTS_FOR_TOPIC = 10
_HELD_OUT_EVERY = 10


@dataclass(frozen=True)
class TopicModel:
    vocabulary: pa.Array
    word_given_topic: NDArray[np.float64]
    """[V, K], the largest topic first; each column sums to 1."""
    keywords: NDArray[np.int64]
    """[K, 10]: each topic's most probable words."""
    coherence: NDArray[np.float64]
    """[K]"""
    perplexity: float | None

    @property
    def topics(self) -> int:
        return self.word_given_topic.shape[1]

    @property
    def repeats(self) -> int:
        """How many topics share most of their keywords with a larger one."""
        sets = [set(keywords) for keywords in self.keywords]
        return sum(
            any(len(words & larger) > KEYWORDS / 2 for larger in sets[:topic])
            for topic, words in enumerate(sets)
        )

    def mixtures(self, texts: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The places [T] of the texts that hold a known word, and their mixtures [T, K]."""
        text, word = _known_words(split_words(texts), self.vocabulary)
        places, starts = _runs(text)
        return places, _infer(starts, word, self.word_given_topic)


def fit_candidates(
    texts: pa.Array, counts: Sequence[int], stop_words: Sequence[str], seed: int
) -> list[TopicModel]:
    """A model for each number of topics that the texts can support; maybe none.

    Every tenth text is held out for perplexity, so give the texts in a random order.
    """
    words = split_words(texts)
    vocabulary = _choose_vocabulary(words, stop_words)
    text, word = _known_words(words, vocabulary)
    held = text % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
    places, starts = _runs(text[~held])
    supported = len(places) // _FEWEST_TEXTS_FOR_TOPIC if len(vocabulary) >= KEYWORDS else 0

    def fit(topics: int) -> TopicModel:
        rng = np.random.default_rng([seed, topics])
        tally = _gibbs(starts, word[~held], len(vocabulary), topics, rng)
        tally = tally[:, np.argsort(-tally.sum(axis=0), kind="stable")] + _WORD_PRIOR
        word_given_topic = np.ascontiguousarray(tally / tally.sum(axis=0))
        keywords = np.argsort(-word_given_topic.T, kind="stable")[:, :KEYWORDS]
        coherence = np.array([_coherence(text, word, chosen) for chosen in keywords])
        perplexity = _perplexity(text[held], word[held], word_given_topic)
        return TopicModel(vocabulary, word_given_topic, keywords, coherence, perplexity)

    largest_first = sorted({count for count in counts if count <= supported}, reverse=True)
    return in_threads(fit, largest_first)[::-1]


def most_coherent(models: Sequence[TopicModel]) -> TopicModel | None:
    """Copies of one good topic would raise the mean, so a model with repeats is a last resort."""
    return max(models, key=lambda model: (not model.repeats, model.coherence.mean()), default=None)


def _choose_vocabulary(words: Words, stop_words: Sequence[str]) -> pa.Array:
    """The commonest telling words, without those that are in more than half of the texts."""
    size = max(len(words.vocabulary), 1)
    texts = np.bincount(np.unique(words.text * size + words.word) % size, minlength=size)
    texts = texts[: len(words.vocabulary)]
    usable = (texts >= _FEWEST_TEXTS_WITH_WORD) & (texts <= len(np.unique(words.text)) / 2)
    table = pa.table({"word": words.vocabulary, "texts": texts})
    table = table.filter(usable & is_telling(words.vocabulary, stop_words))
    ranked = table.sort_by([("texts", "descending"), ("word", "ascending")])
    return ranked["word"][:_LARGEST_VOCABULARY].combine_chunks()


def _known_words(words: Words, vocabulary: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    known = pc.index_in(words.vocabulary, vocabulary.cast(words.vocabulary.type))
    word = known.fill_null(-1).to_numpy()[words.word]
    return words.text[word >= 0], word[word >= 0]


def _runs(text: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The distinct values [T] of a rising array, and the bounds [T + 1] of their runs."""
    starts = np.flatnonzero(np.diff(text, prepend=-1))
    return text[starts], np.append(starts, len(text))


def _coherence(text: NDArray[np.int64], word: NDArray[np.int32], keywords: NDArray) -> float:
    """Mean normalised pointwise mutual information of pairs of keywords, over texts (Bouma)."""
    holds = np.zeros((len(keywords), text[-1] + 1))
    for row, keyword in enumerate(keywords):
        holds[row, text[word == keyword]] = 1
    together = holds @ holds.T / len(_runs(text)[0])
    one, other = np.triu_indices(len(keywords), 1)
    joint, alone = together[one, other], together.diagonal()
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.log(joint / (alone[one] * alone[other])) / -np.log(joint)
    return float(np.select([joint == 0, joint == 1], [-1.0, 1.0], npmi).mean())


def _perplexity(
    text: NDArray[np.int64], word: NDArray[np.int32], word_given_topic: NDArray[np.float64]
) -> float | None:
    """By document completion: a text's odd words give its mixture, and the rest are scored."""
    starts = _runs(text)[1]
    run = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    scored = (np.arange(len(word)) - starts[run]) % 2 == 1
    if not scored.any():
        return None
    mixtures = _infer(_runs(text[~scored])[1], word[~scored], word_given_topic)
    chances = (mixtures[run[scored]] * word_given_topic[word[scored]]).sum(axis=1)
    return float(np.exp(-np.log(chances).mean()))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _gibbs(
    starts: NDArray, word: NDArray, size: int, topics: int, rng: np.random.Generator
) -> NDArray:
    """How often each word is assigned to each topic [V, K], averaged over the last sweeps."""
    by_word, by_topic = np.zeros((size, topics)), np.full(topics, size * _WORD_PRIOR)
    in_text, reach, total = np.empty(topics), np.empty(topics), np.zeros((size, topics))
    assigned = np.empty(len(word), np.int32)
    for place in range(len(word)):
        assigned[place] = topic = int(rng.random() * topics)
        by_word[word[place], topic] += 1
        by_topic[topic] += 1
    scale = 1 / by_topic
    averaged = _SWEEPS // 10
    for sweep in range(_SWEEPS):
        for text in range(len(starts) - 1):
            in_text[:] = _TOPIC_PRIOR
            for place in range(starts[text], starts[text + 1]):
                in_text[assigned[place]] += 1
            for place in range(starts[text], starts[text + 1]):
                row, topic = word[place], assigned[place]
                in_text[topic] -= 1
                by_word[row, topic] -= 1
                by_topic[topic] -= 1
                scale[topic] = 1 / by_topic[topic]
                mass = 0.0
                for other in range(topics):
                    mass += in_text[other] * (by_word[row, other] + _WORD_PRIOR) * scale[other]
                    reach[other] = mass
                mass *= rng.random()
                topic = 0
                for other in range(topics - 1):
                    topic += reach[other] < mass
                assigned[place] = topic
                in_text[topic] += 1
                by_word[row, topic] += 1
                by_topic[topic] += 1
                scale[topic] = 1 / by_topic[topic]
        if sweep >= _SWEEPS - averaged:
            total += by_word
    return total / averaged


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _infer(starts: NDArray, word: NDArray, word_given_topic: NDArray) -> NDArray:
    """Mixtures [T, K] by expectation-maximisation, smoothed by the prior."""
    topics = word_given_topic.shape[1]
    mixtures = np.full((len(starts) - 1, topics), 1 / topics)
    pull = np.empty(topics)
    for text in range(len(mixtures)):
        weight = starts[text + 1] - starts[text] + topics * _TOPIC_PRIOR
        for _ in range(_UPDATES):
            pull[:] = 0
            for place in range(starts[text], starts[text + 1]):
                row, chance = word[place], 0.0
                for topic in range(topics):
                    chance += mixtures[text, topic] * word_given_topic[row, topic]
                surprise = 1 / chance
                for topic in range(topics):
                    pull[topic] += word_given_topic[row, topic] * surprise
            for topic in range(topics):
                mixtures[text, topic] = (
                    _TOPIC_PRIOR + mixtures[text, topic] * pull[topic]
                ) / weight
    return mixtures
