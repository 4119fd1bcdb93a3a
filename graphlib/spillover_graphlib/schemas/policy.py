"""The tables that `policy` writes."""

from spillover_graphlib.schemas.table import BOOL, DOUBLE, LONG, STRING, column, result_table

_POLICY = (
    column("policy", STRING, "`all`, `top` or `bottom` (by number of neighbours), or `shift`."),
    column("p", DOUBLE, "The chance that an eligible unit is treated; for `shift`, the log-odds."),
    column("budget", DOUBLE, "For `top` and `bottom`, the share of units that is eligible."),
    column("treated_share", DOUBLE, "The share of units that the policy is expected to treat."),
    column("supported", BOOL, "False where the data holds too little that resembles the policy."),
)

POLICY_VALUES = result_table(
    "policy_values",
    "policy",
    "estimate of the mean outcome under a policy",
    (
        *_POLICY,
        column("estimator", STRING, "`tmle`, `g_formula`, `deep` or `deep_no_adversary`."),
        column("estimate", DOUBLE, "The mean outcome, in a panel at its last time."),
        column("ci_low", DOUBLE, "Lower end of the 95% interval, from `se`."),
        column("ci_high", DOUBLE, "Its upper end."),
        column("se", DOUBLE, "The latent standard error; for `g_formula`, from its draws."),
        column("se_direct", DOUBLE, "The standard error for independent units and known models."),
        column(
            "headline", BOOL, "True for the estimator that suits the data, once a policy and p."
        ),
        column("caution", STRING, "Why the estimate may be off by more than its interval shows."),
    ),
)

POLICY_WEIGHTS = result_table(
    "policy_weights",
    "policy",
    "policy and p: how well the observed treatments stand in for the policy's",
    (
        *_POLICY,
        column("units", LONG, "Units with an outcome."),
        column("effective_units", DOUBLE, "Kish's effective sample size of the weights."),
        column("mean_weight", DOUBLE, "About 1 if the data covers what the policy would assign."),
        column("max_weight", DOUBLE, "The largest weight, after cutting off."),
        column("capped_units", LONG, "Units whose weight was cut off."),
    ),
)

POLICY_CHOICES = result_table(
    "policy_choices",
    "policy",
    "goal: the best policy within the budget",
    (
        column("goal", STRING, "`low` or `high`: the mean outcome that is sought."),
        *_POLICY,
        column("estimate", DOUBLE, "Its headline estimate."),
        column("ci_low", DOUBLE, "Lower end of a 95% interval that allows for having chosen it."),
        column("ci_high", DOUBLE, "Its upper end."),
        column("candidates", LONG, "How many policies it was chosen from."),
    ),
)

TABLES = (POLICY_VALUES, POLICY_WEIGHTS, POLICY_CHOICES)
