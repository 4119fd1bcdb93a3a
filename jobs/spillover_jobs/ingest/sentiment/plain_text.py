"""One spelling for a text, however it was typed, so that a scorer sees words and not keyboards."""

import string
import unicodedata
from contextlib import suppress

import regex

_UNSEEN = regex.compile(
    r"\u200d[♀♂]|[\p{Default_Ignorable_Code_Point}\p{Emoji_Modifier}\p{Enclosing_Mark}"
    r"\u0305\u0332-\u0338\u033f]"
)
"""Joiners and variation selectors, an emoji's gender and skin tone, and lines through letters."""
_GRAVE_APOSTROPHE = regex.compile(r"(?<=\p{L})`(?=\p{L})")
_EMOJI_BEFORE_WORD = regex.compile(r"\p{Extended_Pictographic}(?=[[:punct:]]*\w)")
_LETTER_STYLES = (
    "LATIN LETTER SMALL CAPITAL",
    "NEGATIVE CIRCLED LATIN CAPITAL LETTER",
    "NEGATIVE SQUARED LATIN CAPITAL LETTER",
)
"""The styles that Unicode's own normalisation leaves alone."""


def _typewriter() -> dict[int, str]:
    marks = {
        "'": "‘’‚‛ʼʻʹ′´‹›❛❜",
        '"': "“”„‟″«»❝❞〝〞",
        "-": "‐‑‒–−",
        "--": "—―",
        ".": "。",
        ",": "、",
        " ": "\u2800\u3164\uffa0",
        " ™": "™",
    }
    table = {ord(mark): plain for plain, typed in marks.items() for mark in typed}
    for style in _LETTER_STYLES:
        for letter in string.ascii_uppercase:
            with suppress(KeyError):
                styled = unicodedata.lookup(f"{style} {letter}")
                table[ord(styled)] = letter.lower() if "SMALL" in style else letter
    return table


_TYPEWRITER = _typewriter()


def plain_text(text: str) -> str:
    """The text in unstyled letters and a typewriter's punctuation, with each emoji's base form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _UNSEEN.sub("", text.translate(_TYPEWRITER)))
        text = _EMOJI_BEFORE_WORD.sub(r"\g<0> ", text)
    return _GRAVE_APOSTROPHE.sub("'", text) if "`" in text else text
