"""The tables that `build` writes."""

from typing import NamedTuple

import pyarrow as pa

from spillover_graphlib.schemas.table import BOOL, DOUBLE, INT, LONG, STRING, TIME, Table, column

RELATIONS = {
    "posted": ("user", "tweet"),
    "retweeted": ("user", "tweet"),
    "retweeted_account": ("user", "user"),
    "used": ("user", "hashtag"),
    "tagged": ("tweet", "hashtag"),
    "about": ("tweet", "topic"),
    "labelled": ("tweet", "label"),
    "replied": ("user", "tweet"),
    "replied_account": ("user", "user"),
    "quoted": ("user", "tweet"),
    "quoted_account": ("user", "user"),
    "mentioned_account": ("user", "user"),
}
"""The node types of `src` and `dst` for each relation in `events`."""


class Interaction(NamedTuple):
    """What the tables call a kind of act that may link accounts as a retweet does."""

    to_account: str
    to_tweet: str | None
    """Its relations in `events`."""
    made: str
    received: str
    """Its counts in `user_covariates`."""


INTERACTIONS = {
    "reply": Interaction("replied_account", "replied", "replies", "times_replied_to"),
    "quote": Interaction("quoted_account", "quoted", "quotes", "times_quoted"),
    "mention": Interaction("mentioned_account", None, "mentions", "times_mentioned"),
}
INTERACTION_COUNTS = [name for kind in INTERACTIONS.values() for name in (kind.made, kind.received)]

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

INTERACTION_EDGES = Table(
    "interaction_edges",
    "build",
    "kind of interaction and pair of accounts, over all time, without self-loops",
    (
        column("kind", STRING, "`reply`, `quote` or `mention`."),
        column("source_id", STRING, "Who replied, quoted or mentioned."),
        column("target_id", STRING, "The other account; `@handle` where no record gives its id."),
        column("count", LONG, "How often."),
        column("first_at", TIME, "The first time."),
        column("last_at", TIME, "The last time."),
    ),
)

NODES = Table(
    "nodes",
    "build",
    "user, tweet, hashtag, topic or label",
    (
        column("type", STRING, "`user`, `tweet`, `hashtag`, `topic` or `label`."),
        column("node", INT, "Its number, dense from 0 within its type, for this build only."),
        column("key", STRING, "The user id, tweet id, hashtag, topic number or `column=value`."),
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
            "hashtag), `about` (tweet to its dominant topic) or `labelled` (tweet to label). "
            "For the kinds in `build.interactions`, also `replied` and `quoted` (user to tweet), "
            "and `replied_account`, `quoted_account` and `mentioned_account` (user to user).",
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
        column("choices", LONG, "How many second edges the first had to choose from by then."),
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
        column(
            "account_age_days",
            DOUBLE,
            "Its age at the cutoff, negative if made later; a fixed trait.",
        ),
        column("followers", LONG, "Followers in its last profile before the cutoff."),
        column("friends", LONG, "Accounts followed, likewise."),
        column("listed", LONG, "Lists that hold it, likewise."),
        column("statuses", LONG, "Tweets ever posted, likewise."),
        column("verified", BOOL, "Whether it is verified, likewise."),
        column("lang", STRING, "Its most used language."),
        column("source", STRING, "Its most used client."),
        column("tweets", LONG, "Own-worded tweets."),
        column("retweets", LONG, "Retweets made."),
        column("times_retweeted", LONG, "Retweets received from others."),
        column("hashtags", LONG, "Hashtags used, counting repeats."),
        column("mean_sentiment", DOUBLE, "Mean sentiment of its own-worded tweets."),
        column("retweeted_sentiment", DOUBLE, "Mean sentiment of what it retweeted."),
        column("out_degree", LONG, "Accounts that it retweeted or otherwise linked to."),
        column("in_degree", LONG, "Accounts that retweeted it or otherwise linked to it."),
        column("pagerank", DOUBLE, "PageRank along the links, with mean 1; null off the graph."),
        column("component", STRING, "The least user id in its component; null off the graph."),
        column("component_size", LONG, "Accounts in its component."),
        column("topics", pa.list_(DOUBLE), "Mean topic mixture of its tweets and retweets."),
        column("replies", LONG, "Replies to others; null unless `build.interactions` counts them."),
        column("times_replied_to", LONG, "Replies received from others, likewise."),
        column("quotes", LONG, "Quotes of others, likewise."),
        column("times_quoted", LONG, "Quotes received from others, likewise."),
        column("mentions", LONG, "Mentions of others, likewise."),
        column("times_mentioned", LONG, "Mentions received from others, likewise."),
    ),
)

