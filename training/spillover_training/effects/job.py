"""The `effects` command."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from spillover_graphlib.cores import together
from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.lake import step as steps
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake, Snapshot
from spillover_graphlib.schemas import effects as tables
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.build import Question
from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.data.run_names import name_run
from spillover_training.effects.designs.between_units import Analysis
from spillover_training.effects.designs.groups import group_effects
from spillover_training.effects.designs.missing_outcomes import MissingOutcomes
from spillover_training.effects.designs.unit_effects import unit_effects
from spillover_training.effects.findings import Findings, Row
from spillover_training.effects.from_build import Prepared, default_study, from_build, named_study
from spillover_training.effects.from_tables import from_tables, open_units
from spillover_training.effects.inputs import Input
from spillover_training.effects.learners.cross_fitting import (
    Learned,
    combine_folds,
    cross_fit,
    fold_jobs,
    main_network,
)
from spillover_training.effects.learners.embeddings import node2vec
from spillover_training.effects.learners.features import Block, assemble
from spillover_training.effects.panels.reading import is_panel
from spillover_training.effects.panels.studies import study_panel
from spillover_training.effects.panels.summary import describe_panel
from spillover_training.effects.request import Request
from spillover_training.effects.studies import study_all, study_within_alone
from spillover_training.effects.study import Study
from spillover_training.effects.summary import Words, describe
from spillover_training.runtime.launch import launch
from spillover_training.runtime.worker import Worker

_BY_STUDY = (
    *(tables.EFFECTS, tables.EVENT_STUDY, tables.GROUP_TIME_EFFECTS, tables.CHECKS),
    *(tables.BALANCE, tables.OVERLAP, tables.SENSITIVITY),
)


class Sql(Protocol):
    """Evaluates users' SQL. The caller brings it, since training runs without Spark."""

    def ask(
        self, step: steps.Step, question: Question, built: Snapshot, build: Commit
    ) -> tuple[pa.Table, Row]: ...

    def rows_where(
        self, step: steps.Step, frame: pd.DataFrame, text: str
    ) -> tuple[np.ndarray, frozenset[str]]: ...


