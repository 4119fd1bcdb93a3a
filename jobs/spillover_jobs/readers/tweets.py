"""The rules for a tweet's text, hashtags and retweets that all formats share."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import filterfalse

import regex
from msgspec.structs import replace

from spillover_jobs.readers.records import Tweet
from spillover_jobs.readers.values import Id, optional_id

LONGEST_TEXT = 50_000
"""In characters: twice the longest post that the platform allows."""

TAG_LETTERS = r"\p{L}\p{M}\p{Nd}_\u200c\u200d\u30fb\u00b7"
MENTION = re.compile(r"[@＠](?<![A-Za-z0-9_].)([A-Za-z0-9_]+)")

_HASHTAG = regex.compile(
    rf"[#＃](?<![\p{{L}}\p{{Nd}}_&/].)(?![\ufe0f\u20e3])([{TAG_LETTERS}]++)(?!…)"
)
LINK = re.compile(r"https?://[^\s<>\"\[\]|]*[^\s<>\"\[\]|.,;:!?')*…]")
ADDRESS = re.compile(
    r"\b(?:twitter|x)\.com/(?:#!/)?(?:i/web|i|\d+|(?P<handle>\w+))/status(?:es)?/(?P<id>\d+)"
)
RETWEET = re.compile(r"RT @(?P<handle>[A-Za-z0-9_]+): ?")
CUT_SHORT = re.compile(r"…(?: https?://\S+)*$")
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
    urls: list[str] | None = None,
    *,
    quotes: object,
    replies: object,
    truncated: bool | None = None,
) -> Tweet:
    """A tweet from a Twitter format's raw values. Tags, mentions (lower-case handle to id), links
    and truncation are read from the text where the format does not give them."""
    if "&" in text:
        text = unescaped(text)
    kind = "quote" if quotes else "reply" if replies else "original"
    client = client_name(source) if source else None
    if is_placeholder(text, user_id, mentions):
        return Tweet(
            tweet_id, user_id, created_at, kind, None, None, client, None, None, truncated=True
        )
    if mentions is None:
        named = MENTION.findall(text) if "@" in text or "＠" in text else ()
        mentions = dict.fromkeys(map(str.lower, named))
    tweet = new_post(
        "twitter", tweet_id, user_id, created_at, kind, text, lang, tags, mentions, urls
    )
    tweet.source = client
    tweet.truncated = is_cut_short(text) if truncated is None else truncated
    return tweet


def new_post(
    platform: str,
    tweet_id: str,
    user_id: str,
    created_at: int,
    kind: str,
    text: str,
    lang: str | None,
    tags: Iterable[str] | None,
    mentions: dict[str, str | None],
    urls: list[str] | None,
) -> Tweet:
    """A post of any platform, from its plain text. Tags and links that are None are read there."""
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"its text is longer than {LONGEST_TEXT:,} characters")
    if tags is None:
        tags = hashtags_in(text)
    if urls is None:
        urls = LINK.findall(text) if "://" in text else []
    return Tweet(
        tweet_id,
        user_id,
        created_at,
        kind,
        text,
        lang.lower() if lang else None,
        None,
        [*_folded(*tags)] if tags else [],
        [*mentions],
        None,
        None,
        None,
        False,
        [*mentions.values()] if mentions else [],
        False,
        None,
        platform,
        list(dict.fromkeys(urls)) if len(urls) > 1 else urls,
    )


def unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def hashtags_in(text: str) -> list[str]:
    if "#" in text or "＃" in text:
        return list(filterfalse(str.isdigit, _HASHTAG.findall(text)))
    return []


def tweet_at(link: str) -> tuple[str | None, str] | None:
    """The `@handle`, if it has one, and the id in the address of a tweet."""
    if found := ADDRESS.search(link):
        return f"@{found[1].lower()}" if found[1] else None, found[2]
    return None


def language(tag: str | None) -> str | None:
    """`pt` for `pt-BR`, as Twitter has it."""
    return tag and tag.partition("-")[0]


def is_placeholder(text: str, user_id: str, mentions: dict[str, str | None] | None) -> bool:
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
    if isinstance(history, list) and history != [tweet.tweet_id] and tweet.kind != "retweet":
        tweet.edit_ids = versions(tweet.tweet_id, history)


def versions(tweet_id: str, history: Iterable[Id]) -> list[str] | None:
    """The ids of a tweet's versions in the order of their making, if it was edited."""
    ids = {tweet_id, *filter(None, map(optional_id, history))}
    return sorted(ids, key=int) if len(ids) > 1 and all(map(str.isdecimal, ids)) else None


