"""Phrases of one to four adjectives for every score that VADER can give them."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

_ADJECTIVES = """
    good great excellent superb wonderful brilliant amazing outstanding magnificent splendid
    fair fine decent honest hopeful promising useful helpful smart bold brave strong solid safe
    calm clear welcome impressive inspiring encouraging generous confident positive effective
    efficient reassuring fresh worthy lively sincere
    bad awful terrible horrible disastrous tragic dreadful appalling catastrophic evil poor weak
    unfair dishonest hopeless useless careless foolish shameful sad grim messy chaotic confusing
    boring dull alarming worrying disappointing cruel harsh reckless broken doubtful risky
    awkward pathetic miserable disgusting uncertain
"""
VARIANTS = 48


@dataclass(frozen=True)
class Verdicts:
    scores: np.ndarray
    """[levels] rising compound scores."""
    phrases: list[list[str]]
    """[levels][VARIANTS] ways to say each."""

    def level_near(self, target: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """One of the two levels around each target, so that the expected score is the target."""
        below = np.searchsorted(self.scores, target) - 1
        low, high = self.scores[below], self.scores[below + 1]
        return (below + (uniform < (target - low) / (high - low))).astype(np.int16)


def draw_verdicts(rng: np.random.Generator) -> Verdicts:
    """VADER adds up its words' valences, so phrases of equal sum have equal scores."""
    scorer = SentimentIntensityAnalyzer()
    words = [word for word in _ADJECTIVES.split() if word in scorer.lexicon]
    tenths = {word: round(10 * scorer.lexicon[word]) for word in words}
    praise = sorted((word for word in words if tenths[word] > 0), key=lambda word: -tenths[word])
    blame = sorted((word for word in words if tenths[word] < 0), key=lambda word: tenths[word])

    by_sum: dict[int, list[tuple[str, ...]]] = defaultdict(list)
    for side in (praise, blame):
        for size, choices in ((1, side), (2, side), (3, side[:20]), (4, side[:12])):
            for chosen in combinations(choices, size):
                by_sum[sum(map(tenths.__getitem__, chosen))].append(chosen)
    for good in praise:
        for bad in blame:
            by_sum[tenths[good] + tenths[bad]].append((good, "yet", bad))

    phrases = [
        [_say(by_sum[total][pick]) for pick in rng.integers(len(by_sum[total]), size=VARIANTS)]
        for total in sorted(by_sum)
    ]
    scores = [scorer.polarity_scores(ways[0])["compound"] for ways in phrases]
    return Verdicts(np.array(scores), phrases)


def _say(words: tuple[str, ...]) -> str:
    if len(words) == 1 or "yet" in words:
        return " ".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"
