"""Settings of the ingest job."""

from typing import Literal

from pydantic import Field

from spillover_graphlib.settings.read import Words
from spillover_graphlib.settings.section import Section


class DumpColumns(Section):
    """The headings of a table, or the dotted paths in JSON, of a dump that Spillover does not know.
    It needs `text`, `created_at`, and `user_id`, `screen_name` or a `url` that names the author."""

    tweet_id: str | None = None
    """The tweet's id. Without it, each row gets one derived from its content."""
    user_id: str | None = None
    """The author's id."""
    screen_name: str | None = None
    """The author's handle."""
    created_at: str | None = None
    """When it was posted: a date and time, or seconds or milliseconds since 1970."""
    clock: str | None = None
    """The time of day, where `created_at` has only the day."""
    url: str | None = None
    """The link to the post, which can give its id, its author and its platform."""
    text: str | None = None
    """The tweet's text."""
    lang: str | None = None
    """Its language code."""
    source: str | None = None
    """The client that posted it."""
    hashtags: str | None = None
    """Its hashtags. Without it, they are read from the text."""
    community: str | None = None
    """Its subreddit."""
    urls: str | None = None
    """The links that it shares. Without it, they are read from the text."""
    kind: str | None = None
    """Its kind, in words such as `retweet`, `repost`, `quote` and `reply`."""
    is_quote: str | None = None
    """Whether it is a quote."""
    is_reply: str | None = None
    """Whether it is a reply."""
    is_retweet: str | None = None
    """Whether it is a retweet. Without any retweet column, a leading `RT @name:` marks one."""
    retweeted_tweet_id: str | None = None
    """The id of the tweet that it retweets."""
    retweeted_user_id: str | None = None
    """The id of the account that it retweets."""
    retweeted_screen_name: str | None = None
    """The handle of the account that it retweets."""
    quoted_tweet_id: str | None = None
    """The id of the tweet that it quotes."""
    replied_to: str | None = None
    """Any column that is filled only for a reply."""
    replied_tweet_id: str | None = None
    """The id of the tweet that it answers, or a link to that tweet."""
    replied_user_id: str | None = None
    """The id of the account that it answers."""
    replied_screen_name: str | None = None
    """The handle of the account that it answers."""
    conversation_id: str | None = None
    """The id of the first tweet of its thread."""
    retweets: str | None = None
    """How often it was retweeted."""
    likes: str | None = None
    """How often it was liked."""
    replies: str | None = None
    """How many replies it has."""
    quotes: str | None = None
    """How often it was quoted."""
    counts_at: str | None = None
    """When those counts were collected."""
    location: str | None = None
    """The author's profile location."""
    followers: str | None = None
    """How many follow the author."""
    friends: str | None = None
    """How many the author follows."""
    listed: str | None = None
    """How many lists hold the author."""
    statuses: str | None = None
    """How many tweets the author has posted."""
    verified: str | None = None
    """Whether the author is verified."""
    account_created_at: str | None = None
    """When the author's account was made."""
    profile_at: str | None = None
    """When the author's profile was collected."""


class IngestSettings(Section):
    """Settings of the ingest job."""

    columns: DumpColumns = DumpColumns()
    sentiment: Literal["vader", "model"] = "vader"
    """The scorer: VADER's English lexicon, or the classifier in `ingest.sentiment_model`, which
    needs the `transformers` extra."""
    sentiment_model: str = "cardiffnlp/twitter-xlm-roberta-base-sentiment"
    """A Hugging Face name or a folder. Its labels must include positive and negative; the score
    is the difference of their probabilities."""
    sentiment_column: str | None = None
    """A column, or top-level JSON field, with your own scores: from -1 to 1, or `negative`,
    `neutral` and `positive`. If set, no scorer runs."""
    languages: Words | None = None
    """The language codes to score. Unset, `en` for VADER and every language for a model."""
    max_rejected_share: float = Field(default=0.2, ge=0, le=1)
    """Ingest fails, and keeps nothing, if more than this share of the new records, or of the new
    files' bytes, is unreadable. Fewer than ten records are let through, unless they outnumber the
    readable ones."""
