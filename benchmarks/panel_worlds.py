"""Simulated panels with staggered starts, and effects that vary by unit, cohort and time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spillover_training.effects.panels.panel import Panel


@dataclass(frozen=True)
class World:
    units: int = 300
    periods: int = 8
    cohorts: tuple[int, ...] = (3, 4, 6)
    never: float = 0.35
    missing: float = 0
    """The share of rows that are absent. Late rows of units with a high level go most."""
    fixed: int = 0
    """Covariates, of which the first bends a unit's trend and brings its start forward."""
    varying: bool = False
    """Whether a covariate that drifts in the treated units moves the outcome."""
    cluster_size: int = 1
    drift: float = 0
    """How far the treated units' untreated outcome pulls away in each period."""

    def draw(self, rng: np.random.Generator) -> tuple[Panel, np.ndarray]:
        """A panel, and the effect [T, N] in each of its rows."""
        size, periods = self.units, self.periods
        time, cluster = np.arange(periods)[:, None], np.arange(size) // self.cluster_size
        groups, fixed = cluster[-1] + 1, rng.normal(size=(size, self.fixed))
        lean = fixed[:, 0] if self.fixed else np.zeros(size)
        rank = (rng.normal(size=groups)[cluster] - 0.5 * lean).argsort(kind="stable").argsort()
        rank = rank[cluster * self.cluster_size] / size
        edges = np.linspace(0, 1 - self.never, len(self.cohorts) + 1)[1:]
        start = np.r_[self.cohorts, periods][np.searchsorted(edges, rank, "right")]
        level, ever = rng.normal(size=size) - start / 3, start < periods
        effect = (time >= start) * (
            1 + 0.3 * (time - start) - 0.1 * start + 0.5 * rng.normal(size=size)
        )
        noise = rng.normal(size=(periods, size)) * rng.uniform(0.5, 1.5, size)
        if self.cluster_size > 1:
            noise += rng.normal(size=(periods, groups))[:, cluster]
        for period in range(1, periods):
            noise[period] += 0.5 * noise[period - 1]
        varying = rng.normal(size=(int(self.varying), periods, size)) + 0.3 * time * ever
        outcome = level + np.sin(time) + time * (0.3 * lean + self.drift * ever) + effect + noise
        outcome += varying.sum(axis=0)
        chance = self.missing * np.where((level > -2) & (time > periods / 2), 2, 0.75)
        seen = rng.random(outcome.shape) >= chance
        panel = Panel(
            times=np.arange(2001, 2001 + periods).astype(str),
            outcome=outcome * seen,
            seen=seen,
            blank=np.zeros_like(seen),
            start=start,
            dated=np.ones(size, bool),
            fixed=fixed,
            varying=varying,
            cluster=cluster if self.cluster_size > 1 else None,
        )
        return panel, effect


def as_table(panel: Panel) -> pd.DataFrame:
    """The rows as a user would have them, unit by unit."""
    unit, period = np.nonzero(panel.seen.T)
    columns = {
        "id": unit,
        "time": 2001 + period,
        "treated": panel.treated[period, unit].astype(np.int32),
        "y": panel.outcome[period, unit],
    }
    columns |= {f"x{place}": x[unit] for place, x in enumerate(panel.fixed.T)}
    columns |= {f"v{place}": x[period, unit] for place, x in enumerate(panel.varying)}
    if panel.cluster is not None:
        columns["state"] = panel.cluster[unit]
    return pd.DataFrame(columns)
