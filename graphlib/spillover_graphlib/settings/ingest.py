"""Settings of the ingest job."""

from typing import Literal

from pydantic import Field

from spillover_graphlib.settings.read import Words
from spillover_graphlib.settings.section import Section


class DumpColumns(Section):
    """The headings of a CSV or Parquet dump that Spillover does not know. It needs `text`,
    `created_at`, and `user_id` or `screen_name`."""

    tweet_id: str | None = None
    """The tweet's id. Without it, each row gets one derived from its content."""
    user_id: str | None = None
    """The author's id."""
    screen_name: str | None = None
    """The author's handle."""
    created_at: str | None = None
    """When it was posted: a date and time, or seconds or milliseconds since 1970."""
    text: str | None = None
    """The tweet's text."""
    lang: str | None = None
    """Its language code."""
    source: str | None = None
    """The client that posted it."""
    hashtags: str | None = None
    """Its hashtags. Without it, they are read from the text."""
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
    """The tweet or account that it answers."""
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
