"""Scoring each distinct text once, with VADER or a Hugging Face classifier."""

import re
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

import polars as pl

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_jobs.readers.tweets import MENTION

_TEXTS_AT_ONCE = 10_000
_SIGNS = {"positive": 1, "pos": 1, "negative": -1, "neg": -1}
_OTHER_SCRIPT = r"[^\P{L}\p{Latin}]{3}|[^\P{L}\p{Latin}]\p{M}"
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


def with_scores(tweets: pl.DataFrame, settings: IngestSettings) -> pl.DataFrame:
    """Fill in `sentiment`, unless the dumps gave it."""
    if settings.sentiment_column:
        return tweets
    score = _scorer(None if settings.sentiment == "vader" else settings.sentiment_model)
    texts = tweets.select(pl.when(_is_known(tweets, settings)).then("text"))
    distinct = texts["text"].drop_nulls().unique().to_frame()
    chunks = (chunk["text"].to_list() for chunk in distinct.iter_slices(_TEXTS_AT_ONCE))
    scores = pl.Series([value for chunk in chunks for value in score(chunk)], dtype=pl.Float64)
    scored = texts.join(distinct.with_columns(score=scores), "text", "left", maintain_order="left")
    return tweets.with_columns(sentiment=scored["score"])


def _is_known(tweets: pl.DataFrame, settings: IngestSettings) -> pl.Series:
    """Whether the scorer knows each tweet's language. Without a code, VADER goes by the script."""
    is_vader = settings.sentiment == "vader"
    languages = settings.languages or (("en",) if is_vader else None)
    if languages is None:
        return tweets["text"].is_not_null()
    codes = tweets["lang"].drop_nulls().unique()
    is_listed = codes.str.replace("[-_].*", "").is_in([code.lower() for code in languages])
    listed = tweets["lang"].is_in(codes.filter(is_listed).implode())
    if is_vader and listed.has_nulls():
        return listed.zip_with(listed.is_not_null(), ~tweets["text"].str.contains(_OTHER_SCRIPT))
    return listed.fill_null(True)


@cache
def _scorer(model: str | None) -> Callable[[list[str]], list[float]]:
    if model is None:
        from spillover_jobs.ingest.vader import Vader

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
