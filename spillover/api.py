"""The commands, as Python functions. Each imports its engine only when it is called.

All take `config` (a YAML file or a dictionary that commands may share) and `settings` (overrides
for this call, as `{"training.workers": 2}`), raise `InputError` for bad input, and return a
`Result`.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from spillover.arguments import with_checked_arguments
from spillover.results.effects import EffectsResult
from spillover.setting_scopes import with_checked_settings
from spillover.upgrade import renew_build, renew_scores
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.lake.kept_settings import keep_settings
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake, Snapshot
from spillover_graphlib.settings import Config, Settings, load_settings

if TYPE_CHECKING:
    from spillover_graphlib.tabular import Source

Location: TypeAlias = str | os.PathLike[str]
Overrides: TypeAlias = Mapping[str, Any] | None


@with_checked_arguments
@with_checked_settings
def run(
    dumps: Location | Sequence[Location],
    lake: Location,
    *,
    accounts: "Source | None" = None,
    workers: int | None = None,
    config: Config = None,
    settings: Overrides = None,
) -> Result:
    """Ingest, build, answer each question that the data can answer, and write the report."""
    from spillover_graphlib.lake.lock import locked
    from spillover_graphlib.reuse import reusing

    chosen = _settings(config, settings, {"training.workers": workers})
    shared: dict[str, Any] = {"lake": lake, "config": chosen.model_dump(exclude_unset=True)}
    results = {}
    with locked(Lake(lake), chosen.lake):
        with reusing():
            results["ingest"] = ingest(dumps, accounts=accounts, **shared)
            results["build"] = build(**shared)
        with reusing():
            questions = {
                each.__name__: partial(each, name="tweets") for each in (effects, recommend, policy)
            }
            for study in results["build"].facts["studies"]:
                questions[f"effects: {study}"] = partial(effects, study=study)
            for title, question in questions.items():
                try:
                    results[title] = question(**shared)
                except Unanswerable as reason:
                    answer = Result(f"Not answered. {reason}", {"declined": str(reason)})
                    results[title] = answer
        results["report"] = report(**shared)
    return Result(
        "\n\n".join(f"{step.upper()}\n{result.summary}" for step, result in results.items()),
        {step: result.facts for step, result in results.items()},
        Snapshot(Lake(lake), Lake(lake).latest().versions, run_name="tweets"),
    )


@with_checked_arguments
@with_checked_settings
def ingest(
    dumps: Location | Sequence[Location],
    lake: Location,
    *,
    accounts: "Source | None" = None,
    reread: bool = False,
    remove: bool = False,
    config: Config = None,
    settings: Overrides = None,
) -> Result:
    """Read the new and changed files among these files, folders and globs into the lake.

    With `reread`, read them all again in the place of their rows. With `remove`, take those out.
    """
    from spillover_jobs.ingest import job

    chosen, paths = _settings(config, settings), _several(dumps)
    return job.ingest(
        Lake(lake), chosen, dumps=paths, accounts=accounts, reread=reread, remove=remove
    )


@with_checked_arguments
@with_checked_settings
def build(
    lake: Location,
    *,
    new_cutoff: bool = False,
    config: Config = None,
    settings: Overrides = None,
) -> Result:
    """Derive the graph, covariates, exposures, topics and meta-paths from the last ingest.

    The default cutoff stays as the first build chose it, unless `new_cutoff` has it chosen again.
    """
    from spillover_graphlib.lake.lock import locked
    from spillover_jobs.build import job

    opened, given = Lake(lake), _settings(config, settings)
    with locked(opened, given.lake):
        notes = renew_scores(opened, given)
        chosen, changes = keep_settings(opened, "build", given)
        return _after(notes + changes, job.build(opened, chosen, new_cutoff=new_cutoff))


@with_checked_arguments
@with_checked_settings
def effects(
    lake: Location,
    *,
    units: "Source | None" = None,
    edges: "Source | None" = None,
    treatment: str | None = None,
    outcome: str | None = None,
    covariates: Sequence[str] | None = None,
    directed: bool = False,
    exposure: str | None = None,
    where: str | None = None,
    by: str | None = None,
    study: str | None = None,
    cluster: str | None = None,
    weights: str | None = None,
    probability: str | None = None,
    peer_treatment: str | None = None,
    name: str | None = None,
    workers: int | None = None,
    config: Config = None,
    settings: Overrides = None,
) -> EffectsResult:
    """Estimate what exposure to a hashtag caused, or what a treatment in your own table did.

    On a lake, `treatment`, `outcome`, `exposure`, `where` and `by` are Spark SQL over a post and
    its author. `study` names such a question that the last build prepared.
    """
    from spillover import sql
    from spillover_training.effects import job

    chosen = _settings(config, settings, {"training.workers": workers})
    notes = renew_build(Lake(lake), chosen) if units is None else []
    result = job.effects(
        Lake(lake),
        chosen,
        name=name,
        sql=sql,
        exposure=exposure,
        where=where,
        by=by,
        study=study,
        cluster=cluster,
        weights=weights,
        probability=probability,
        peer_treatment=peer_treatment,
        **_study(units, edges, treatment, outcome, covariates, directed),
    )
    return EffectsResult(**vars(_after(notes, result)))


@with_checked_arguments
@with_checked_settings
def recommend(
    lake: Location,
    *,
    interactions: "Source | None" = None,
    users: "Source | None" = None,
    items: "Source | None" = None,
    group: str | None = None,
    name: str | None = None,
    workers: int | None = None,
    config: Config = None,
    settings: Overrides = None,
) -> Result:
    """Make a list for every user, and measure its accuracy and its fairness between groups."""
    from spillover_training.recommend import job

    chosen = _settings(config, settings, {"training.workers": workers})
    notes = renew_build(Lake(lake), chosen) if interactions is None else []
    result = job.recommend(
        Lake(lake),
        chosen,
        name=name,
        interactions=interactions,
        users=users,
        items=items,
        group=group,
    )
    return _after(notes, result)


@with_checked_arguments
@with_checked_settings
def bounds(
    lake: Location,
    *,
    items: Sequence[str],
    user: str | None = None,
    group: str | None = None,
    gamma: float | None = None,
    name: str | None = None,
    config: Config = None,
    settings: Overrides = None,
) -> Result:
    """Bound how much better one item does than another, under hidden confounding of strength Γ."""
    from spillover_training.bounds import job

    chosen = _settings(config, settings, {"bounds.gamma": gamma})
    pair = [str(item) for item in _several(items)]
    who = None if user is None else str(user)
    return job.bounds(Lake(lake), chosen, items=pair, user=who, group=group, name=name)


@with_checked_arguments
@with_checked_settings
def policy(
    lake: Location,
    *,
    units: "Source | None" = None,
    edges: "Source | None" = None,
    treatment: str | None = None,
    outcome: str | None = None,
    covariates: Sequence[str] | None = None,
    directed: bool = False,
    p: float | Sequence[float] | None = None,
    name: str | None = None,
    workers: int | None = None,
    config: Config = None,
    settings: Overrides = None,
) -> Result:
    """Estimate the mean outcome had a share p of the network been treated."""
    from spillover_training.policy import job

    options = {"training.workers": workers, "policy.p": None if p is None else _several(p)}
    chosen = _settings(config, settings, options)
    notes = renew_build(Lake(lake), chosen) if units is None else []
    result = job.policy(
        Lake(lake),
        chosen,
        name=name,
        **_study(units, edges, treatment, outcome, covariates, directed),
    )
    return _after(notes, result)


@with_checked_arguments
@with_checked_settings
def report(lake: Location, *, config: Config = None, settings: Overrides = None) -> Result:
    """Write `report.html` in the lake, from whatever has been run."""
    from spillover.reporting import page

    return page.report(Lake(lake), _settings(config, settings))


@with_checked_arguments
@with_checked_settings
def status(lake: Location, *, config: Config = None, settings: Overrides = None) -> Result:
    """Say what the lake holds and what is stale."""
    from spillover.overview import overview

    return overview(Lake(lake))


@with_checked_arguments
@with_checked_settings
def maintain(lake: Location, *, config: Config = None, settings: Overrides = None) -> Result:
    """Compact the tables, and delete the files that no kept build or run needs."""
    from spillover_graphlib.lake import upkeep

    return upkeep.maintain(Lake(lake), _settings(config, settings))


@with_checked_arguments
@with_checked_settings
def forget(
    lake: Location,
    *,
    users: "Source | Sequence[str]",
    config: Config = None,
    settings: Overrides = None,
) -> Result:
    """Remove accounts from every table and old file for good, given ids or a `user_id` table."""
    from spillover.erasure import erase

    return erase(Lake(lake), _settings(config, settings), users)


@with_checked_arguments
@with_checked_settings
def simulate(
    kind: Literal["tweets", "epidemic"],
    out: Location,
    *,
    users: int,
    seed: int | None = None,
    config: Config = None,
    settings: Overrides = None,
    **options: Any,
) -> Result:
    """Write simulated data with its `truth.json`; `options` are the simulator's own."""
    options |= {"users": users, "seed": _settings(config, settings, {"seed": seed}).seed}
    if kind == "tweets":
        from spillover.simulators.tweets import simulate_tweets

        return with_checked_arguments(simulate_tweets)(out, **options)
    if kind == "epidemic":
        from spillover.simulators.epidemic import simulate_epidemic

        return with_checked_arguments(simulate_epidemic)(out, **options)
    raise InputError(f"Cannot simulate '{kind}'; choose tweets or epidemic.")


