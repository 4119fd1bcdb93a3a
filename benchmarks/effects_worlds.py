"""Tables that are built to mislead an estimator, each with a known effect."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class World:
    units: pd.DataFrame
    """Covariates, the treatment `t` and the outcome `y`."""
    truth: float
    estimand: str = "ate"
    options: dict = field(default_factory=dict)


def _table(x, treated, outcome):
    return pd.DataFrame(x).rename(columns="x{}".format).assign(t=treated, y=outcome)


def _coins(logits, rng):
    return rng.random(len(logits)) < expit(logits)


def thresholds(rng, rows=10_000):
    """Treatment and outcome follow thresholds and products of five of ten covariates."""
    x = rng.standard_normal((rows, 10))
    drive = (x[:, 0] > 0.5) + x[:, 1] * x[:, 2] + 1.5 * (x[:, 3] > 0) * (x[:, 4] < 0.3)
    treated = _coins(0.8 * (drive - 0.8), rng)
    return World(_table(x, treated, treated + 1.5 * drive + rng.standard_normal(rows)), 1)


def waves(rng, rows=10_000):
    """Confounding by a wave, a ring and a product of three, with an effect that varies."""
    x = rng.standard_normal((rows, 10))
    ring = np.hypot(x[:, 2], x[:, 3]) < 1
    drive = np.sin(2 * x[:, 0] + x[:, 1]) + ring + np.sign(x[:, 0] * x[:, 3] * x[:, 4]) / 2
    treated = _coins(drive - 0.5, rng)
    outcome = treated * (1 + x[:, 1] / 2) + 1.5 * drive + rng.standard_normal(rows)
    return World(_table(x, treated, outcome), 1)


def kang_schafer(rng, rows=10_000):
    """Kang and Schafer, "Demystifying Double Robustness": only twisted covariates are seen."""
    z = rng.standard_normal((4, rows))
    treated = _coins(np.array([-1, 0.5, -0.25, -0.1]) @ z, rng)
    outcome = 210 + np.array([27.4, 13.7, 13.7, 13.7]) @ z + rng.standard_normal(rows)
    x = [
        np.exp(z[0] / 2),
        z[1] / (1 + np.exp(z[0])) + 10,
        (z[0] * z[2] / 25 + 0.6) ** 3,
        (z[1] + z[3] + 20) ** 2,
    ]
    return World(_table(np.column_stack(x), treated, outcome), 0)


def categories(rng, rows=20_000, levels=1000, spell="town {}".format):
    """A confounder with many categories."""
    town, x = rng.integers(levels, size=rows), rng.standard_normal((rows, 3))
    drive = rng.standard_normal(levels)[town] + x[:, 0] / 2
    treated = _coins(0.8 * drive, rng)
    units = _table(x, treated, 0.5 * treated + drive + rng.standard_normal(rows))
    return World(units.assign(town=pd.Series(town).map(spell)), 0.5)


def small_categories(rng):
    """The same with 5,000 categories of about four rows."""
    return categories(rng, levels=5000)


def codes(rng):
    """The same with 40 states that are coded as numbers."""
    return categories(rng, 4000, 40, int)


def villages(rng, rows=6600, count=89):
    """A coin for each village, and villages that differ in size and in outcome."""
    village = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 2)))
    x, treated = rng.standard_normal((rows, 3)), (rng.random(count) < 0.5)[village]
    outcome = x[:, 0] + rng.standard_normal(count)[village] + rng.standard_normal(rows)
    return World(_table(x, treated, outcome).assign(village=[f"v{v}" for v in village]), 0)


def dropouts(rng, rows=5000):
    """Those who gain most are the likeliest to give no outcome, in both arms alike."""
    x = rng.standard_normal((rows, 3))
    treated = _coins(x[:, 0] / 2, rng)
    outcome = treated * (2 + x[:, 1]) + x[:, 0] + rng.standard_normal(rows)
    return World(_table(x, treated, np.where(_coins(x[:, 1] - 1, rng), np.nan, outcome)), 2)


def _friends(rng, rows, response):
    """A network in which `response(treated friends, friends)` is added to the outcome."""
    ends = np.unique(np.sort(rng.integers(rows, size=(3 * rows, 2))), axis=0)
    ends = ends[ends[:, 0] != ends[:, 1]]
    x = rng.standard_normal((rows, 3))

    def around(values):
        return np.bincount(ends.ravel(), values[ends[:, ::-1].ravel()], rows)

    degree, treated = around(np.ones(rows)), _coins(0.7 * x[:, 0] - 0.7, rng)
    share = 1 / np.maximum(degree, 1)
    outcome = treated + x[:, 0] + around(x[:, 0]) * share + rng.standard_normal(rows)
    units = _table(x, treated, outcome + response(around(treated), degree))
    truth = response(degree, degree)[degree > 0].mean()
    edges = pd.DataFrame(ends, columns=["source", "target"])
    return World(units.assign(id=np.arange(rows)), truth, "spillover", {"edges": edges})


def jump(rng, rows=10_000):
    """The outcome jumps once two friends are treated."""
    return _friends(rng, rows, lambda count, _: 1.0 * (count >= 2))


def line(rng, rows=10_000):
    """The outcome rises with the share of friends who are treated."""
    return _friends(rng, rows, lambda count, degree: count / np.maximum(degree, 1))


def each_friend(rng, rows=10_000):
    """Each treated friend adds the same."""
    return _friends(rng, rows, lambda count, _: 0.2 * count)


def survey(rng, rows=1500):
    """A minority, which no covariate shows and whose effect is 3, makes up half of the sample."""
    x, is_minority = rng.standard_normal((rows, 3)), rng.random(rows) < 0.5
    treated = _coins(x[:, 0], rng)
    outcome = treated * (1 + 2 * is_minority) + x[:, 0] + rng.standard_normal(rows)
    units = _table(x, treated, outcome).assign(weight=np.where(is_minority, 100, 900))
    return World(units, 1.2, options={"weights": "weight"})


def experiment(rng, rows=1500):
    """Known chances follow a hidden trait that friends share. The spillover is 1."""
    x, trait = rng.standard_normal((rows, 3)), np.sort(rng.standard_normal(rows))
    first = rng.integers(rows, size=2 * rows)
    edges = pd.DataFrame(
        {"source": first, "target": (first + rng.integers(1, 60, 2 * rows)) % rows}
    )
    edges, chance = edges.drop_duplicates(), np.where(trait > 0, 0.7, 0.25)
    treated, ends = rng.random(rows) < chance, edges.to_numpy().T
    degree = np.bincount(ends.ravel(), minlength=rows).clip(1)
    share = np.bincount(ends.ravel(), treated[ends[::-1].ravel()], rows) / degree
    outcome = treated + share + x[:, 0] + trait + rng.standard_normal(rows)
    units = _table(x, treated, outcome).assign(id=rng.permutation(rows), chance=chance)
    edges = edges.apply(lambda end: units["id"].to_numpy()[end])
    return World(units, 1, "spillover", {"edges": edges, "probability": "chance"})


WORLDS = {
    world.__name__: world
    for world in (
        *(thresholds, waves, kang_schafer, categories, small_categories, codes),
        *(villages, dropouts, jump, line, each_friend, survey, experiment),
    )
}
