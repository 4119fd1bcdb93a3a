"""Finds the thresholds, bends and products that a linear model lacks.

This follows Friedman, "Multivariate Adaptive Regression Splines", with steps beside
his hinges. A term is a product of factors, and each new term is an earlier one times one factor.
Trees need hundreds of leaves for a product or a slope that one term gives exactly.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse import csc_array

_SHAPES: dict[str, Callable[[np.ndarray, Any], np.ndarray]] = {
    "line": lambda x, _: x,
    "above": np.greater,
    "below": np.less_equal,
    "sign": lambda x, knot: (x > knot) - np.float32(0.5),
    "rise": lambda x, knot: np.maximum(x - knot, 0),
    "fall": lambda x, knot: np.maximum(knot - x, 0),
}
_STEPS = "above", "below", "sign"
_BINS, _HINGES = 255, 15
_MOST_TERMS, _MOST_FACTORS = 100, 4
_SHORTLIST, _TERMS_A_ROUND = 96, 6
_REACH = 0.02
"""When a step is sharpened, it may pass this share of the rows."""
LEAST_GAIN = 14.0
"""The fall in deviance that a term must bring. Of thousands of useless ones, few do."""


class Factor(NamedTuple):
    column: int
    shape: str
    knot: float = 0

    def of(self, values: np.ndarray) -> np.ndarray:
        return _SHAPES[self.shape](values, np.float32(self.knot))


Term = tuple[Factor, ...]


def evaluate(term: Term, columns: np.ndarray) -> np.ndarray:
    """float32 [n], from `columns` [C, n]."""
    values = np.ones(columns.shape[1], np.float32)
    for factor in term:
        values *= factor.of(columns[factor.column])
    return values


def find_terms(
    columns: np.ndarray, target: np.ndarray, weights: np.ndarray, repeats: float = 1
) -> tuple[list[Term], float]:
    """The terms that add to a line in each of `columns` [C, n], and the squared error left.

    `repeats` is the design effect: how many rows are worth one independent one.
    """
    root = np.sqrt(weights).astype(np.float32)

    def weighted(terms: list[Term]) -> np.ndarray:
        return np.array([root * evaluate(term, columns) for term in terms])

    menu, lines = _Menu.of(columns), [Factor(column, "line") for column in range(len(columns))]
    parents: list[Term] = [(), *((line,) for line in lines)]
    values = weighted(parents)
    sizes, axes = linalg.eigh((values @ values.T).astype(np.float64))
    distinct = sizes > 1e-5 * sizes[-1]
    basis = (axes[:, distinct] / np.sqrt(sizes[distinct])).T.astype(np.float32) @ values
    errors = (root * target).astype(np.float32)
    errors -= (basis @ errors) @ basis
    spreads, terms = menu.spreads(values), list[Term]()
    # A product of three may show nothing in any two, so all pairs are tried once before the end.
    pairs: list[Term] = list(combinations(lines, 2))
    while len(terms) < min(_MOST_TERMS, len(target) / 10):
        # A parent that is no term itself still has a part in the errors, which is set aside.
        own = (values @ errors / (np.square(values).sum(axis=1) + 1e-9))[:, None] * values
        places, factors = menu.shortlist(values * (errors - own), spreads)
        candidates = values[places] * np.array([f.of(columns[f.column]) for f in factors])
        costs = repeats * (1 + 0.15 * np.array([len(parents[place]) for place in places]))
        chosen, directions = _choose(candidates, basis, errors, costs)
        found = [tuple(sorted((*parents[places[place]], factors[place]))) for place in chosen]
        terms += found
        offspring = dict.fromkeys(parent for term in found for parent in _parents(term))
        if not found:
            if not pairs:
                break
            offspring, pairs = dict.fromkeys(pairs), []
        basis = np.vstack([basis, *directions])
        if new := [parent for parent in offspring if parent not in parents]:
            parents += new
            values = np.vstack([values, added := weighted(new)])
            spreads = np.concatenate([spreads, menu.spreads(added)], axis=1)
    misfit = float(errors @ errors)
    if terms:
        added = basis[-len(terms) :]
        least = LEAST_GAIN / 2 * repeats * misfit / len(target)
        terms = _pruned(terms, added @ weighted(terms).T, added @ (root * target), least)
    return terms, misfit


def sharpened(
    terms: list[Term], columns: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> list[Term]:
    """The terms that a sample gave, with each step moved to where all rows [n] put it.

    A step that is a little off in both models leaves a bias that a large study can see.
    """
    terms, some = list(terms), slice(None, None, len(target) // 50_000 + 1)

    def design(rows: np.ndarray | slice) -> np.ndarray:
        part = columns[:, rows]
        return np.vstack([np.ones(part.shape[1]), part, *(evaluate(t, part) for t in terms)])

    x = design(some)
    weighted = x * weights[some]
    slopes = np.linalg.lstsq(weighted @ x.T, weighted @ target[some], 1e-9)[0]
    for place, slope in enumerate(slopes[1 + len(columns) :]):
        for index, step in enumerate(terms[place]):
            if step.shape not in _STEPS:
                continue
            values = columns[step.column]
            shares = (values[some] <= step.knot).mean() + np.array([-_REACH, _REACH])
            low, high = np.quantile(values[some], shares.clip(0, 1), method="nearest")
            rows = np.flatnonzero((values >= low) & (values <= high))
            if len(rows) > 4 * _REACH * len(target):
                continue  # Its values are so few that the sample has placed it exactly.
            rows = rows[np.argsort(values[rows])]
            before, after = terms[place][:index], terms[place][index + 1 :]
            height = slope * evaluate(before + after, columns[:, rows])
            errors = target[rows] - slopes @ design(rows) + height * step.of(values[rows])
            under, over = np.square(errors - height * step.of(np.array([[-np.inf], [np.inf]])))
            knots, knot = np.unique(values[rows], return_inverse=True)
            best = knots[np.bincount(knot, weights[rows] * (under - over)).cumsum().argmin()]
            terms[place] = (*before, step._replace(knot=float(best)), *after)
    return terms


def _pruned(terms: list[Term], x: np.ndarray, y: np.ndarray, least: float) -> list[Term]:
    """Drop the terms that later ones made needless, in the regression of `y` on their `x`."""
    x = x / np.linalg.norm(x.astype(np.float64), axis=0)
    kept = list(range(len(terms)))
    while kept:
        inverse = linalg.inv(x[:, kept].T @ x[:, kept] + 1e-9 * np.eye(len(kept)))
        losses = np.square(inverse @ (y @ x[:, kept])) / inverse.diagonal()
        if losses.min() > least:
            break
        del kept[losses.argmin()]
    return [terms[place] for place in kept]


def _parents(term: Term) -> Iterator[Term]:
    """What later terms may build on: the term, its steps' other sides, and it less any factor."""
    for place, factor in enumerate(term):
        before, after = term[:place], term[place + 1 :]
        yield before + after
        if len(term) < _MOST_FACTORS:
            yield term
            for shape in _STEPS if factor.shape in _STEPS else ():
                yield (*before, factor._replace(shape=shape), *after)


