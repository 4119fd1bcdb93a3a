import gzip
import json
from os.path import dirname

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from vaderSentiment import vaderSentiment as rules

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_jobs.ingest.job import ingest
from spillover_jobs.ingest.sentiment import scoring
from spillover_jobs.ingest.sentiment.vader import Vader
from tests.jobs.readers.samples import retweet, status

LIBRARY, FAST = rules.SentimentIntensityAnalyzer(), Vader()
PHRASES = [
    *rules.SPECIAL_CASES,
    *("good", "bad", "love", "table", "no", "or", "nor", "but", "at least", "least", "very"),
    *("never so", "this", "without doubt", "kind of", "kind", "sort of", "just enough", "shan't"),
    *("not", "barely", ":)", ":D", "<3", "ok", "😀", "a💔b", "🔛", "!", "??", "İ", "1"),
]
WORD = st.tuples(
    st.sampled_from(PHRASES),
    st.sampled_from([str, str, str.upper]),
    st.sampled_from(["", "", ",", "!"]),
)


@settings(max_examples=500)
@given(st.lists(WORD, max_size=9))
def test_scores_equal_the_librarys(words):
    text = " ".join(case(phrase) + mark for phrase, case, mark in words)
    assert FAST.score(text) == LIBRARY.polarity_scores(text)["compound"]


def test_scores_equal_the_librarys_on_real_tweets(data):
    with gzip.open(data / "dumps" / "stocknet" / "2014-q4.jsonl.gz") as file:
        texts = [json.loads(line)["text"] for line in file]
    assert list(map(FAST.score, texts)) == [LIBRARY.polarity_scores(t)["compound"] for t in texts]


def scores(rows, **options):
    return scoring.scores(*zip(*rows, strict=True), IngestSettings(**options))


def test_an_unknown_language_goes_unscored():
    rows = [
        ("good", "en-gb"),
        ("अच्छा 😀", "hi"),
        ("अच्छा 😀", None),
        ("good", None),
        ("😀", "und"),
        (None, "en"),
    ]
    assert scores(rows) == [0.4404, None, None, 0.4404, None, None]
    assert scores(rows, languages=["und"])[4] == 0.3612


def test_each_text_is_scored_once(monkeypatch):
    seen = []

    def score(texts):
        seen.extend(texts)
        return [float(len(text)) for text in texts]

    monkeypatch.setattr(scoring, "_scorer", lambda _: score)
    a, b, c = ("a", "en"), ("bb", "en"), ("ccc", "en")
    assert scores([a, b, a, ("bb", "hi"), b, c]) == [1, 2, 1, None, 2, 3]
    assert sorted(seen) == ["a", "bb", "ccc"]


def test_a_classifier_scores_every_language_by_its_labels(tmp_path):
    transformers = pytest.importorskip("transformers")
    vocabulary = {
        word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good"])
    }
    tokenizer = transformers.BertTokenizer(vocab=vocabulary)
    config = transformers.BertConfig(
        vocab_size=6, hidden_size=8, num_hidden_layers=1, num_attention_heads=1,
        intermediate_size=8, initializer_range=1.0,
        id2label={0: "Positive", 1: "neutral", 2: "NEGATIVE"},
    )  # fmt: skip
    transformers.set_seed(0)
    model = transformers.BertForSequenceClassification(config).eval()
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path)
    texts = ["good " * 400, "अच्छा", "good"]
    expected = []
    for text in texts:
        chances = model(
            **tokenizer(text, return_tensors="pt", truncation=True, max_length=256)
        ).logits.softmax(1)[0]
        expected.append((chances[0] - chances[2]).item())
    options = {"sentiment": "model", "sentiment_model": str(tmp_path)}
    scoring.check_scorer(IngestSettings(**options))
    assert scores([(text, "hi") for text in texts], **options) == pytest.approx(expected, abs=2e-4)

    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="LABEL_0"):
        scoring.check_scorer(IngestSettings(**options))


def test_a_published_classifier_scores_inside_spark(lake, write):
    """Needs `hf download distilbert/distilbert-base-uncased-finetuned-sst-2-english` first."""
    pytest.importorskip("transformers")
    from huggingface_hub import try_to_load_from_cache

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    weights = try_to_load_from_cache(name, "model.safetensors")
    if not isinstance(weights, str):
        pytest.skip(f"{name} has not been downloaded")
    dump = write(
        "dump",
        status(1, text="@ann I loved this speech https://t.co/a"),
        status(2, text="@Bob_the_worst I loved this speech https://t.co/b"),
        retweet(3, 2, status(4, text="What a dreadful, boring rally")),
        status(5, text="बहुत अच्छा", lang="hi"),
    )
    options = {"sentiment": "model", "sentiment_model": dirname(weights), "languages": "en"}
    result = ingest(lake, Settings().updated({"ingest": options}), dumps=dump)
    score = result["tweets"].set_index("tweet_id")["sentiment"]
    assert score["1"] == score["2"] > 0.9
    assert score["3"] == score["4"] < -0.9
    assert "1 tweet (20.0%) went unscored" in result.summary
