"""The rules for a tweet's text, hashtags and retweets that all formats share."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import filterfalse

import regex

from spillover_jobs.readers.records import Tweet
from spillover_jobs.readers.values import optional_id

LONGEST_TEXT = 50_000
"""In characters: twice the longest post that the platform allows."""

TAG_LETTERS = r"\p{L}\p{M}\p{Nd}_\u200c\u200d\u30fb\u00b7"
MENTION = re.compile(r"[@＠](?<![A-Za-z0-9_].)([A-Za-z0-9_]+)")

_HASHTAG = regex.compile(
    rf"[#＃](?<![\p{{L}}\p{{Nd}}_&/].)(?![\ufe0f\u20e3])([{TAG_LETTERS}]++)(?!…)"
)
_RETWEET = re.compile(r"RT @([A-Za-z0-9_]+): ?")
_CUT_SHORT = re.compile(r"…(?: https?://\S+)*$")
_PLACEHOLDER = re.compile(
    r"(?:This (?:Tweet|Post|post) from @(\w+)|@?(\w+)['’]s account) (?:has been withheld|is "
    r"temporarily unavailable) [^\n]*?(?:in response to|based on|because it violates) [^\n]*"
)
"""What the platform serves in place of a withheld tweet's words."""


def new_tweet(
    tweet_id: str,
    user_id: str,
    created_at: int,
    text: str,
    lang: str | None,
    source: str | None,
    tags: Iterable[str] | None,
    mentions: dict[str, str | None] | None,
    *,
    quotes: object,
    replies: object,
    truncated: bool | None = None,
) -> Tweet:
    """A tweet from a format's raw values. Tags, mentions (lower-case handle to id) and truncation
    are read from the text where the format does not give them."""
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"its text is longer than {LONGEST_TEXT:,} characters")
    if "&" in text:
        text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    kind = "quote" if quotes else "reply" if replies else "original"
    client = _client(source) if source else None
    if _is_placeholder(text, user_id, mentions):
        return Tweet(
            tweet_id, user_id, created_at, kind, None, None, client, None, None, truncated=True
        )
    if tags is None and ("#" in text or "＃" in text):
        tags = filterfalse(str.isdigit, _HASHTAG.findall(text))
    if mentions is None:
        mentions = dict.fromkeys(map(str.lower, MENTION.findall(text))) if "@" in text else {}
    if truncated is None:
        truncated = is_cut_short(text)
    return Tweet(
        tweet_id,
        user_id,
        created_at,
        kind,
        text,
        lang.lower() if lang else None,
        client,
        list(dict.fromkeys(filter(None, map(fold, tags)))) if tags else [],
        list(mentions),
        mention_ids=list(mentions.values()),
        truncated=truncated,
    )


def _is_placeholder(text: str, user_id: str, mentions: dict[str, str | None] | None) -> bool:
    """Not if the notice is about another account, since then its author pasted it."""
    if "withheld" not in text and "unavailable" not in text:
        return False
    if (found := _PLACEHOLDER.fullmatch(text)) is None:
        return False
    handle = (found[1] or found[2]).lower()
    is_by_handle = user_id[0] == "@" and "/" not in user_id
    about = f"@{handle}" if is_by_handle else (mentions or {}).get(handle)
    return about in (None, user_id)


def note_versions(tweet: Tweet, history: object) -> None:
    """Keep the ids of an edited tweet's versions, which are in the order of their making."""
    if isinstance(history, list) and history and history != [tweet.tweet_id]:
        ids = {tweet.tweet_id, *filter(None, map(optional_id, history))}
        if len(ids) > 1 and tweet.kind != "retweet" and all(map(str.isdecimal, ids)):
            tweet.edit_ids = sorted(ids, key=int)


def is_withheld(tweet: Tweet) -> bool:
    return tweet.truncated and tweet.text is None


def is_cut_short(text: str) -> bool:
    return "…" in text and _CUT_SHORT.search(text) is not None


def bare_retweet(
    tweet_id: str, user_id: str, created_at: int, source: str | None, original: Tweet
) -> Tweet:
    """A retweet whose words are those of an original that the same record holds."""
    return Tweet(
        tweet_id,
        user_id,
        created_at,
        "retweet",
        original.text if original.kind == "retweet" else None,
        original.lang,
        _client(source) if source else None,
        original.hashtags if original.kind == "retweet" else None,
        original.mentions if original.kind == "retweet" else None,
        original.retweeted_tweet_id or original.tweet_id,
        original.retweeted_user_id or original.user_id,
        mention_ids=original.mention_ids if original.kind == "retweet" else None,
        truncated=is_withheld(original),
    )


def reads_as_retweet(tweet: Tweet) -> bool:
    """For formats without a retweet field only: elsewhere `RT @name:` may be pasted."""
    return _RETWEET.match(tweet.text or "") is not None


def mark_retweet(tweet: Tweet, original_id: str | None, author_id: str | None) -> None:
    """Make a retweet of a tweet whose original is not at hand, from its `RT @name:` text."""
    tweet.kind, tweet.retweeted_tweet_id = "retweet", original_id
    if prefix := _RETWEET.match(tweet.text or ""):
        handle, tweet.text = prefix[1].lower(), prefix.string[prefix.end() :]
        names, ids = tweet.mentions or [], tweet.mention_ids or []
        if handle in names:
            at = names.index(handle)
            author_id = author_id or ids[at]
            if "@" not in tweet.text or handle not in map(str.lower, MENTION.findall(tweet.text)):
                del names[at], ids[at]
        author_id = author_id or f"@{handle}"
        if _is_placeholder(tweet.text, f"@{handle}", None):
            tweet.text = tweet.lang = tweet.hashtags = tweet.mentions = tweet.mention_ids = None
            tweet.truncated = True
    tweet.retweeted_user_id = author_id


@lru_cache(maxsize=65_536)
def fold(hashtag: str) -> str:
    folded = unicodedata.normalize("NFD", hashtag.lstrip("#＃")).casefold()
    return unicodedata.normalize("NFC", folded)


@lru_cache(maxsize=4_096)
def _client(source: str) -> str:
    """The name within `<a href="...">Twitter Web App</a>`."""
    name = source.partition(">")[2].partition("<")[0] if source.startswith("<a") else source
    return name.replace("&amp;", "&")
