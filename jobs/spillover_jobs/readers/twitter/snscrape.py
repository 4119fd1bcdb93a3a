"""snscrape's JSON lines. Its profiles are as of the scraping, whose time it does not record."""

from msgspec.json import Decoder

from spillover_jobs.readers.records import Items, JsonFormat, Profile, Tweet
from spillover_jobs.readers.tweets import bare_retweet, new_tweet, note_quoted
from spillover_jobs.readers.values import (
    Count,
    Id,
    Shape,
    account_id,
    moment,
    optional_account,
    optional_id,
    optional_moment,
    required_id,
    whole_id,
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


class Link(Shape):
    url: str | None = None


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
    links: list[Link] | None = None
    outlinks: list[str] | str | None = None
    in_reply_to_tweet_id: Id | float = None
    in_reply_to_user: User | None = None
    conversation_id: Id | float = None
    retweet_count: Count = None
    like_count: Count = None
    reply_count: Count = None
    quote_count: Count = None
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
        mentioned, conversation = post.mentioned_users or (), whole_id(post.conversation_id)
        links = [link.url for link in post.links if link.url] if post.links else post.outlinks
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
            links if isinstance(links, list) else None,
            quotes=post.quoted_tweet,
            replies=post.in_reply_to_tweet_id or conversation not in (None, tweet_id),
            truncated=False,
        )
        tweet.conversation_id = conversation
        tweet.replied_tweet_id = whole_id(post.in_reply_to_tweet_id)
        if (parent := post.in_reply_to_user) and tweet.kind != "original":
            tweet.replied_user_id = optional_account(optional_id(parent.id), parent.username)
        tweet.quoted_tweet_id = optional_id(post.quoted_tweet.id) if post.quoted_tweet else None
        tweet.retweets, tweet.likes = post.retweet_count, post.like_count
        tweet.replies, tweet.quotes = post.reply_count, post.quote_count
    if post.quoted_tweet is not None and post.quoted_tweet.date is not None:
        note_quoted(tweet, _read(post.quoted_tweet, items, True))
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
