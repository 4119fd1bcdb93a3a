"""The tables that `effects` writes."""

from spillover_graphlib.schemas.table import BOOL, DOUBLE, LONG, STRING, column, result_table

_STUDY = column(
    "study", STRING, "`all`, a hashtag or a group of `--by`; one called all is written `#all`."
)

EFFECTS = result_table(
    "effects",
    "effects",
    "study, estimator and estimand",
    (
        _STUDY,
        column(
            "estimator",
            STRING,
            "`imputation`; `cross_fitted_aipw`, and with `_untrimmed` if that leaves units out; "
            "`difference_in_means`; `matching`, `matching_replacement`, "
            "`matching_caliper`, `ipw` and `aipw`, each also with `_node2vec` and `_gnn`; "
            "`drl` and `dgrl`, each also with `_in_sample`; or a negative control, `placebo` or "
            "`later_exposure`. A panel has those of [panels.md](panels.md).",
        ),
        column(
            "estimand",
            STRING,
            "`ate`, `att`, `direct`, `spillover` or `total`; in a panel also `att_by_cohort`, "
            "`att_by_event_time` or `att_by_period`.",
        ),
        column("estimate", DOUBLE, "The effect, in the outcome's units."),
        column("ci_low", DOUBLE, "The lower end of its 95% interval."),
        column("ci_high", DOUBLE, "The upper end."),
        column("standard_error", DOUBLE, "Allows for repeated authors and dependent neighbours."),
        column("units", LONG, "Units that it rests on."),
        column("treated_units", LONG, "The treated ones among them."),
        column("effective_treated", DOUBLE, "Effective sample size of the treated, as weighted."),
        column("effective_controls", DOUBLE, "The same for the controls."),
        column("headline", BOOL, "True at most once in a study: the figure to quote."),
    ),
)

UNIT_EFFECTS = result_table(
    "unit_effects",
    "effects",
    "unit of the study `all`",
    (
        column("unit_id", STRING, "The unit."),
        column("user_id", STRING, "Its author; null for your own tables."),
        column("effect", DOUBLE, "Its predicted outcome if treated, less that if not."),
        column("effect_out_of_sample", DOUBLE, "The same from models that never saw its author."),
        column("propensity", DOUBLE, "Its cross-fitted chance of treatment."),
        column("logit_propensity", DOUBLE, "That chance by a plain logistic regression."),
        column("in_headline", BOOL, "False if the headline leaves it out for lack of overlap."),
    ),
)

EFFECT_GROUPS = result_table(
    "effect_groups",
    "effects",
    "group of the units of the study `all`",
    (
        column("grouping", STRING, "A covariate of your own table, or `(predicted effect)`."),
        column("position", LONG, "The group's place in its grouping, from 1."),
        column("group", STRING, "A category, or a third or a fifth of the units."),
        column("estimate", DOUBLE, "The average effect in the group."),
        column("ci_low", DOUBLE, "The lower end of its 95% interval."),
        column("ci_high", DOUBLE, "The upper end."),
        column("standard_error", DOUBLE, "Allows for clusters, authors and neighbours."),
        column("units", LONG, "Units in the group."),
        column("treated_units", LONG, "The treated ones among them."),
    ),
)

BALANCE = result_table(
    "balance",
    "effects",
    "study, covariate and stage",
    (
        _STUDY,
        column("covariate", STRING, "The covariate, or `(propensity)` for the logistic score."),
        column("stage", STRING, "`before`, or the estimator whose weights are applied."),
        column("mean_treated", DOUBLE, "Its mean among the treated."),
        column("mean_control", DOUBLE, "Its mean among the controls."),
        column("smd", DOUBLE, "Their difference over the treated's standard deviation before."),
        column("variance_ratio", DOUBLE, "Treated over control; null with only two values."),
        column("ecdf_mean", DOUBLE, "The mean gap between the arms' cumulative distributions."),
        column("ecdf_max", DOUBLE, "The largest such gap."),
    ),
)

OVERLAP = result_table(
    "overlap",
    "effects",
    "study and band of the cross-fitted propensity",
    (
        _STUDY,
        column("propensity_from", DOUBLE, "Where the band starts."),
        column("propensity_to", DOUBLE, "Where it ends."),
        column("treated_units", LONG, "Treated units in it."),
        column("control_units", LONG, "Controls in it."),
    ),
)