def effects(
    lake: Lake,
    settings: Settings,
    *,
    name: str | None = None,
    sql: Sql | None = None,
    **options: Any,
) -> Result:
    """Estimate what a treatment did. The `options` are the fields of `Request`."""
    request = Request(**options)
    request.check()
    # The matrices are small, and NumPy's, SciPy's and torch's idle threads spin against each other.
    with (
        threadpool_limits(1, "blas"),
        steps.begin(lake, "effects", settings, name or request.study) as step,
    ):
        hint = None if request.units is None else request.outcome
        renamed = name_run(step, request.units, hint, {"edges": request.edges}, request.options)
        rows_where = partial(sql.rows_where, step) if sql else None
        with step.timed("read"):
            own = None if request.units is None else open_units(settings, request)
        if own is not None and is_panel(own, settings.read):
            with step.timed("estimate"):
                studies, facts = study_panel(own, settings.read, request, rows_where)
            with step.timed("write"):
                _write_studies(step, studies)
            step.facts |= facts
            return _commit(step, describe_panel(studies, step.facts), renamed)
        with step.timed("read"):
            given = (
                _read_lake(step, request, sql)
                if own is None
                else from_tables(settings, request, rows_where, own)
            )
            del own
            study = assemble(given.seen, settings.effects.folds, settings.seed)
            study = replace(study, **given.design)
        with step.timed("fit"):
            if missing := MissingOutcomes.model(given.seen, settings.effects, settings.seed):
                study = missing.weigh(study)
            # Without a graph a unit is so little work that Ray pays only for ten times as many.
            size = len(study) // (10 if study.graph is None else 1)
            if any(given.facts.get("question", {}).values()):
                # A new question on a lake should be quick, so it goes without the networks.
                arguments = study, settings.effects, settings.seed, ["boosting"]
                learned = launch(step, size // 10, cross_fit, *arguments)
                embeddings: dict[str, np.ndarray] = {}
            else:
                learned, embeddings = launch(
                    step, size, _fit, study, settings.effects, settings.seed
                )
        with step.timed("estimate"):
            try:
                pooled = Analysis.of(study, learned, settings.effects, settings.seed)
            except Unanswerable as reason:
                unit_rows = None
                studies, step.facts["declined_studies"] = study_within_alone(given, reason)
            else:
                pooled.add_networks()
                if missing:
                    missing.check(pooled)
                (studies, step.facts["declined_studies"]), (unit_rows, groups) = together(
                    partial(study_all, given, pooled, embeddings),
                    partial(_varying_effects, given, pooled),
                )
        with step.timed("write"):
            if unit_rows is not None:
                logistic = pa.array(pooled.logit_propensity)
                step.replace(
                    tables.UNIT_EFFECTS, unit_rows.append_column("logit_propensity", logistic)
                )
                step.replace(tables.EFFECT_GROUPS, groups)
                step.replace(tables.EFFECT_LEARNERS, pooled.learner_rows())
            _write_studies(step, studies)
        used = dict.fromkeys(
            [*study.origins[study.blocks == Block.OWN].tolist(), *study.categories]
        )
        step.facts |= (
            given.facts
            | studies["all"].facts
            | {
                "covariates": list(used),
                "unused_covariates": [column for column in given.seen.nodes if column not in used],
                "barely_adjusted": study.barely_adjusted(),
                "clusters": given.seen.clusters and given.seen.clusters.describe(study.node),
                "has_graph": study.graph is not None,
                "placebo": given.placebo,
                "where": given.facts.get("question", {}).get("where", request.where),
                "by": given.facts.get("question", {}).get("by", request.by),
            }
        )
        return _commit(step, describe(studies, step.facts), renamed)


def _write_studies(step: steps.Step, studies: Mapping[str, Findings]) -> None:
    for table in _BY_STUDY:
        found = [(key, getattr(each, table.name)) for key, each in studies.items()]
        step.replace(table, [row | {"study": key} for key, rows in found for row in rows])


def _commit(step: steps.Step, words: Words, renamed: str) -> Result:
    step.facts |= {"finding": words.finding, "trust": words.trust, "notes": words.notes}
    return step.commit(str(words) + renamed)


def _read_lake(step: steps.Step, request: Request, sql: Sql | None) -> Input:
    snapshot, build = step.open("build")
    if request.study is not None:
        prepared = named_study(snapshot, build, request.study)
    elif request.question == Question():
        prepared = default_study(snapshot)
    else:
        assert sql is not None
        prepared = Prepared(*sql.ask(step, request.question, snapshot, build))
    return from_build(snapshot, build, step.settings, prepared)


def _fit(
    worker: Worker, study: Study, settings: EffectsSettings, seed: int
) -> tuple[Learned, dict[str, np.ndarray]]:
    """All training: the cross-fitted learners, and the embeddings by node."""
    folds = fold_jobs(study, settings, seed, sorted({"boosting", "drl", main_network(study)}))
    embedders: dict[str, Callable[[Worker], Any]] = {}
    if (graph := study.graph) is not None:
        from spillover_training.effects.learners.link_network import (
            gnn_embeddings,  # It imports PyG.
        )

        embedders = {
            "node2vec": lambda _: node2vec(graph, settings.embedding_size, seed),
            "gnn": lambda alone: gnn_embeddings(alone, graph, study.node_features, settings, seed),
        }
    done: list[Any] = worker.run([*embedders.values(), *folds])
    return combine_folds(study, done[len(embedders) :]), dict(zip(embedders, done, strict=False))


def _varying_effects(given: Input, pooled: Analysis) -> tuple[pa.Table, list[Row]]:
    """Each unit's effect, and each group's. Only a table's covariates make groups."""
    held_out, seen = pooled.blend.outcome.held_out, given.seen
    columns = {name: given.ids[name] for name in given.ids.column_names} | {
        "effect": unit_effects(pooled.study, pooled.blend, pooled.seed),
        "effect_out_of_sample": held_out[:, 1] - held_out[:, 0],
        "propensity": pooled.blend.propensity,
        "in_headline": pooled.overlap.included,
    }
    covariates = seen.nodes.iloc[seen.node] if given.posts is None else pd.DataFrame()
    return pa.table(columns), group_effects(pooled, covariates)
