"""`spillover recommend`: what each user should be shown."""

from typing import Any

import numpy as np

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import Step, begin
from spillover_graphlib.schemas import recommend as tables
from spillover_graphlib.settings import Settings
from spillover_graphlib.tabular import Source
from spillover_training.bounds.store import store_bounds
from spillover_training.data.run_names import name_run
from spillover_training.recommend.data.from_build import read_build
from spillover_training.recommend.data.from_tables import read_tables
from spillover_training.recommend.data.history import History
from spillover_training.recommend.data.sources import Data
from spillover_training.recommend.evaluation.experiment import study
from spillover_training.recommend.models.registry import MOST_USERS_OF_OTHERS, SCALABLE
from spillover_training.recommend.serving import rows, saved
from spillover_training.recommend.serving.lists import Published, serve_saved
from spillover_training.recommend.summary import summarise
from spillover_training.runtime.launch import launch


def recommend(
    lake: Lake,
    settings: Settings,
    *,
    name: str | None = None,
    interactions: "Source | None" = None,
    users: "Source | None" = None,
    items: "Source | None" = None,
    group: str | None = None,
) -> Result:
    """A list for every user of the last build or of `interactions`, with accuracy and fairness."""
    if interactions is None and (users is not None or items is not None):
        raise InputError("--users and --items describe the rows of --interactions; give that too.")
    with begin(lake, "recommend", settings, name) as step:
        kind = settings.recommend.items if interactions is None else None
        described, options = {"users": users, "items": items}, {"group": group, "kind": kind}
        renamed = name_run(step, interactions, group or kind, described, options)
        model = saved.load(lake, settings.recommend.saved) if settings.recommend.saved else None
        if model:
            settings = step.settings = model.settings(settings)
            group = group or model.about["group"]
        with step.timed("read"):
            if interactions is None:
                data = read_build(*step.open("build"), settings.recommend, group)
            else:
                data = read_tables(settings, interactions, users, items, group)
        metrics: list[dict[str, Any]] = []
        if model:
            published = _score(step, data, model)
        else:
            model, published, metrics = _train(step, data)
        with step.timed("publish"):
            step.replace(tables.RECOMMENDATIONS, rows.recommendation_rows(published, data.keys))
            explanations = rows.explanation_rows(published, data.corpus, data.keys)
            step.replace(tables.RECOMMENDATION_EXPLANATIONS, explanations)
            step.facts["model_file"] = saved.save(step, model)
        with step.timed("bounds"):
            store_bounds(step, data.outcomes)
        step.facts |= data.facts | {
            "served": model.recommender.name,
            "saved_from": settings.recommend.saved,
            "k": settings.recommend.k,
            "item_kind": settings.recommend.items if interactions is None else "items",
            "users": data.corpus.users,
            "catalogue": len(published.catalogue),
            "interactions": len(data.corpus.log.end),
            "metapaths": list(data.corpus.trails),
            "group": data.keys.group_column,
            "split": data.corpus.split,
            "smallest_group": settings.recommend.smallest_group,
        }
        result = step.commit(summarise(step.facts, metrics) + renamed)
        saved.remove_older(step)
        return result


def _train(step: Step, data: Data) -> tuple[saved.Saved, Published, list[dict[str, Any]]]:
    corpus, keys, settings = data.corpus, data.keys, step.settings.recommend
    heavy = [model for model in settings.models if model not in SCALABLE]
    if heavy and corpus.users > MOST_USERS_OF_OTHERS:
        raise InputError(
            f"{', '.join(heavy)} can be fitted to {MOST_USERS_OF_OTHERS:,} users at most, and the "
            f"data has {corpus.users:,}. Keep recommend.models to {', '.join(SCALABLE)}."
        )
    with step.timed("fit"):
        findings = launch(step, corpus.users, study, corpus, settings, step.settings.seed)
    metrics = rows.metric_rows(findings, keys)
    step.replace(tables.RECOMMENDATION_METRICS, metrics)
    step.replace(tables.FAIRNESS_FRONTIER, [dict(point) for point in findings.frontier])
    step.facts["options"] = findings.options
    if corpus.timed:
        step.facts |= {"valid_from": corpus.valid_from, "test_from": corpus.test_from}
    _, catalogue, vocabulary = findings.published
    paths = list(corpus.trails)
    model = saved.Saved.of(findings.recommender, step.settings, paths, keys, catalogue, vocabulary)
    return model, findings.published, metrics


def _score(step: Step, data: Data, model: saved.Saved) -> Published:
    corpus, settings = data.corpus, step.settings.recommend
    with step.timed("score"):
        recommender = model.fitted_to(History(corpus, np.inf, settings), data.keys)
        return launch(step, corpus.users, serve_saved, corpus, settings, recommender)
