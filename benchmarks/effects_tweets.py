"""How often the headline covers the truth in the simulated worlds of tweets.

    python -m benchmarks.effects_tweets [--seeds 100] [--commands] [WORLD ...]

By default the within-author design runs on the simulator's own arrays, which takes a fraction of
a second. With --commands, each world is written as dumps and goes through ingest, build and
effects, so both designs and all checks take part.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import spillover
from spillover.simulators.tweets import worlds
from spillover.simulators.tweets.accounts import draw_accounts
from spillover.simulators.tweets.timeline import DAY, RETWEET
from spillover.simulators.tweets.verdicts import draw_verdicts
from spillover_graphlib.graph.csr import Graph
from spillover_training.effects.diagnostics.selection import check_posting
from spillover_training.effects.findings import WITHIN
from spillover_training.effects.verdict import conclude
from spillover_training.effects.within.design import within_authors
from spillover_training.effects.within.posts import Posts
from spillover_training.stats.intervals import Dependence

USUAL = "plain bad-news mixed-news seen-stance stance activity newcomers everything"
HARDER = "bursts fading,bad-news varying,activity sparse,bad-news,stance agitation"
_WITH_EFFECT = ("everything", "fading", "varying")
_VERDICTS = draw_verdicts(np.random.default_rng(0))


def effect_in(world: str) -> float:
    return 0.1 if world.startswith(_WITH_EFFECT) else 0.0


def draw_posts(world: str, users: int, seed: int) -> tuple[Posts, Dependence, np.ndarray]:
    """A world's posts, who may share noise, and each post's true effect."""
    rng = np.random.default_rng(seed)
    traits, accounts = worlds.read_traits(world), draw_accounts(users, rng)
    study = worlds.draw_world(accounts, traits, _VERDICTS, effect_in(world), rng)
    timeline = study.timeline
    user, hashtag = timeline.user, timeline.tags[:, 0]
    days, is_retweet = (timeline.at - timeline.cutoff) / DAY, timeline.kind == RETWEET
    first = np.full((users, hashtag.max() + 1), np.inf)
    later, earlier = is_retweet & (days >= 0), is_retweet & (days < 0)
    np.minimum.at(first, (user[later], hashtag[later]), days[later])
    graph = Graph.from_edges(user[earlier], user[timeline.parent[earlier]], users)
    scores = _VERDICTS.scores[study.levels]
    outcome = np.where(study.treated, scores[1], scores[0])
    posts = Posts(user, hashtag, days, outcome, first[user, hashtag]).subset(~is_retweet)
    return posts, Dependence.of(posts.node, graph), (scores[1] - scores[0])[~is_retweet]


def on_arrays(world: str, users: int, seed: int) -> dict[str, float]:
    posts, dependence, effects = draw_posts(world, users, seed)
    found = within_authors(posts, dependence)
    row = found.find(WITHIN, "att")
    if row is None or found.facts["design"] != "within":
        return {"headline": False}
    # The figure is for the treated posts whose author has an untreated one on the hashtag.
    has_baseline = np.bincount(posts.series, ~posts.treated)[posts.series] > 0
    conclude(found, is_tweets=True)
    check_posting(found, posts)
    failed = any(check["passed"] is False for check in found.checks)
    truth = effects[posts.treated & has_baseline].mean()
    return _scored(row, truth, row["headline"], failed) | {"share": found.facts["within_share"]}


def on_commands(world: str, users: int, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        dumps, lake = Path(folder, "dumps"), Path(folder, "lake")
        options = {"world": world, "effect": effect_in(world)}
        spillover.simulate("tweets", dumps, users=users, seed=seed, **options)
        spillover.ingest(dumps, lake)
        spillover.build(lake)
        result = spillover.effects(lake)
        truth = json.loads((dumps / "truth.json").read_text())["effect_on_treated"]
        facts, rows = result.facts, result["effects"].query("study == 'all'")
        rows = rows.set_index(["estimator", "estimand"])
        failed = result["checks"].query("study == 'all'")["passed"].eq(False).any()
    row = rows.loc[facts["estimator"], facts["estimand"]]
    people = rows.loc["cross_fitted_aipw", "att"]["estimate"] - truth
    return _scored(row, truth, row["headline"], failed) | {"bias comparing people": people}


def _scored(row: dict, truth: float, headline: bool, failed: bool) -> dict[str, float]:
    covers = row["ci_low"] <= truth <= row["ci_high"]
    return {
        "headline": headline,
        "bias": row["estimate"] - truth,
        "width": row["ci_high"] - row["ci_low"],
        "covers": covers,
        "wrong headline": headline and not covers,
        "a check fails": failed,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=[*USUAL.split(), *HARDER.split()])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--users", type=int, default=4000)
    parser.add_argument("--commands", action="store_true")
    args = parser.parse_args()
    run = on_commands if args.commands else on_arrays
    seeds, table = range(args.first_seed, args.first_seed + args.seeds), {}
    for world in args.worlds:
        runs = pd.DataFrame([run(world, args.users, seed) for seed in seeds]).astype(float)
        table[world] = runs.mean().to_dict() | {"widest": runs.get("width", runs["headline"]).max()}
    print(pd.DataFrame(table).T.round(4).to_string())


if __name__ == "__main__":
    main()