SENSITIVITY = result_table(
    "sensitivity",
    "effects",
    "study, method, estimand and strength",
    (
        _STUDY,
        column(
            "method",
            STRING,
            "`manski`, `tan`, `lee` (for missing outcomes), `rosenbaum` (signed ranks), "
            "`rosenbaum_m` (Huber's M-statistic), "
            "`e_value` or `e_value_ci` (for the interval's end nearest to no effect).",
        ),
        column("estimand", STRING, "`ate` or `att`."),
        column("strength", DOUBLE, "Γ, or the E-value; null for Manski's and Lee's bounds."),
        column("low", DOUBLE, "The least effect that the data then allow."),
        column("high", DOUBLE, "The greatest."),
        column("ci_low", DOUBLE, "The lower end of a 95% interval around those bounds."),
        column("ci_high", DOUBLE, "The upper end."),
        column("p_value", DOUBLE, "The largest one-sided p-value for no effect."),
    ),
)

EFFECT_LEARNERS = result_table(
    "effect_learners",
    "effects",
    "model of the outcome or the treatment",
    (
        column("target", STRING, "`outcome` or `treatment`."),
        column(
            "learner",
            STRING,
            "`ridge`, `light_ridge`, `splines`, `boosting`, `drl`, `dgrl`, `network` or `blend`. "
            "Splines and boosting have a row only if they added something.",
        ),
        column("weight", DOUBLE, "Its weight in the blend."),
        column("loss_in_sample", DOUBLE, "Root mean squared error, or log loss for the treatment."),
        column("loss_out_of_sample", DOUBLE, "The same on authors that it never saw."),
    ),
)

EVENT_STUDY = result_table(
    "event_study",
    "effects",
    "study and span of time since exposure; in a panel, study, estimator and event time",
    (
        _STUDY,
        column(
            "event_time",
            DOUBLE,
            "Mean days from exposure to its posts; negative if earlier. In a panel, periods since "
            "the first treated one.",
        ),
        column("days_from", DOUBLE, "The earliest of its posts, in days from exposure."),
        column("days_to", DOUBLE, "The latest."),
        column(
            "estimate",
            DOUBLE,
            "After exposure, the effect. Before it, how those posts differ from the same authors' "
            "other untreated posts, which should be 0.",
        ),
        column("ci_low", DOUBLE, "The lower end of its 95% interval."),
        column("ci_high", DOUBLE, "The upper end."),
        column("units", LONG, "Posts that it rests on; in a panel, treated units."),
        column("estimator", STRING, "In a panel, the estimator, as in `effects`."),
        column("standard_error", DOUBLE, "In a panel, clustered by unit or by `--cluster`."),
    ),
)

GROUP_TIME_EFFECTS = result_table(
    "group_time_effects",
    "effects",
    "study, estimator, cohort and period of a panel",
    (
        _STUDY,
        column("estimator", STRING, "One of the `group_time` estimators in `effects`."),
        column("cohort", STRING, "When its units were first treated; null for the period's mean."),
        column("time", STRING, "The period; null for the mean of the cohort's treated periods."),
        column("event_time", LONG, "Periods since the cohort's first treated one."),
        column(
            "estimate",
            DOUBLE,
            "The effect. Before the treatment, how the change from the previous period differs "
            "from the controls', which should be 0.",
        ),
        column("ci_low", DOUBLE, "The lower end of its 95% interval; null for a single unit."),
        column("ci_high", DOUBLE, "The upper end."),
        column("standard_error", DOUBLE, "Clustered by unit or by `--cluster`."),
        column("treated_units", LONG, "The cohort's units that it rests on."),
    ),
)

CHECKS = result_table(
    "checks",
    "effects",
    "study and diagnostic",
    (
        _STUDY,
        column("check", STRING, "The diagnostic's name."),
        column("passed", BOOL, "Whether it passed; null if the data allow no verdict."),
        column("detail", STRING, "What it found, in a sentence."),
    ),
)

TABLES = (
    EFFECTS,
    EVENT_STUDY,
    GROUP_TIME_EFFECTS,
    CHECKS,
    UNIT_EFFECTS,
    EFFECT_GROUPS,
    BALANCE,
    OVERLAP,
    SENSITIVITY,
    EFFECT_LEARNERS,
)