def note_quoted(tweet: Tweet, quoted: Tweet) -> None:
    if tweet.kind != "retweet":
        tweet.quoted_tweet_id = quoted.tweet_id or tweet.quoted_tweet_id
        tweet.quoted_user_id = quoted.user_id


def is_withheld(tweet: Tweet) -> bool:
    return tweet.truncated and tweet.text is None


def is_cut_short(text: str) -> bool:
    return "…" in text and CUT_SHORT.search(text) is not None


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
        client_name(source) if source else None,
        original.hashtags if original.kind == "retweet" else None,
        original.mentions if original.kind == "retweet" else None,
        original.retweeted_tweet_id or original.tweet_id,
        original.retweeted_user_id or original.user_id,
        mention_ids=original.mention_ids if original.kind == "retweet" else None,
        truncated=is_withheld(original),
        platform=original.platform,
    )


def unlinked_retweet(
    tweet_id: str, user_id: str, created_at: int, source: str | None, original: Tweet
) -> Tweet:
    """A retweet that keeps the words of its original, because that has lost its id."""
    tweet = replace(original, tweet_id=tweet_id, user_id=user_id, created_at=created_at)
    tweet.source = client_name(source) if source else None
    _make_retweet(tweet, None)
    tweet.retweeted_user_id = original.user_id
    return tweet


def _make_retweet(tweet: Tweet, original_id: str | None) -> None:
    """What a record says of a retweet's thread and counts is about its original."""
    tweet.kind, tweet.retweeted_tweet_id = "retweet", original_id
    tweet.replied_tweet_id = tweet.replied_user_id = tweet.conversation_id = tweet.edit_ids = None
    tweet.quoted_tweet_id = tweet.quoted_user_id = None
    tweet.retweets = tweet.likes = tweet.replies = tweet.quotes = tweet.counts_at = None


def reads_as_retweet(tweet: Tweet) -> bool:
    """For formats without a retweet field only: elsewhere `RT @name:` may be pasted."""
    return RETWEET.match(tweet.text or "") is not None


def mark_retweet(tweet: Tweet, original_id: str | None, author_id: str | None) -> None:
    """Make a retweet of a tweet whose original is not at hand, from its `RT @name:` text."""
    _make_retweet(tweet, original_id)
    if prefix := RETWEET.match(tweet.text or ""):
        handle, tweet.text = prefix[1].lower(), prefix.string[prefix.end() :]
        names, ids = tweet.mentions or [], tweet.mention_ids or []
        if handle in names:
            at = names.index(handle)
            author_id = author_id or ids[at]
            if "@" not in tweet.text or handle not in map(str.lower, MENTION.findall(tweet.text)):
                del names[at], ids[at]
        author_id = author_id or f"@{handle}"
        if is_placeholder(tweet.text, f"@{handle}", None):
            tweet.text = tweet.lang = tweet.hashtags = tweet.mentions = tweet.mention_ids = None
            tweet.truncated, tweet.urls = True, None
    tweet.retweeted_user_id = author_id


@lru_cache(maxsize=65_536)
def fold(hashtag: str) -> str:
    folded = unicodedata.normalize("NFD", hashtag.lstrip("#＃")).casefold()
    return unicodedata.normalize("NFC", folded)


@lru_cache(maxsize=16_384)
def _folded(*hashtags: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(fold, hashtags))))


@lru_cache(maxsize=4_096)
def client_name(source: str) -> str:
    """The name within `<a href="...">Twitter Web App</a>`."""
    name = source.partition(">")[2].partition("<")[0] if source.startswith("<a") else source
    return name.replace("&amp;", "&")
