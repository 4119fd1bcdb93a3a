"""Every recommender, by its name in `recommend.models`."""

from spillover_training.recommend.models.base import Model
from spillover_training.recommend.models.ease import BalancedEase, Ease
from spillover_training.recommend.models.ials import Ials
from spillover_training.recommend.models.neural.attention_fair import AttentionFair
from spillover_training.recommend.models.neural.convolutions import (
    DySat,
    FairGnn,
    Gat,
    Gcn,
    LightGcn,
)
from spillover_training.recommend.models.neural.ranker import Neural
from spillover_training.recommend.models.popularity import Popularity
from spillover_training.recommend.models.walkers import (
    DeepWalk,
    Dhne,
    FairHin,
    Metapath2Vec,
    Node2Vec,
)

MODELS: dict[str, Model] = {
    "popularity": Popularity(),
    "ease": Ease(),
    "balanced_ease": BalancedEase(),
    "ials": Ials(),
    "attention_fair": AttentionFair(),
    "lightgcn": Neural(LightGcn),
    "gcn": Neural(Gcn),
    "gat": Neural(Gat),
    "dysat": Neural(DySat),
    "fairgnn": Neural(FairGnn),
    "deepwalk": DeepWalk(),
    "node2vec": Node2Vec(),
    "metapath2vec": Metapath2Vec(),
    "dhne": Dhne(),
    "fairhin": FairHin(),
}

SCALABLE = ("popularity", "ease", "balanced_ease", "ials", "attention_fair")
"""These keep no table of users, and so train in a time that hardly grows with them."""
MOST_USERS_OF_OTHERS = 200_000
