"""`spillover policy`: the mean outcome had treatment been assigned otherwise."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import Step, begin
from spillover_graphlib.schemas.policy import POLICY_CHOICES, POLICY_VALUES, POLICY_WEIGHTS
from spillover_graphlib.settings import Settings
from spillover_graphlib.tabular import Source
from spillover_training.data.run_names import name_run
from spillover_training.policy.estimate import Analysis, choose_estimators
from spillover_training.policy.hashtag import hashtag_study
from spillover_training.policy.own_tables import read_study
from spillover_training.policy.policies import policy_grid
from spillover_training.policy.results import choice_rows, value_rows, weight_rows
from spillover_training.policy.study import Study
from spillover_training.policy.summary import describe, study_facts, summarise
from spillover_training.policy.tmle.targeting import Estimate

_CONFOUNDED = (
    "These values compare people, and a negative control of `effects` found that comparison "
    "confounded on these tweets. They are associations, and not what a policy would do."
)


def policy(
    lake: Lake,
    settings: Settings,
    *,
    name: str | None = None,
    units: "Source | None" = None,
    edges: "Source | None" = None,
    treatment: str | None = None,
    outcome: str | None = None,
    covariates: Sequence[str] | None = None,
    directed: bool = False,
) -> Result:
    """Evaluate the policies of `settings.policy` on own tables, or on a hashtag of the lake."""
    needed = {"units": units, "edges": edges, "treatment": treatment, "outcome": outcome}
    missing = [f"--{option}" for option, given in needed.items() if given is None]
    if missing and (len(missing) < len(needed) or covariates is not None or directed):
        raise InputError(f"A policy study of your own tables also needs {', '.join(missing)}.")
    with begin(lake, "policy", settings, name) as step:
        hashtag = settings.policy.hashtag if units is None else None
        columns = {"treatment": treatment, "outcome": outcome, "covariates": covariates}
        options = columns | {"directed": directed, "hashtag": hashtag}
        renamed = name_run(step, units, outcome or hashtag, {"edges": edges}, options)
        with step.timed("read"):
            if units is None or edges is None or treatment is None or outcome is None:
                study = _from_lake(step)
            else:
                study = read_study(
                    units,
                    edges,
                    settings,
                    treatment=treatment,
                    outcome=outcome,
                    covariates=covariates,
                    directed=directed,
                )
                when = " at the last time" if study.steps > 1 else ""
                step.facts["question"] = f"Mean {outcome}{when} had a policy assigned {treatment}"
            study.check()
        analysis = Analysis(study, settings.policy, policy_grid(settings.policy), settings.seed)
        estimates = _estimate(step, analysis)
        headline = next(iter(estimates))
        values, choices = (
            value_rows(analysis, estimates),
            choice_rows(analysis, headline, estimates[headline]),
        )
        step.facts |= study_facts(analysis, headline)
        if units is None and _is_confounded(step):
            step.facts["unsupported"] = _CONFOUNDED[0].lower() + _CONFOUNDED[1:]
            values = [row | {"supported": False, "caution": _CONFOUNDED} for row in values]
            choices = [row | {"supported": False} for row in choices]
        step.facts["choices"] = [row | {"label": describe(row)} for row in choices]
        step.replace(POLICY_VALUES, values)
        step.replace(POLICY_WEIGHTS, weight_rows(analysis, headline))
        step.replace(POLICY_CHOICES, choices)
        return step.commit(summarise(step.facts, values) + renamed)


def _from_lake(step: Step) -> Study:
    snapshot, build = step.open("build")
    cutoff = pd.Timestamp(build.facts["cutoff"])
    study, hashtag = hashtag_study(snapshot, cutoff, step.settings.policy.hashtag)
    step.facts["hashtag"] = hashtag
    step.facts["question"] = (
        f"Mean sentiment of users' first #{hashtag} tweets had a policy chosen who was exposed "
        "to it beforehand"
    )
    return study


def _is_confounded(step: Step) -> bool:
    """Whether an `effects` run on this build found that comparing people is confounded."""
    runs = (commit.facts for commit in step.lake.commits() if commit.step == "effects")
    return any(
        facts.get("confounded") and not any(facts["question"].values())
        for facts in runs
        if facts.get("build_id") == step.facts["build_id"]
    )


def _estimate(step: Step, analysis: Analysis) -> dict[str, list[Estimate]]:
    """By estimator, the headline first."""
    study = analysis.study
    wanted = choose_estimators(study, analysis.settings)
    with step.timed("tmle"):
        tmle = analysis.tmle()
    estimates = {}
    if "g_formula" in wanted:
        with step.timed("g-formula"):
            estimates["g_formula"] = analysis.g_formula()
    if "deep" in wanted:
        with step.timed("deep"):
            from spillover_training.policy.deep.estimator import deep_tmle
            from spillover_training.runtime.launch import launch

            # At one time point a policy leaves the covariates as they are: nothing to tell apart.
            weight = analysis.settings.deep.adversary if study.steps > 1 else 0
            adversaries = {"deep": weight} | ({"deep_no_adversary": 0} if weight else {})
            # `replace` leaves out the fitted parts, so that workers are sent only the data.
            examples = len(study.units) * study.steps
            estimates |= launch(step, examples, deep_tmle, replace(analysis), adversaries)
    estimates["tmle"] = tmle
    ranked = [*wanted, "deep_no_adversary"]
    return {name: estimates[name] for name in ranked if name in estimates}
