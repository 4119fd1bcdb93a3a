"""The tables that `recommend` writes."""

from spillover_graphlib.schemas.table import BOOL, DOUBLE, INT, LONG, STRING, column, result_table

RECOMMENDATIONS = result_table(
    "recommendations",
    "recommend",
    "user and rank",
    (
        column("user_id", STRING, "The user."),
        column("rank", INT, "From 1, the best first."),
        column("item_id", STRING, "A hashtag, account, tweet or item that the user has not used."),
        column("score", DOUBLE, "The served model's score; comparable within one list only."),
    ),
)

RECOMMENDATION_METRICS = result_table(
    "recommendation_metrics",
    "recommend",
    "figure",
    (
        column("model", STRING, "`popularity`, `ease`, `ials`, `attention_fair`, `blend`, ..."),
        column("split", STRING, "`valid`, which settings were chosen on, or `test`."),
        column("slice", STRING, "`all`, a group, or an activity level such as `activity 2-4`."),
        column("slice_kind", STRING, "`all`, `group` or `activity` (items used before the split)."),
        column(
            "metric",
            STRING,
            "`recall@K`, `hr@K`, `ndcg@K` and `auc` for every slice. For `all` also "
            "`equal_opportunity@K`, `worst_group_recall@K`, `demographic_parity@K`, "
            "`shuffled_parity@K`, `user_gini@K`, `item_gini@K`, `coverage@K`, and the sentiment "
            "head's `sentiment_*`.",
        ),
        column("value", DOUBLE, "The figure."),
        column("ci_low", DOUBLE, "The lower end of its 95% bootstrap interval over users."),
        column("ci_high", DOUBLE, "The upper end."),
        column("users", LONG, "How many users it was measured on."),
        column("served", BOOL, "True for the model whose lists are in `recommendations`."),
    ),
)

FAIRNESS_FRONTIER = result_table(
    "fairness_frontier",
    "recommend",
    "weight of Attention Fair's fairness term, measured on validation",
    (
        column("weight", DOUBLE, "λ."),
        column("ndcg", DOUBLE, "NDCG@K over all users."),
        column("recall", DOUBLE, "Recall@K over all users."),
        column("worst_group_recall", DOUBLE, "The least Recall@K of a group."),
        column("equal_opportunity", DOUBLE, "The largest gap between groups in Recall@K."),
        column("demographic_parity", DOUBLE, "The largest total variation between groups' lists."),
        column("chosen", BOOL, "True for the weight that was kept."),
    ),
)

RECOMMENDATION_EXPLANATIONS = result_table(
    "recommendation_explanations",
    "recommend",
    "user and meta-path with an instance, when Attention Fair is served alone or in the blend",
    (
        column("user_id", STRING, "The user. One without rows is scored by profile alone."),
        column("metapath", STRING, "The node types along it, such as `user-tweet-user`."),
        column("weight", DOUBLE, "Its share of the attention; the rest is on the user's profile."),
        column("node_id", STRING, "The last node of the instance that drew the most attention."),
        column("node_weight", DOUBLE, "That instance's share within the meta-path."),
    ),
)

TABLES = (RECOMMENDATIONS, RECOMMENDATION_METRICS, FAIRNESS_FRONTIER, RECOMMENDATION_EXPLANATIONS)
