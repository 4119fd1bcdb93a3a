"""The tables that `build` writes."""

import pyarrow as pa

from spillover_graphlib.schemas.table import BOOL, DOUBLE, INT, LONG, STRING, TIME, Table, column

RELATIONS = {
    "posted": ("user", "tweet"),
    "retweeted": ("user", "tweet"),
    "retweeted_account": ("user", "user"),
    "used": ("user", "hashtag"),
    "tagged": ("tweet", "hashtag"),
    "about": ("tweet", "topic"),
}
"""The node types of `src` and `dst` for each relation in `events`."""

RETWEET_EDGES = Table(
    "retweet_edges",
    "build",
    "retweeter and author, over all time, without self-loops",
    (
        column("retweeter_id", STRING, "Who retweeted."),
        column("author_id", STRING, "Who was retweeted."),
        column("retweets", LONG, "How often."),
        column("first_at", TIME, "The first time."),
        column("last_at", TIME, "The last time."),
    ),
)

NODES = Table(
    "nodes",
    "build",
    "user, tweet, hashtag or topic",
    (
        column("type", STRING, "`user`, `tweet`, `hashtag` or `topic`."),
        column("node", INT, "Its number, dense from 0 within its type, for this build only."),
        column("key", STRING, "The user id, tweet id, hashtag or topic number."),
    ),
)

EVENTS = Table(
    "events",
    "build",
    "timed edge between nodes",
    (
        column(
            "relation",
            STRING,
            "`posted` or `retweeted` (user to original tweet), `retweeted_account` (user to "
            "user), `used` (user to hashtag, in a tweet or a retweet), `tagged` (tweet to "
            "hashtag) or `about` (tweet to topic).",
        ),
        column("src", INT, "The first node."),
        column("dst", INT, "The second node."),
        column("at", TIME, "When it became known."),
    ),
)

METAPATH_INSTANCES = Table(
    "metapath_instances",
    "build",
    "sampled path",
    (
        column("metapath", STRING, "The node types along it, such as `user-tweet-user`."),
        column("src", INT, "The first node."),
        column("via", INT, "The middle node."),
        column("dst", INT, "The last node."),
        column("at", TIME, "The time of its later edge."),
        column("choices", LONG, "How many earlier edges there were to choose from."),
    ),
)

USER_COVARIATES = Table(
    "user_covariates",
    "build",
    "account, as of the cutoff",
    (
        column("user_id", STRING, "The account's id."),
        column("node", INT, "Its number in `nodes`."),
        column("as_of", TIME, "The cutoff; only fixed traits come from anything later."),
        column("has_history", BOOL, "Whether it appears before the cutoff."),
        column("region", STRING, "The region read from the profile location; a fixed trait."),
        column("account_age_days", DOUBLE, "Its age at the cutoff; a fixed trait."),
        column("followers", LONG, "Followers in its last profile before the cutoff."),
        column("friends", LONG, "Accounts followed, likewise."),
        column("listed", LONG, "Lists that hold it, likewise."),
        column("statuses", LONG, "Tweets ever posted, likewise."),
        column("verified", BOOL, "Whether it is verified, likewise."),
        column("lang", STRING, "Its most used language."),
        column("source", STRING, "Its most used client."),
        column("tweets", LONG, "Own-worded tweets."),
        column("retweets", LONG, "Retweets made."),
        column("times_retweeted", LONG, "Retweets received."),
        column("hashtags", LONG, "Hashtags used, counting repeats."),
        column("mean_sentiment", DOUBLE, "Mean sentiment of its own-worded tweets."),
        column("retweeted_sentiment", DOUBLE, "Mean sentiment of what it retweeted."),
        column("out_degree", LONG, "Accounts that it retweeted."),
        column("in_degree", LONG, "Accounts that retweeted it."),
        column("pagerank", DOUBLE, "PageRank along retweets, with mean 1; null off the graph."),
        column("component", STRING, "The least user id in its component; null off the graph."),
        column("component_size", LONG, "Accounts in its component."),
        column("topics", pa.list_(DOUBLE), "Mean topic mixture of its tweets and retweets."),
    ),
)

EXPOSURES = Table(
    "exposures",
    "build",
    "study unit: an own-worded, scored tweet after the cutoff, and one of its hashtags",
    (
        column("unit_id", STRING, "`tweet_id#hashtag`."),
        column("tweet_id", STRING, "The tweet."),
        column("user_id", STRING, "Its author."),
        column("node", INT, "The author's number in `nodes`."),
        column("hashtag", STRING, "The hashtag."),
        column("at", TIME, "When the tweet was posted."),
        column("treated", BOOL, "Whether the author had been exposed to the hashtag by then."),
        column(
            "neighbour_exposure",
            DOUBLE,
            "The share of the author's pre-cutoff neighbours (retweeted or retweeting) who had "
            "retweeted the hashtag by then; null without neighbours.",
        ),
        column("outcome", DOUBLE, "The tweet's sentiment."),
    ),
)

TABLES = (RETWEET_EDGES, NODES, EVENTS, METAPATH_INSTANCES, USER_COVARIATES, EXPOSURES)
