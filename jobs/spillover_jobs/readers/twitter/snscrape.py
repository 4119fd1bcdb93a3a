"""snscrape's JSON lines. Its profiles are as of the scraping, whose time it does not record."""

from msgspec.json import Decoder

from spillover_jobs.readers.records import Items, JsonFormat, Profile, Tweet
from spillover_jobs.readers.tweets import bare_retweet, new_tweet
from spillover_jobs.readers.values import (
    Count,
    Id,
    Shape,
    account_id,
    moment,
    optional_id,
    optional_moment,
    required_id,
)


class User(Shape, rename="camel"):
    id: Id = None
    username: str | None = None
    location: str | None = None
    followers_count: Count = None
    friends_count: Count = None
    listed_count: Count = None
    statuses_count: Count = None
    verified: bool | None = None
    created: str | int | None = None


class Post(Shape, rename="camel"):
    """A tweet or, where one was unavailable, a stub with only its id."""

    id: Id = None
    date: str | int | None = None
    user: User | None = None
    username: str | None = None
    raw_content: str | None = None
    content: str | None = None
    lang: str | None = None
    source_label: str | None = None
    hashtags: list[str] | None = None
    mentioned_users: list[User] | None = None
    in_reply_to_tweet_id: Id = None
    conversation_id: Id = None
    retweeted_tweet: "Post | None" = None
    quoted_tweet: "Post | None" = None


def _read(post: Post, items: Items, embedded: bool = False) -> Tweet:
    user, text = post.user or User(username=post.username), post.raw_content or post.content
    if post.date is None or text is None:
        raise ValueError("it lacks a date or content")
    tweet_id, user_id = required_id(post.id, "id"), account_id(user.id, user.username)
    if post.retweeted_tweet is not None:
        original = _read(post.retweeted_tweet, items, True)
        tweet = bare_retweet(tweet_id, user_id, moment(post.date), post.source_label, original)
    else:
        mentioned = post.mentioned_users or ()
        tweet = new_tweet(
            tweet_id,
            user_id,
            moment(post.date),
            text,
            post.lang,
            post.source_label,
            post.hashtags,
            {each.username.lower(): optional_id(each.id) for each in mentioned if each.username}
            or None,
            quotes=post.quoted_tweet,
            replies=post.in_reply_to_tweet_id
            or optional_id(post.conversation_id) not in (None, tweet_id),
            truncated=False,
        )
    if post.quoted_tweet is not None and post.quoted_tweet.date is not None:
        _read(post.quoted_tweet, items, True)
    tweet.embedded = embedded
    profile = Profile(
        user_id,
        user.username,
        user.location or None,
        user.followers_count,
        user.friends_count,
        user.listed_count,
        user.statuses_count,
        user.verified,
        optional_moment(user.created),
    )
    items += tweet, profile
    return tweet


FORMATS = (
    JsonFormat(
        "snscrape",
        lambda record: (
            record.keys() >= {"date", "id"}
            and ("content" in record or "rawContent" in record)
            and (isinstance(record.get("user"), dict) or "tcooutlinks" in record)
        ),
        Decoder(Post, strict=False),
        _read,
    ),
)
