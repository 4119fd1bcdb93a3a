"""The hazard of an outcome that units catch once, learned from the observed run.

It is a chain binomial model. A unit i that is still free of the outcome stays so for a step if it
escapes each affected contact j, who passes it on with chance

    expit(b·v(i) + c·v(j) + f(age of j's onset)),

and also escapes onset without contact, which has the rate exp(a·u(i)). So an outcome that does not
spread is fitted too. Nothing is known of f but that it is smooth.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from spillover_training.policy.gformula import forward
from spillover_training.policy.gformula.forward import STANDING, Dynamics
from spillover_training.policy.gformula.panel import Panel
from spillover_training.policy.gformula.posterior import posterior_draws

_ALONE = [forward.TREATED, forward.TREATED_SHARE, forward.LOG_DEGREE]
_IN_CONTACT = [forward.TREATED, forward.OUTCOME_SHARE, forward.LOG_DEGREE]
_SINGLE_AGES = 8
"""Later ages share a rate with ever more of their kind."""
_PRIOR_SD = {"level": 10.0, "treated": 2.5, "share": 2.5, "age_step": 1.5, "other": 0.5}
"""Weak normal priors on log rates and log-odds, which keep a small outbreak's fit finite."""


class Contagion:
    """Coefficients are in three blocks: onset alone, catching, and passing on with the ages."""

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        ages = np.arange(1, panel.study.steps)
        late = _SINGLE_AGES - 1 + np.ceil(np.log2(ages / _SINGLE_AGES))
        self._age_group = np.where(ages <= _SINGLE_AGES, ages - 1, late).astype(np.int64)
        self._tabulate()
        self._precision = self._prior()
        self.coefficients, self._covariance = self._maximise()

    def draws(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Coefficients that fit too. Few cases rule out high rates but not low ones, so normal
        draws would include rates that the data refutes."""
        return posterior_draws(self._loss, self.coefficients, self._covariance, rng)

    def dynamics(self, theta: np.ndarray) -> Dynamics:
        steps, nodes, width = self.panel.covariates.shape
        alone, pair = np.split(theta, [self._alone.shape[1]])
        catching, passing, by_age = np.split(pair, np.array([1, 2]) * (len(_IN_CONTACT) + width))
        fixed = np.empty((3, steps, nodes), np.float32)
        slopes = np.zeros((3, STANDING), np.float32)
        blocks = (alone[2:], _ALONE), (catching, _IN_CONTACT), (passing, _IN_CONTACT)
        for which, (block, columns) in enumerate(blocks):
            slopes[which, columns] = block[: len(columns)]
            fixed[which] = self.panel.covariates @ block[len(columns) :].astype(np.float32)
        level = alone[0] - self._alone_centre @ alone
        fixed[0] += (level + alone[1] * np.arange(steps) / steps)[:, None]
        table = by_age[self._age_group] - self._pair_centre @ pair
        return Dynamics(forward.CONTAGION, fixed, slopes, table.astype(np.float32))

    def _tabulate(self) -> None:
        """One row for each unit and step at risk, and one for each affected contact that it had."""
        study, seen = self.panel.study, self.panel.setting
        senders, receivers = study.graph.edge_index()
        onset = seen.outcome.argmax(axis=0)
        ages = np.eye(self._age_group.max() + 1, dtype=np.float32)[self._age_group]
        alone, pairs, owners, caught, rows = [], [], [], [], 0
        for step in range(1, study.steps):
            standing, covariates = self.panel.standing(step), self.panel.covariates[step]
            is_free = seen.outcome[step - 1] == 0
            times = np.tile([1, step / study.steps], (is_free.sum(), 1))
            alone.append(np.hstack([times, standing[is_free][:, _ALONE], covariates[is_free]]))
            caught.append(seen.outcome[step, is_free] > 0)
            met = seen.present[step] & is_free[receivers] & ~is_free[senders]
            traits = np.hstack([standing[:, _IN_CONTACT], covariates])
            age = ages[step - onset[senders[met]] - 1]
            pairs.append(np.hstack([traits[receivers[met]], traits[senders[met]], age]))
            owners.append(rows + np.cumsum(is_free)[receivers[met]] - 1)
            rows += len(times)
        self._caught, self._owners = np.flatnonzero(np.concatenate(caught)), np.concatenate(owners)
        self._alone, self._pairs = np.concatenate(alone), np.concatenate(pairs, dtype=np.float64)
        self._alone_centre = self._alone.mean(axis=0)
        self._pair_centre = self._pairs.sum(axis=0) / max(len(self._pairs), 1)
        self._alone_centre[0] = self._pair_centre[-ages.shape[1] :] = 0
        self._alone -= self._alone_centre
        self._pairs -= self._pair_centre
        size = self._alone.shape[1] + self._pairs.shape[1]
        self._levels = np.r_[0, size - ages.shape[1] : size]

    def _prior(self) -> np.ndarray:
        """The precision matrix."""
        alone = self._alone.shape[1]
        spread = np.full(alone + self._pairs.shape[1], _PRIOR_SD["other"])
        passing = alone + len(_IN_CONTACT) + self.panel.covariates.shape[2]
        spread[[2, 3, alone, passing]] = _PRIOR_SD["treated"]
        spread[[alone + 1, passing + 1]] = _PRIOR_SD["share"]
        spread[self._levels] = _PRIOR_SD["level"]
        age_steps = np.diff(np.eye(len(spread))[self._levels[1:]], axis=0) / _PRIOR_SD["age_step"]
        return np.diag(spread**-2.0) + age_steps.T @ age_steps

    def _rates(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's rate without contact, each pair's chance, and each row's total rate."""
        split = self._alone.shape[1]
        alone = np.exp((self._alone @ theta[:split]).clip(-40, 20))
        odds = np.exp((self._pairs @ theta[split:]).clip(-40, 20))
        rates = alone + np.bincount(self._owners, np.log1p(odds), len(alone))
        return alone, odds / (1 + odds), rates

    def _loss(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior, and its gradient."""
        alone, pairs, rates = self._rates(theta)
        caught = rates[self._caught]
        chances = -np.expm1(-caught)
        fit = np.log(chances).sum() + caught.sum() - rates.sum()
        pulls = np.full(len(rates), -1.0)
        pulls[self._caught] = np.exp(-caught) / chances
        score = np.r_[(pulls * alone) @ self._alone, (pulls[self._owners] * pairs) @ self._pairs]
        return theta @ self._precision @ theta / 2 - fit, self._precision @ theta - score

    def _maximise(self) -> tuple[np.ndarray, np.ndarray]:
        """Fisher scoring with step halving. Returns the mode and its covariance."""
        theta = np.zeros(len(self._precision))
        cases = (len(self._caught) + 1) / 2
        theta[self._levels] = np.log(cases / (len(self._pairs) + cases))
        theta[0] = np.log(cases / len(self._alone))
        places = self._owners, np.arange(len(self._pairs))
        for _ in range(200):
            alone, pairs, rates = self._rates(theta)
            gather = csr_array((pairs, places), (len(rates), len(pairs)))
            gradients = np.hstack([self._alone * alone[:, None], gather @ self._pairs])
            gradients *= np.sqrt(np.exp(-rates) / -np.expm1(-rates))[:, None]
            covariance = np.linalg.inv(gradients.T @ gradients + self._precision)
            before, slope = self._loss(theta)
            step = -covariance @ slope
            if -step @ slope < 1e-2:
                break
            while self._loss(theta + step)[0] > before:
                step /= 2
            theta += step
        return theta, covariance
