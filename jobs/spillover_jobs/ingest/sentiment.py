"""Scoring each distinct text once, with VADER or a Hugging Face classifier."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import find_spec

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_jobs.readers.tweets import MENTION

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


def score_batches(
    batches: Iterator[pa.RecordBatch], settings: IngestSettings
) -> Iterator[pa.RecordBatch]:
    """Fill in `sentiment`. Equal texts must be adjacent, so only the last need be remembered."""
    score = _scorer(None if settings.sentiment == "vader" else settings.sentiment_model)
    last: dict[str, float] = {}
    for batch in batches:
        texts = pc.if_else(_is_known(batch, settings), batch["text"], None).dictionary_encode()
        distinct = texts.dictionary.to_pylist()
        fresh = [text for text in distinct if text not in last]
        scores = last | dict(zip(fresh, score(fresh), strict=True))
        last = {text: scores[text] for text in distinct[-1:]} or last
        column = pa.array([scores[text] for text in distinct], pa.float64()).take(texts.indices)
        yield batch.set_column(batch.schema.get_field_index("sentiment"), "sentiment", column)


def _is_known(batch: pa.RecordBatch, settings: IngestSettings) -> pa.Array:
    """Whether the scorer knows each tweet's language. Without a code, VADER goes by the script."""
    is_vader = settings.sentiment == "vader"
    languages = settings.languages or (("en",) if is_vader else None)
    if languages is None:
        return pc.is_valid(batch["text"])
    code = pc.replace_substring_regex(batch["lang"], "[-_].*", "")
    listed = pc.is_in(code, pa.array([language.lower() for language in languages], code.type))
    if not code.null_count:
        return listed
    foreign = pc.match_substring_regex(batch["text"], _OTHER_SCRIPT) if is_vader else False
    return pc.if_else(pc.is_null(code), pc.invert(foreign), listed)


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
