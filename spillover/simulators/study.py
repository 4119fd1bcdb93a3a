"""Causal studies on a network whose true effects are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from spillover_graphlib.graph.csr import Graph

_COMMUNITIES = 5
_TOPICS = 10


@dataclass(frozen=True)
class SimulatedStudy:
    authors: pd.DataFrame
    """Covariates, with row i for author i."""
    posts: pd.DataFrame
    """`author`, `treated`, `outcome`, `exposure`, and the post's true `effect`."""
    edges: pd.DataFrame
    spillover: float = 0

    @property
    def effect(self) -> float:
        """The mean effect on the posts that were seen."""
        return float(self.posts["effect"].mean())

    def units(self) -> pd.DataFrame:
        """The table for `--units`, given one post an author at most; the silent get no outcome."""
        posts = self.posts.set_index("author")[["treated", "outcome"]]
        return self.authors.join(posts, validate="1:1").rename_axis("id").reset_index()

    def graph(self) -> Graph:
        return _graph(self.edges, len(self.authors))


def simulate_study(
    users: int,
    seed: int,
    *,
    effect: float = 1,
    spillover: float = 0,
    homophily: float = 0.8,
    degree: float = 8,
    hidden: float = 1,
    selection: float = 0,
    posts: float = 1,
    rarity: float = 1,
) -> SimulatedStudy:
    """Treatment and outcome both follow an author's covariates, its neighbours', and its community.

    No covariate names the community: only the graph shows it. Neighbours share noise.

    Args:
        effect: The mean effect of own treatment. It varies with one covariate.
        spillover: The change in outcome from no neighbour treated to all of them.
        homophily: The share of edges drawn within a community; the others go anywhere.
        degree: The mean number of neighbours; a few authors have very many.
        hidden: Γ. An unseen trait that raises the outcome multiplies the odds of treatment by Γ,
            and its absence divides them by Γ.
        selection: How far treatment silences authors with low outcomes; at 0, all post.
        posts: The mean number of posts of an author. They share its treatment and some noise.
        rarity: Divides the odds of treatment, which at 1 reaches about four authors in ten.
    """
    rng = np.random.default_rng(seed)
    community = rng.integers(_COMMUNITIES, size=users)
    edges = _draw_edges(community, degree, homophily, rng)
    graph = _graph(edges, users)
    degrees = graph.degrees()

    def around(values: np.ndarray) -> np.ndarray:
        return graph.neighbour_sums(values[:, None])[:, 0] / np.maximum(degrees, 1)

    x = rng.standard_normal((users, 4)) + 0.3 * rng.standard_normal((_COMMUNITIES, 4))[community]
    kind = rng.choice(["a", "b", "c"], users, p=[0.5, 0.3, 0.2])
    own = 0.5 * x[:, 0] + 0.3 * np.abs(x[:, 1]) + 0.4 * (kind == "b")
    leaning = np.linspace(-0.5, 0.5, _COMMUNITIES)[community] * homophily
    network = around(x[:, 0] + x[:, 2]) * 0.8 + 0.25 * np.log1p(degrees) + leaning
    drive = own + network - (own + network).mean()

    odds = np.exp(0.8 * drive - 0.3) / rarity
    # The trait's prevalence is set so that the odds without knowing it are exactly `odds`.
    chances = np.column_stack([odds / (odds + hidden), odds / (odds + 1 / hidden)])
    gap = np.ptp(chances, axis=1)
    trait = rng.random(users) * gap < odds / (1 + odds) - chances[:, 0] if hidden > 1 else gap > 0
    treated = rng.random(users) < np.where(trait, chances[:, 1], chances[:, 0])
    exposure = np.where(degrees > 0, around(treated), np.nan)

    shocks = rng.standard_normal(users)
    noise = 0.6 * shocks + 0.5 * around(shocks) * np.sqrt(degrees)
    effects = effect * (1 + 0.25 * x[:, 3])
    untreated = drive + 0.3 * x[:, 1] * x[:, 3] + 2 * trait + noise
    outcome = untreated + spillover * np.nan_to_num(exposure) + effects * treated
    is_silent = treated & (rng.random(users) < selection * expit(-2 * noise))
    author = np.repeat(np.arange(users), rng.geometric(1 / posts, users) * ~is_silent)
    columns = {"treated": treated, "outcome": outcome, "exposure": exposure, "effect": effects}
    frame = pd.DataFrame({"author": author} | {k: values[author] for k, values in columns.items()})
    frame["outcome"] += 0.6 * rng.standard_normal(len(author))
    covariates = pd.DataFrame(x, columns=["x1", "x2", "x3", "x4"]).assign(kind=kind)
    return SimulatedStudy(covariates, frame, edges, spillover)


def simulate_dissertation(users: int, seed: int, *, confounded: bool = False) -> SimulatedStudy:
    """The semi-synthetic design of the dissertation's section 4.2, on a simulated retweet graph.

    An arm's outcome is the user's sentiment on each topic, plus the sum of its neighbours',
    weighted by that arm's centroid, plus standard normal noise. Treatment is a coin toss, unless it
    is `confounded`: then it follows sentiment and degree, as observed exposure does.
    """
    rng = np.random.default_rng(seed)
    community = rng.integers(_COMMUNITIES, size=users)
    edges = _draw_edges(community, 2.4, 0.8, rng)
    graph = _graph(edges, users)
    tastes = rng.dirichlet(np.ones(_TOPICS), _COMMUNITIES)
    sentiment = rng.gamma(0.1 + 5 * tastes[community])
    sentiment /= sentiment.sum(axis=1, keepdims=True)
    centroids = rng.dirichlet(np.ones(_TOPICS), 2).T * [1, 2]
    arms = (sentiment + graph.neighbour_sums(sentiment)) @ centroids
    log_degree = np.log1p(graph.degrees())
    drive = np.log(arms[:, 1]) - np.log(arms[:, 1]).mean()
    treated = rng.random(users) < expit(confounded * 0.7 * drive - 0.8)
    exposure = graph.neighbour_sums(treated[:, None])[:, 0] / np.expm1(log_degree).clip(1)
    posts = {
        "author": np.arange(users),
        "treated": treated,
        "outcome": np.where(treated, arms[:, 1], arms[:, 0]) + rng.standard_normal(users),
        "exposure": np.where(log_degree > 0, exposure, np.nan),
        "effect": arms[:, 1] - arms[:, 0],
    }
    authors = pd.DataFrame(sentiment).add_prefix("topic_").assign(log_degree=log_degree)
    return SimulatedStudy(authors, pd.DataFrame(posts), edges)


def _draw_edges(
    community: np.ndarray, degree: float, homophily: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Anyone links to a popular author, in the same community with chance `homophily`."""
    users = len(community)
    order = np.argsort(community, kind="stable")
    totals = np.r_[0, np.cumsum(1 + rng.pareto(2, users))]
    bounds = totals[np.searchsorted(community[order], np.arange(_COMMUNITIES + 1))]
    source = rng.integers(users, size=round(users * degree / 2))
    at_home = rng.random(len(source)) < homophily
    low = np.where(at_home, bounds[community[source]], 0)
    high = np.where(at_home, bounds[community[source] + 1], totals[-1])
    target = order[np.searchsorted(totals, rng.uniform(low, high), side="right") - 1]
    return pd.DataFrame({"source": source, "target": target})


def _graph(edges: pd.DataFrame, users: int) -> Graph:
    return Graph.from_edges(edges["source"].to_numpy(), edges["target"].to_numpy(), users)
