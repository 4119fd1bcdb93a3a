"""Tweets as words. A word is a run of letters, marks and digits, so Devanagari stays whole."""

from collections.abc import Iterable
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_LINK_OR_MENTION = r"(https?://|www\.|pic\.twitter\.com/).*|@\w+"
_SEPARATOR = r"[^\p{L}\p{M}\p{N}_\x{200c}\x{200d}]+"
_INVISIBLE = r"[\x{fe00}-\x{fe0f}\x{20e3}]"


class Words(NamedTuple):
    """The words of many texts, end to end."""

    text: NDArray[np.int64]
    """[W], rising: which text each word is in."""
    word: NDArray[np.int32]
    """[W]: its place in `vocabulary`."""
    vocabulary: pa.Array


def split_words(texts: pa.Array | pa.ChunkedArray) -> Words:
    """Lower-case words. A link or mention leaves `_`, so that no phrase closes over it."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    # Patterns are slow, so they see each distinct piece between spaces only once.
    spaced = pc.ascii_split_whitespace(texts)
    pieces = spaced.flatten().dictionary_encode()
    plain = pc.utf8_lower(pc.utf8_normalize(pieces.dictionary, "NFKC"))
    plain = pc.replace_substring_regex(plain, _LINK_OR_MENTION, " _ ")
    parts = pc.split_pattern_regex(pc.replace_substring_regex(plain, _INVISIBLE, ""), _SEPARATOR)
    spelled = parts.flatten().dictionary_encode()
    words = pa.ListArray.from_arrays(parts.offsets, spelled.indices).take(pieces.indices)
    text = spaced.value_parent_indices().take(words.value_parent_indices()).to_numpy()
    word = words.flatten().to_numpy()
    is_word = word != spelled.dictionary.index("").as_py()
    return Words(text[is_word], word[is_word], spelled.dictionary)


def is_telling(vocabulary: pa.Array, stop_words: Iterable[str]) -> NDArray[np.bool_]:
    """Which words have two characters or more, a letter among them, and are not stop words."""
    common = files(__package__).joinpath("stop_words.txt").read_text("utf-8")
    stopped = split_words(pa.array([common, *stop_words])).vocabulary.cast(vocabulary.type)
    telling = pc.and_(
        pc.match_substring_regex(vocabulary, r"\p{L}.|.\p{L}"),
        pc.invert(pc.is_in(vocabulary, stopped)),
    )
    return telling.to_numpy(zero_copy_only=False)
