"""Settings of the policy study."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from spillover_graphlib.settings.section import Section


def _listed(value: Any) -> Any:
    """Let `0.1,0.5` and a lone number stand for lists."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [value] if isinstance(value, int | float) else value


_LIST = BeforeValidator(_listed)
Share = Annotated[float, Field(ge=0, le=1)]
Shift = Annotated[float, Field(ge=-10, le=10)]
Estimator = Literal["tmle", "deep", "g_formula"]


class DeepSettings(Section):
    """DeepNetTMLE's outcome model."""

    backbone: Literal["mlp", "gnn"] = "mlp"
    """What reads the covariates of one step: an MLP on own values and neighbour summaries, or
    GraphSAGE on that step's graph."""
    width: int = Field(default=32, ge=2, le=1024)
    """The width of the hidden layers."""
    receptive_field: PositiveInt = 9
    """How many of the last time steps the model sees."""
    adversary: float = Field(default=1, ge=0)
    """The weight to which gradient reversal rises. A model with weight 0 is fitted beside it."""
    epochs: PositiveInt = 40
    """The most epochs; a fifth of the units is held out to choose among them."""
    learning_rate: PositiveFloat = 0.003
    """AdamW's learning rate."""


class PolicySettings(Section):
    """The policies to evaluate, and the models that evaluate them."""

    p: Annotated[tuple[Share, ...], _LIST, Field(min_length=1, max_length=101)] = tuple(
        tenth / 10 for tenth in range(1, 10)
    )
    """The probabilities with which a policy treats each eligible unit. With a budget, the default
    gains the values that spend all of it."""
    shifts: Annotated[tuple[Shift, ...], _LIST, Field(max_length=101)] = (-1, -0.5, 0.5, 1)
    """What the `shift` policies add to each unit's observed log-odds of treatment."""
    budget: float | None = Field(default=None, gt=0, le=1)
    """The largest share of units that may be treated. It adds the policies `top` and `bottom`, in
    which that share of the most or least connected is eligible, and names the best policy."""
    goal: Literal["low", "high"] | None = None
    """Whether the best policy has the lowest or the highest outcome. Unset, both are named."""
    hashtag: str | None = None
    """On a lake, the hashtag. Unset, the one with the most users in its smaller group, exposed or
    not."""
    estimators: Annotated[tuple[Estimator, ...], _LIST] = ()
    """Any of `tmle`, `deep` and `g_formula`. Empty, `tmle`, and for a panel also `g_formula`,
    which needs the outcome at every step."""
    model: Literal["auto", "glm", "l2"] = "auto"
    """Plain or ridge regressions for TMLE. `auto` takes ridge with under ten cases a term."""
    outcome_model: str | None = None
    """The terms of the outcome model, such as `A + A_sum + W + W_sum`. Unset, the treatment, the
    covariates, their neighbour summaries and the degree."""
    treatment_model: str | None = None
    """The terms of the model of a unit's own treatment, such as `W + W_sum`."""
    count_model: str | None = None
    """The terms of the model of how many neighbours are treated, such as `A + W + W_sum`."""
    count_distribution: Literal["binomial", "poisson"] = "binomial"
    """The distribution of that count. `poisson` is only approximate, and reproduces MossSpider."""
    max_weight: float | None = Field(default=None, gt=1)
    """Where weights are cut off. Unset, the larger of 100 and √n ln n / 5 for n units."""
    hub_degree: int = Field(default=50, ge=1, le=1000)
    """A unit with more neighbours is a hub: the latent variance takes it and its neighbours as a
    cluster, and with any hub the default models use neighbour means without sums."""
    cuts: Literal["auto", "none", "while_treated", "one_round"] = "auto"
    """How treatment removes a unit's edges in a panel: never, for as long as it lasts, or likewise
    except that an edge cut in one round is back in the next. `auto` takes the rule that reproduces
    the observed edges at every time, and `none` if no rule does."""
    redraw_times: Annotated[tuple[PositiveInt, ...], _LIST] = ()
    """The time points of a panel, counted from 1, at which a policy assigns treatment afresh.
    Empty, those at which any unit's observed treatment changed, after the first outcome if that
    treatment may have moved it."""
    copies: int = Field(default=10, ge=1, le=1000)
    """Copies of a panel under each policy that TMLE and DeepNetTMLE average over; fewer on panels
    of over 100,000 rows."""
    draws: int = Field(default=100, ge=10, le=10_000)
    """Draws of the g-formula's coefficients. Each costs up to six simulated runs a policy."""
    deep: DeepSettings = DeepSettings()
