"""Newton's method for a penalised logistic or Poisson regression, a step at a time."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from spillover_training.stats.linear import moments, predict, softplus


@dataclass(eq=False)
class Newton:
    """A fit in progress. Its caller chooses the penalties of each step, and when to stop.

    Shapes: x [N, P]; solution [P]; rows of x, and their target, weights and offset [n].
    """

    x: np.ndarray
    rows: np.ndarray
    target: np.ndarray
    solution: np.ndarray
    weights: np.ndarray | float = 1
    offset: np.ndarray | float = 0
    poisson: bool = False
    exact: bool = True
    """Whether products are summed in float64. Otherwise they are in float32, which is faster."""

    def __post_init__(self) -> None:
        self._link = predict(self.x, self.solution, self.rows, exact=self.exact) + self.offset
        self._loss = self._loss_at(self._link)

    def expand(self) -> None:
        """Find the residuals, the information and the score at the current solution."""
        mean = np.exp(self._link) if self.poisson else expit(self._link)
        self.slopes = self.weights * (mean if self.poisson else mean * (1 - mean))
        self.residuals = self.weights * (self.target - mean)
        self.information, self.score = moments(
            self.x, self.rows, self.residuals, self.slopes, exact=self.exact
        )

    def step(self, penalties: np.ndarray) -> float:
        """Move towards the optimum of the last expansion, and return the gain that it promised."""
        self.covariance = np.linalg.inv(self.information + np.diag(penalties))
        score = self.score - penalties * self.solution
        step = self.covariance @ score
        change = predict(self.x, step, self.rows, exact=self.exact)
        before = self._loss + penalties @ self.solution**2 / 2
        for fraction in 0.5 ** np.arange(40):
            solution, link = self.solution + fraction * step, self._link + fraction * change
            loss = self._loss_at(link)
            if loss + penalties @ solution**2 / 2 <= before + 1e-12 * abs(before):
                self.solution, self._link, self._loss = solution, link, loss
                break
        return float(step @ score / 2)

    def _loss_at(self, link: np.ndarray) -> float:
        total = np.exp(np.minimum(link, 50)) if self.poisson else softplus(link)
        return float((self.weights * (total - self.target * link)).sum())