@dataclass(frozen=True)
class _Menu:
    """Every factor on offer, tabulated over bins, so that all are scored in one pass."""

    factors: list[list[Factor]]
    """F for each of the C columns: a line, then rises, falls, signs and steps."""
    tables: np.ndarray
    """[C, bins, F] each factor's value in each bin."""
    binned: csc_array
    """[C × bins, n] marks each row's bin in each column."""

    @classmethod
    def of(cls, columns: np.ndarray) -> "_Menu":
        count, rows = columns.shape
        factors, tables, cells = [], [], []
        for column, values in enumerate(columns):
            edges = np.sort(values)[np.arange(1, _BINS) * rows // _BINS]
            bins = np.searchsorted(edges, values)
            centres = np.bincount(bins, values, _BINS) / np.bincount(bins, None, _BINS).clip(1)
            hinges = edges[np.arange(1, _HINGES + 1) * _BINS // (_HINGES + 1)]
            knots = {"line": np.zeros(1), "rise": hinges, "fall": hinges, "sign": hinges}
            knots["above"] = edges
            factors.append([Factor(column, s, k) for s in knots for k in knots[s].tolist()])
            centres = centres.astype(np.float32)[:, None]
            tables.append(np.hstack([_SHAPES[s](centres, knots[s]) for s in knots], dtype="f"))
            cells.append(column * _BINS + bins)
        marks = np.ones(count * rows, np.float32), np.array(cells).T.ravel()
        binned = csc_array((*marks, count * np.arange(rows + 1)), (count * _BINS, rows))
        return cls(factors, np.array(tables), binned)

    def spreads(self, parents: np.ndarray) -> np.ndarray:
        """[C, parents, F] the sum of squares of each product, beyond what its parent explains."""
        masses = self._by_bin(np.square(parents))
        squares, total = masses @ np.square(self.tables), masses.sum(axis=2, keepdims=True)
        return 1.001 * squares - np.square(masses @ self.tables) / (total + 1e-12) + 1e-6

    def shortlist(
        self, weighted_errors: np.ndarray, spreads: np.ndarray
    ) -> tuple[np.ndarray, list[Factor]]:
        """The most promising parents and factors, with one knot for each column and shape."""
        scores = np.square(self._by_bin(weighted_errors) @ self.tables) / spreads
        starts = [0, 1, 1 + _HINGES, 1 + 2 * _HINGES, 1 + 3 * _HINGES]
        shapes = np.split(scores, starts[1:], axis=2)
        best = np.array([shape.max(axis=2) for shape in shapes])
        order = np.argsort(-best, axis=None, kind="stable")[:_SHORTLIST]
        kinds, columns, parents = np.unravel_index(order, best.shape)
        return parents, [
            self.factors[column][starts[kind] + shapes[kind][column, parent].argmax()]
            for kind, column, parent in zip(kinds, columns, parents, strict=True)
        ]

    def _by_bin(self, values: np.ndarray) -> np.ndarray:
        """[C, P, bins] sums of `values` [P, n]."""
        return (self.binned @ values.T).reshape(-1, _BINS, len(values)).swapaxes(1, 2)


def _choose(
    candidates: np.ndarray, basis: np.ndarray, errors: np.ndarray, costs: np.ndarray
) -> tuple[list[int], list[np.ndarray]]:
    """The best few candidates and their orthonormal directions, which are taken out of `errors`."""
    floor = 1e-4 * np.einsum("ij,ij->i", candidates, candidates) + 1e-6
    candidates -= (candidates @ basis.T) @ basis
    chosen, directions, least = list[int](), list[np.ndarray](), LEAST_GAIN
    while len(chosen) < _TERMS_A_ROUND:
        squares, fits = np.square(candidates), np.square(candidates @ errors) / costs
        gains = fits / (squares.sum(axis=1) + floor) / (np.square(errors).mean() + 1e-8)
        # A term that owes its gain to a few outliers fails this test, which allows for them.
        gains *= fits > LEAST_GAIN / 2 * (squares @ np.square(errors))
        if gains[best := int(gains.argmax())] < least:
            break
        least = max(least, gains[best] / 4)
        direction = candidates[best] / np.linalg.norm(candidates[best])
        errors -= (direction @ errors) * direction
        candidates -= np.outer(candidates @ direction, direction)
        chosen.append(best)
        directions.append(direction)
    return chosen, directions
