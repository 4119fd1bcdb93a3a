"""GNIP activity streams."""

from msgspec.json import Decoder

from spillover_jobs.readers.records import Deletion, Items, JsonFormat, Profile, Tweet
from spillover_jobs.readers.tweets import (
    bare_retweet,
    mark_retweet,
    new_tweet,
    note_quoted,
    note_versions,
    tweet_at,
)
from spillover_jobs.readers.twitter.v1 import EditHistory, Entities, tags_mentions_links
from spillover_jobs.readers.values import Count, Shape, moment, optional_moment, required_id


class Named(Shape, rename="camel"):
    display_name: str | None = None


class Actor(Shape, rename="camel"):
    id: str = ""
    preferred_username: str | None = None
    location: Named | None = None
    followers_count: Count = None
    friends_count: Count = None
    listed_count: Count = None
    statuses_count: Count = None
    verified: bool | None = None
    posted_time: str | None = None


class LongObject(Shape):
    body: str
    twitter_entities: Entities | None = None


class Parent(Shape):
    link: str = ""


_CAMEL = {
    "posted_time": "postedTime",
    "in_reply_to": "inReplyTo",
    "retweets": "retweetCount",
    "likes": "favoritesCount",
}


class Activity(Shape, rename=_CAMEL):
    id: str = ""
    verb: str | None = None
    actor: Actor | None = None
    posted_time: str | None = None
    body: str | None = None
    long_object: LongObject | None = None
    twitter_entities: Entities | None = None
    twitter_lang: str | None = None
    generator: Named | None = None
    in_reply_to: Parent | None = None
    retweets: Count = None
    likes: Count = None
    object: "Activity | None" = None
    twitter_quoted_status: "Activity | None" = None
    edit_history: EditHistory | None = None
    info: Shape | None = None


def _number(urn: str, what: str) -> str:
    """The end of `tag:search.twitter.com,2005:867478524235366400`."""
    return required_id(urn.rpartition(":")[2], what)


def _read_post(activity: Activity, items: Items, seen_at: int | None = None) -> Tweet:
    actor, shared, quoted = activity.actor, activity.object, activity.twitter_quoted_status
    if actor is None or activity.posted_time is None or activity.body is None:
        raise ValueError("it lacks an actor, a postedTime or a body")
    tweet_id, user_id = _number(activity.id, "id"), _number(actor.id, "author")
    created_at = moment(activity.posted_time)
    source = activity.generator.display_name if activity.generator else None
    at = seen_at or created_at
    if activity.verb == "share" and shared and shared.actor:
        tweet = bare_retweet(tweet_id, user_id, created_at, source, _read_post(shared, items, at))
    else:
        words = activity.long_object or LongObject(activity.body, activity.twitter_entities)
        tweet = new_tweet(
            tweet_id,
            user_id,
            created_at,
            words.body,
            activity.twitter_lang,
            source,
            *tags_mentions_links(words.twitter_entities),
            quotes=quoted,
            replies=activity.in_reply_to,
        )
        if activity.in_reply_to and (parent := tweet_at(activity.in_reply_to.link)):
            tweet.replied_user_id, tweet.replied_tweet_id = parent
        tweet.retweets, tweet.likes = activity.retweets, activity.likes
        if activity.verb == "share":
            mark_retweet(tweet, None, None)
        note_versions(tweet, activity.edit_history and activity.edit_history.edit_tweet_ids)
    if quoted is not None and quoted.actor:
        note_quoted(tweet, _read_post(quoted, items, at))
    tweet.embedded = seen_at is not None
    profile = Profile(
        user_id,
        actor.preferred_username,
        actor.location.display_name if actor.location else None,
        actor.followers_count,
        actor.friends_count,
        actor.listed_count,
        actor.statuses_count,
        actor.verified,
        optional_moment(actor.posted_time),
        at,
    )
    items += tweet, profile
    return tweet


def _read(activity: Activity, items: Items) -> None:
    if activity.verb in ("post", "share"):
        _read_post(activity, items)
    elif activity.verb == "delete":
        items.append(Deletion(_number((activity.object or activity).id, "id")))
    elif activity.verb is None and activity.info is None:
        raise ValueError("it has no verb")


FORMATS = (
    JsonFormat(
        "gnip",
        lambda record: (
            ("verb" in record and "twitter.com" in str((record.get("id"), record.get("object"))))
            or (len(record) == 1 and "activity_count" in str(record.get("info")))
        ),
        Decoder(Activity, strict=False),
        _read,
    ),
)