@with_checked_arguments
def open_lake(lake: Location, id: str | None = None) -> Snapshot:
    """A lake's tables at one moment, whatever is written meanwhile: `.read(name)` gives Arrow.

    By default that is each table's last committed version. With an `id` from `ingests`, `builds`
    or `runs`, or with `"build"` for the last build, it is what that step read and wrote.
    """
    opened = Lake(lake)
    commits = opened.require_commits()
    if id is None:
        return opened.latest()
    commit = opened.last(id) or next((commit for commit in commits if commit.id == id), None)
    if commit is None:
        raise InputError(f"The lake {opened.uri} has no step or id '{id}'; see `spillover status`.")
    return opened.at(commit)


def _settings(config: Config, settings: Overrides, options: Overrides = None) -> Settings:
    """Settings from the file, then the overrides, then the named options that were given."""
    given = {key: value for key, value in (options or {}).items() if value is not None}
    return load_settings(config).updated(settings or {}).updated(given)


def _after(notes: Sequence[str], result: Result) -> Result:
    return replace(result, summary="\n".join([*notes, result.summary]))


def _several(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | os.PathLike | int | float) else list(values)


def _study(
    units: "Source | None",
    edges: "Source | None",
    treatment: str | None,
    outcome: str | None,
    covariates: Sequence[str] | None,
    directed: bool,
) -> dict[str, Any]:
    columns = None if covariates is None else _several(covariates)
    tables = {"units": units, "edges": edges, "directed": directed}
    return tables | {"treatment": treatment, "outcome": outcome, "covariates": columns}
