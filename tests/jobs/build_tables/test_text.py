import unicodedata
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from spillover_graphlib.settings import Settings
from spillover_jobs.build.text.lda import fit_candidates, most_coherent
from spillover_jobs.build.text.phrases import count_phrases
from spillover_jobs.build.text.words import split_words
from spillover_jobs.build.timeline import is_pasted
from spillover_jobs.spark.session import spark_session


def words_of(texts):
    text, word, vocabulary = split_words(pa.array(texts, pa.string()))
    return [vocabulary.take(word[text == place]).to_pylist() for place in range(len(texts))]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("प्रधानमंत्री की रैली। #चुनाव2019", ["प्रधानमंत्री", "की", "रैली", "चुनाव2019"]),
        ("र्\u200dयाली", ["र्\u200dयाली"]),
        ("Vote❤️NOW,@you https://t.co/x ok", ["vote", "now", "_", "_", "ok"]),
        ("cafe\u0301 CAFÉ", ["café", "café"]),
        ("", []),
        (None, []),
    ],
)
def test_words(text, words):
    assert words_of([text]) == [words]


@given(st.lists(st.text("aB9 \n,.#कि्ष।é😀", max_size=20), max_size=6))
def test_words_are_runs_of_letters_marks_and_digits(texts):
    plain = [unicodedata.normalize("NFKC", text).lower() for text in texts]
    assert words_of(texts) == [regex.findall(r"[\p{L}\p{M}\p{N}]+", text) for text in plain]


def test_phrases_skip_stop_words_at_their_ends_and_never_span_a_link():
    texts = ["The Statue of Unity @x tall tower, tall tower", "statue of unity @y tall tower"]
    found = count_phrases(pa.chunked_array([texts]), [])
    assert [(row["phrase"], row["tweets"]) for row in found] == [
        ("tall tower", 2),
        ("statue of unity", 2),
    ]
    assert count_phrases(pa.chunked_array([texts]), ["Tower", "unity"]) == []


@pytest.fixture(scope="module")
def planted():
    """Texts drawn from a known model of four topics, and the models fitted to them."""
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(200, 0.05), 4)
    mixtures = rng.dirichlet(np.full(4, 0.1), 3000)
    drawn = [rng.choice(200, 12, p=mixture @ topics) for mixture in mixtures]
    texts = pa.array([" ".join(f"w{word}" for word in words) for words in drawn])
    return topics, mixtures, texts, fit_candidates(texts, [2, 4, 12], [], seed=0)


def test_coherence_chooses_the_planted_topics(planted):
    topics, mixtures, texts, models = planted
    best = most_coherent(models)
    assert best.topics == 4
    assert best.perplexity < 0.8 * models[0].perplexity
    known = [int(word[1:]) for word in best.vocabulary.to_pylist()]
    distance = np.abs(topics[:, None, known] - best.word_given_topic.T).sum(axis=2) / 2
    true, fitted = linear_sum_assignment(distance)
    assert distance[true, fitted].max() < 0.06
    places, found = best.mixtures(texts)
    assert np.abs(found[:, fitted] - mixtures[places]).mean() < 0.05


def test_coherence_and_perplexity_match_loops(planted):
    texts, model = planted[2].to_pylist(), planted[3][1]
    vocabulary = model.vocabulary.to_pylist()
    texts = [[word for word in text.split() if word in vocabulary] for text in texts]

    def share(*words):
        return np.mean([set(words) <= set(text) for text in texts])

    npmi = [
        np.log(share(one, other) / share(one) / share(other)) / -np.log(share(one, other))
        for one, other in combinations([vocabulary[word] for word in model.keywords[0]], 2)
    ]
    assert model.coherence[0] == pytest.approx(np.mean(npmi))
    held = texts[9::10]
    mixtures = model.mixtures(pa.array([" ".join(text[::2]) for text in held]))[1]
    chances = [
        mixture @ model.word_given_topic[vocabulary.index(word)]
        for text, mixture in zip(held, mixtures, strict=True)
        for word in text[1::2]
    ]
    assert model.perplexity == pytest.approx(np.exp(-np.mean(np.log(chances))))


def test_a_mixture_does_not_depend_on_its_batch(planted):
    texts, model = planted[2], planted[3][1]
    places, together = model.mixtures(pa.array([None, "unknown", *texts[:50].to_pylist()]))
    alone = [model.mixtures(texts[place : place + 1])[1][0] for place in range(50)]
    assert list(places) == list(range(2, 52))
    assert np.array_equal(together, alone)


@pytest.mark.parametrize("texts", [[], [""], ["the of"] * 99, ["one short text"] * 99])
def test_too_little_text_gives_no_model(texts):
    assert fit_candidates(pa.array(texts, pa.string()), [2], [], seed=0) == []


def test_a_pasted_retweet_starts_a_word(engine, lake):
    pasted = ["RT @a hi", "so rt: @a", "❤️RT @a", "सही हैं।RT@a", "(Rt @_a)"]
    own = ["START @a", "e\u0301RT @a", "_RT @a", "RT @ a", "RT a", "", None]
    with spark_session(Settings(), lake, memory=0) as spark:
        texts = spark.createDataFrame(pa.table({"text": pasted + own}))
        found = [value for (value,) in texts.select(is_pasted()).collect()]
    assert found == [True] * len(pasted) + [False] * len(own)
