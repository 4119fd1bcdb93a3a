"""VADER's compound score (Hutto and Gilbert 2014), equal to the library's and several times faster.

Most words are not in the lexicon, and most that are have nothing near them that a rule looks at.
The library's rules run only on the few words around the rest.
"""

import string
from types import SimpleNamespace

from vaderSentiment import vaderSentiment as rules

_BEFORE, _AFTER = 3, 2
"""How far the rules look from a word."""


class Vader:
    def __init__(self) -> None:
        self._library = rules.SentimentIntensityAnalyzer()
        self._valences = {
            word: valence
            for word, valence in self._library.lexicon.items()
            if word not in rules.BOOSTER_DICT
        }
        emojis = self._library.emojis
        self._emojis = {emoji: f" {words}" for emoji, words in emojis.items() if len(emoji) == 1}
        self._translation = str.maketrans(self._emojis)
        phrases = (*rules.BOOSTER_DICT, *rules.SPECIAL_CASES, *rules.NEGATE)
        self._triggers = {max(phrase.split(), key=len) for phrase in phrases}
        self._triggers |= {"no", "least", "so", "this"}

    def score(self, text: str) -> float:
        if not text.isascii() and not self._emojis.keys().isdisjoint(text):
            text = text.translate(self._translation)
        lowered = text.lower()
        words = _words(lowered)
        valences = self._valences
        hits = [at for at, word in enumerate(words) if word in valences]
        if not hits:
            return 0.0
        tokens, is_contracted = text.split(), "n't" in lowered
        scores: list[float] = [0] * len(words)
        for at in hits:
            start, end = max(at - _BEFORE, 0), at + _AFTER + 1
            near = words[start:end]
            is_plain = self._triggers.isdisjoint(near) and not tokens[at].isupper()
            if is_plain and not (is_contracted and "n't" in " ".join(near)):
                scores[at] = valences[words[at]]
            elif words[at : at + 2] != ["kind", "of"]:
                cased = _words(" ".join(tokens[start:end]))
                mixed = any(map(str.isupper, cased))
                context = SimpleNamespace(
                    words_and_emoticons=cased,
                    is_cap_diff=mixed and not all(map(str.isupper, tokens)),
                )
                at_near = at - start
                [scores[at]] = self._library.sentiment_valence(
                    0, context, cased[at_near], at_near, []
                )
        if "but" in words:
            scores = self._library._but_check(words, scores)
        total = sum(scores)
        if total and ("!" in text or "?" in text):
            emphasis = self._library._punctuation_emphasis(text)
            total += emphasis if total > 0 else -emphasis
        return round(rules.normalize(total), 4)


def _words(text: str) -> list[str]:
    """Without outer punctuation, unless so little is left that it was an emoticon."""
    marks = string.punctuation
    return [bare if len(bare := token.strip(marks)) > 2 else token for token in text.split()]