_POST = (
    column("tweet_id", STRING, "The tweet."),
    column("user_id", STRING, "Its author."),
    column("node", INT, "The author's number in `nodes`."),
    column("hashtag", STRING, "The hashtag."),
    column("at", TIME, "When the tweet was posted."),
)
_TREATMENT = (
    column("treated", BOOL, "Whether the author had been exposed to the hashtag by then."),
    column(
        "neighbour_exposure",
        DOUBLE,
        "The share of the author's pre-cutoff neighbours who had retweeted the hashtag between the "
        "cutoff and then, or answered it if `build.interactions` counts that; null without any.",
    ),
)
_OUTCOME = (
    column("outcome", DOUBLE, "The tweet's sentiment."),
    column(
        "exposed_at",
        TIME,
        "When the author was first exposed to the hashtag from the cutoff on, be that before or "
        "after this tweet; null if never.",
    ),
)

EXPOSURES = Table(
    "exposures",
    "build",
    "study unit: an own-worded, scored tweet after the cutoff, and one of its hashtags",
    (
        column("unit_id", STRING, "`tweet_id#hashtag`."),
        *_POST,
        *_TREATMENT,
        *_OUTCOME,
    ),
)

EARLIER_POSTS = Table(
    "earlier_posts",
    "build",
    "own-worded, scored tweet before the cutoff, and one of its hashtags",
    (*_POST, *_OUTCOME),
)

STUDY_UNITS = Table(
    "study_units",
    "build",
    "unit of a study in `build.studies`, or such a post from before the cutoff",
    (
        column("study", STRING, "The study's name."),
        column("unit_id", STRING, "`tweet_id`, or `tweet_id#hashtag` where hashtags expose."),
        *_POST,
        column("treated", BOOL, "Whether it meets the treatment, or its author had been exposed."),
        _TREATMENT[1],
        column("outcome", DOUBLE, "The value of the outcome."),
        column("exposed_at", TIME, "When its author was first exposed, or next treated."),
        column("group", STRING, "The value of `by`."),
        column("counts_age", DOUBLE, "Days from the post to the last sight of its counts."),
        *(
            column(f"post_{name}", kind, f"Its {what}, if that is a covariate.")
            for name, kind, what in (
                ("kind", STRING, "kind"),
                ("sentiment", DOUBLE, "sentiment"),
                ("topic", STRING, "topic"),
                ("hashtags", INT, "number of hashtags"),
                ("mentions", INT, "number of mentions"),
                ("urls", INT, "number of links"),
            )
        ),
    ),
)

TOPICS = Table(
    "topics",
    "build",
    "topic",
    (
        column("topic", INT, "Its number, from 0: its node, and its place in every mixture."),
        column("keywords", pa.list_(STRING), "Its most probable words, the most probable first."),
        column("weights", pa.list_(DOUBLE), "Their probabilities."),
        column("coherence", DOUBLE, "Mean NPMI of its keywords' pairs, from -1 to 1."),
        column("tweets", LONG, "Tweets in which it dominates."),
        column("share", DOUBLE, "Their share of all tweets that have a topic."),
    ),
)

TOPIC_SCORES = Table(
    "topic_scores",
    "build",
    "number of topics tried",
    (
        column("topics", INT, "The number of topics."),
        column("coherence", DOUBLE, "Mean coherence of the topics; higher is better."),
        column("perplexity", DOUBLE, "Perplexity of held-out words; lower is better."),
        column("repeats", INT, "Topics that share most of their keywords with a larger one."),
        column("chosen", BOOL, "True for the most coherent; one with repeats is a last resort."),
    ),
)

TWEET_TOPICS = Table(
    "tweet_topics",
    "build",
    "tweet, other than a retweet, with a word that the topic model knows",
    (
        column("tweet_id", STRING, "The tweet."),
        column("topic", INT, "Its dominant topic."),
        column("weight", DOUBLE, "That topic's share of it."),
        column("mixture", pa.list_(DOUBLE), "Every topic's share of it, to four decimals."),
    ),
)

REPRESENTATIVE_TWEETS = Table(
    "representative_tweets",
    "build",
    "topic and rank",
    (
        column("topic", INT, "The topic."),
        column("rank", INT, "From 1, by falling weight; of equal weights, one tweet is shown."),
        column("tweet_id", STRING, "The tweet."),
        column("weight", DOUBLE, "The topic's share of it."),
    ),
)

PHRASES = Table(
    "phrases",
    "build",
    "group of authors, phrase length and rank",
    (
        column("attribute", STRING, "What the groups are, such as `party` or `region`; or `all`."),
        column("group", STRING, "The authors' value of it; or `all`."),
        column("words", INT, "2 for a bigram, 3 for a trigram."),
        column("rank", INT, "From 1, by falling count."),
        column("phrase", STRING, "The phrase, case-folded."),
        column("tweets", LONG, "How many of the tweets read hold it."),
        column("tweets_read", LONG, "The group's tweets that were read: all, or a seeded sample."),
    ),
)

TABLES = (
    RETWEET_EDGES,
    INTERACTION_EDGES,
    NODES,
    EVENTS,
    METAPATH_INSTANCES,
    USER_COVARIATES,
    EXPOSURES,
    EARLIER_POSTS,
    STUDY_UNITS,
    TOPICS,
    TOPIC_SCORES,
    TWEET_TOPICS,
    REPRESENTATIVE_TWEETS,
    PHRASES,
)
