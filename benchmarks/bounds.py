"""How much confounding real self-selection takes, on Coat.

Schnabel et al. ("Recommendations as Treatments") had 290 people rate 24 coats of their choice and
16 at random. Here each coat is its own treatment for each person, the outcome is a rating of 4 or
5, and the randomised ratings give the truth that bounds from the chosen ones must hold.
"""

import numpy as np

from benchmarks.harness import DATA
from spillover_training.bounds.model import Evidence, Interval, MeanBounds, breakeven


def like_rate_bounds(
    liked: np.ndarray, weights: np.ndarray, share: float, gamma: float
) -> Interval:
    """Bounds on the like-rate of all pairs, if the unrated are within Γ of the weighted rated."""
    totals = np.bincount(liked, weights, minlength=2)
    evidence = Evidence(np.array([0.0, 1.0]), totals, share, len(liked), len(liked) / share)
    # The weights stand for the unrated pairs only; the rated ones count as they were seen.
    shift = share * (liked.mean() - totals[1] / totals.sum())
    low, high = MeanBounds(evidence, (0, 1)).at(gamma)
    return Interval(low + shift, high + shift)


def main() -> None:
    chosen, randomised, propensities = (
        np.loadtxt(DATA / "coat" / f"{name}.ascii") for name in ("train", "test", "propensities")
    )
    rated = chosen > 0
    liked, share = (chosen[rated] >= 4).astype(int), float(rated.mean())
    truth = float((randomised[randomised > 0] >= 4).mean())
    low, high = like_rate_bounds(liked, np.ones(len(liked)), share, gamma=1e9)
    print(f"Randomised like-rate {truth:.3f}; Manski's bounds [{low:.3f}, {high:.3f}]")
    for label, weights in {
        "unadjusted": np.ones(len(liked)),
        "with the published propensities": 1 / propensities[rated] - 1,
    }.items():

        def bounds(gamma: float, weights: np.ndarray = weights) -> Interval:
            return like_rate_bounds(liked, weights, share, gamma)

        gamma = breakeven(bounds, truth)
        print(
            f"{label}: {bounds(1).low:.3f} at Γ = 1; the smallest Γ that holds the truth is "
            f"{gamma:.2f}, with bounds [{bounds(gamma).low:.3f}, {bounds(gamma).high:.3f}]"
        )


if __name__ == "__main__":
    main()
