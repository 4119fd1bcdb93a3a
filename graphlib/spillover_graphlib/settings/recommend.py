"""Settings of the recommender."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from spillover_graphlib.settings.build import Names, _as_list
from spillover_graphlib.settings.section import Section

ModelName = Literal[
    "popularity",
    "ease",
    "balanced_ease",
    "ials",
    "attention_fair",
    "lightgcn",
    "gcn",
    "gat",
    "dysat",
    "fairgnn",
    "deepwalk",
    "node2vec",
    "metapath2vec",
    "dhne",
    "fairhin",
]


class RecommendSettings(Section):
    """What is recommended, by which models, and how they are judged."""

    items: Literal["hashtags", "accounts", "tweets"] = "hashtags"
    """What to recommend from a build: hashtags to use, or accounts or recent tweets to retweet."""
    k: int = Field(default=20, ge=1, le=1000)
    """The length of each list, and the K of the metrics."""
    liked_above: float | None = None
    """A row of `--interactions` is a use only if its outcome is above this. Unset, it is the middle
    of a rating scale, and otherwise 0."""
    catalogue: int = Field(default=20_000, ge=2)
    """The most items that can be recommended; those used most of late are kept."""
    models: Annotated[tuple[ModelName, ...], Field(min_length=1)] = (
        "popularity",
        "ease",
        "balanced_ease",
        "ials",
        "attention_fair",
    )
    """The models to fit. `all` adds `lightgcn`, `gcn`, `gat`, `dysat`, `fairgnn`, `deepwalk`,
    `node2vec`, `metapath2vec`, `dhne` and `fairhin`, which take up to 200,000 users."""
    serve: ModelName | Literal["best", "blend"] = "best"
    """Whose lists are published. `best` is the model or blend with the best validation NDCG."""
    saved: str | None = None
    """The name of an earlier run whose saved recommender scores this data, without training."""
    valid_share: float = Field(default=0.1, gt=0, lt=0.5)
    """The share of interactions that settings are chosen on, unless a `split` column says."""
    test_share: float = Field(default=0.1, gt=0, lt=0.5)
    """The share that is tested on: the latest if there are times, and otherwise random ones."""
    evaluation_users: int = Field(default=50_000, ge=100)
    """The most users that metrics are measured on; beyond it, a seeded sample."""
    smallest_group: PositiveInt = 30
    """A group with fewer users is reported, but left out of the gaps and the fairness loss."""
    fairness: Literal["opportunity", "parity"] = "opportunity"
    """The fairness term. `opportunity`: the worst group's ranking loss minus the mean. `parity`:
    the distance between each group's mean embedding and everyone's."""
    fairness_weights: Annotated[
        tuple[NonNegativeFloat, ...], BeforeValidator(_as_list), Field(min_length=1)
    ] = (0, 0.3, 0.8)
    """The values of λ to try. At 0, Attention Fair never sees the group."""
    accuracy_floor: float = Field(default=0.98, ge=0, le=1)
    """The share of the best validation NDCG that a fairer λ must keep to be chosen."""
    group_as_input: bool = True
    """Whether Attention Fair may read a user's group when λ is above 0, under `opportunity`.
    If not, the group enters the loss alone."""
    debias: Literal["auto", "none", "pd", "pda"] = "auto"
    """Popularity deconfounding of every learned model: `pd` ranks by taste alone, and `pda` by
    taste and forecast popularity. If there are times, `auto` is `pda` for the neural and
    random-walk models."""
    debias_strength: float = Field(default=0.8, gt=0, le=2)
    """The exponent γ of popularity in PD and PDA."""
    periods: int = Field(default=10, ge=1, le=100)
    """How many periods, of equally many interactions, popularity is counted in."""
    metapaths: Names | None = None
    """The meta-paths that Attention Fair reads beside a user's own items. Unset, all of the build's
    that start at a user, or `user-item-user` for your own tables."""
    instances: int = Field(default=12, ge=1, le=256)
    """The most instances of a meta-path that are attended to for one user."""
    dimensions: int = Field(default=64, ge=4, le=512)
    """The width of embeddings."""
    heads: PositiveInt = 4
    """Attention heads; they must divide `recommend.dimensions`."""
    steps: PositiveInt = 600
    """About the most gradient steps of a neural model; validation may keep an earlier state."""

    @field_validator("models", mode="before")
    @classmethod
    def _expand_all(cls, value: Any) -> Any:
        names = _as_list(value)
        if not isinstance(names, list | tuple):
            return names
        names = [str(name).lower() for name in names]
        return get_args(ModelName) if "all" in names else tuple(dict.fromkeys(names))

    @field_validator("fairness_weights", mode="before")
    @classmethod
    def _allow_one_weight(cls, value: Any) -> Any:
        return [value] if isinstance(value, float) else value

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.dimensions % self.heads:
            raise ValueError("heads must divide dimensions")
        if self.serve not in ("best", "blend", *self.models):
            raise ValueError(f"to serve {self.serve}, add it to models")
        if (self.serve, self.debias, self.models) == ("blend", "pd", ("popularity",)):
            raise ValueError("a blend leaves popularity out under debias=pd; add another model")
        return self
