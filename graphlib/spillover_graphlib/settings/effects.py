"""Settings of the causal study."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from spillover_graphlib.settings.section import Section


class EffectsSettings(Section):
    """Settings of the causal study."""

    top_hashtags: NonNegativeInt = 5
    """How many hashtags get a study of their own: those with the most treated authors."""
    folds: int = Field(default=4, ge=2, le=20)
    """Folds for cross-fitting. All of an author's units share a fold."""
    overlap: float = Field(default=0.04, gt=0, lt=0.5)
    """A unit lacks overlap if its chance of either arm is below this times that arm's share of
    all units. If over 5% of units do, the headline is for the others."""
    caliper: PositiveFloat = 0.2
    """The widest gap in `matching_caliper`, in standard deviations of the propensity score."""
    gammas: tuple[Annotated[float, Field(ge=1, le=100)], ...] = (1, 1.1, 1.25, 1.5, 2, 3, 5)
    """The strengths of hidden confounding to tabulate, as factors on the odds of treatment."""
    placebo: str | None = None
    """A covariate that the treatment cannot have changed, such as an earlier outcome, for the
    placebo test. Unset, tweets use `mean_sentiment`, and your own tables get no such test."""
    encoder: Literal["sage", "gcn", "gat"] = "sage"
    """The graph layers of DGRL, of the propensity network and of the GNN embeddings."""
    fanouts: tuple[PositiveInt, ...] = Field(default=(10, 5), min_length=1, max_length=4)
    """Neighbours sampled at each hop in training; there is one graph layer for each."""
    width: int = Field(default=32, ge=2, le=1024)
    """The width of the networks' hidden layers."""
    balancing: Literal["mmd", "wasserstein", "propensity_dropout"] = "mmd"
    """How DRL and DGRL keep the treatment out of their representation."""
    alpha: NonNegativeFloat = 0.05
    """The weight of the distance between the arms' representations."""
    beta: NonNegativeFloat = 0.05
    """The weight of that distance for the topic mixtures (covariates named `topic_*`)."""
    epochs: PositiveInt = 30
    """The most epochs for a network. An epoch draws at most 16,384 units afresh."""
    patience: PositiveInt = 3
    """Training stops after this many epochs without a better validation loss."""
    learning_rate: PositiveFloat = 0.01
    """AdamW's learning rate."""
    weight_decay: NonNegativeFloat = 0.1
    """AdamW's weight decay."""
    embedding_size: int = Field(default=8, ge=1, le=128)
    """The size of the node2vec and GNN embeddings that matching, IPW and AIPW are tried with."""
