"""Scoring texts with VADER or a Hugging Face classifier."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec

import pyarrow as pa
import regex

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_jobs.ingest.sentiment.plain_text import plain_text
from spillover_jobs.readers.tweets import MENTION

_SIGNS = {"positive": 1, "pos": 1, "negative": -1, "neg": -1}
_OTHER_SCRIPT = regex.compile(r"[^\P{L}\p{Latin}]{3}|[^\P{L}\p{Latin}]\p{M}")
"""A word in a script other than Latin, and not just a stray symbol."""
_LINK = re.compile(r"https?://\S+")


def scorer_name(settings: IngestSettings) -> str:
    """What decides the scores: when this changes, every tweet is scored again."""
    if settings.sentiment_column:
        return f"column {settings.sentiment_column}"
    name = "VADER" if settings.sentiment == "vader" else settings.sentiment_model
    return f"{name} ({', '.join(settings.languages)})" if settings.languages else name


def check_scorer(settings: IngestSettings) -> None:
    """Fail now, and not after the dumps are read, if the model cannot be used."""
    if settings.sentiment == "vader" or settings.sentiment_column:
        return
    if find_spec("transformers") is None:
        raise InputError("ingest.sentiment=model needs `pip install 'spillover[transformers]'`.")
    from transformers import AutoConfig, AutoTokenizer

    model = settings.sentiment_model
    try:
        labels = list(AutoConfig.from_pretrained(model).id2label.values())
        AutoTokenizer.from_pretrained(model)
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Setting ingest.sentiment_model: cannot load {model}. {cause}") from None
    if not {_SIGNS.get(label.lower()) for label in labels} >= {1, -1}:
        raise InputError(
            f"Setting ingest.sentiment_model: {model} has the labels {', '.join(labels[:8])}. "
            "Choose a model whose labels include positive and negative."
        )


def with_scores(
    settings: IngestSettings, schema: pa.Schema, tweets: pa.RecordBatch
) -> list[pa.RecordBatch]:
    """Fill in the `sentiment` of a batch, for `Engine.map_batches`."""
    found = scores(tweets["text"].to_pylist(), tweets["lang"].to_pylist(), settings)
    at = schema.get_field_index("sentiment")
    return [tweets.set_column(at, "sentiment", pa.array(found, pa.float64())).cast(schema)]


def scores(
    texts: Sequence[str | None], codes: Sequence[str | None], settings: IngestSettings
) -> list[float | None]:
    """A score for each text in a language that the scorer knows.

    Without a language code, VADER goes by the script.
    """
    is_vader = settings.sentiment == "vader"
    languages = [code.lower() for code in settings.languages or (["en"] if is_vader else [])]
    unknown = {c for c in set(codes) if c and languages and re.split("[-_]", c)[0] not in languages}
    plain: dict[object, str] = {}
    for text, code in dict.fromkeys(zip(texts, codes, strict=True)):
        if text is not None and code not in unknown:
            spelled = plain_text(text)
            if code or not is_vader or not _OTHER_SCRIPT.search(spelled):
                plain[text, code] = spelled
    distinct = list(dict.fromkeys(plain.values()))
    score = _scorer(None if is_vader else settings.sentiment_model)
    found: dict[str | None, float] = dict(zip(distinct, score(distinct), strict=True))
    return [found.get(plain.get(pair)) for pair in zip(texts, codes, strict=True)]


@cache
def _scorer(model: str | None) -> Callable[[list[str]], list[float]]:
    if model is None:
        from spillover_jobs.ingest.sentiment.vader import Vader

        vader = Vader()
        return lambda texts: list(map(vader.score, texts))

    from transformers import pipeline

    classify = pipeline("text-classification", model, top_k=None, truncation=True, max_length=256)

    def score(texts: list[str]) -> list[float]:
        # As in the training data of models for tweets; and who is named must not move the score.
        texts = [MENTION.sub("@user", _LINK.sub("http", text)) for text in texts]
        by_length = sorted(set(texts), key=lambda text: (len(text), text))  # Batches are padded.
        scores = {
            text: sum(_SIGNS.get(label["label"].lower(), 0) * label["score"] for label in labels)
            for text, labels in zip(
                by_length, classify(by_length, batch_size=32) if texts else [], strict=True
            )
        }
        # Rounding hides the last digits, which depend on what else was in the batch.
        return [round(scores[text], 4) for text in texts]

    return score
