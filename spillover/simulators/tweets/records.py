"""Tweets as the streaming API v1.1 sent them: one line of ASCII JSON each."""

import json
import re
import time
from html import escape
from json.encoder import encode_basestring_ascii as quoted
from typing import Any

import numpy as np

from spillover.simulators.tweets import wording
from spillover.simulators.tweets.accounts import LOCATIONS, Accounts
from spillover.simulators.tweets.study import Study
from spillover.simulators.tweets.timeline import (
    DAY,
    NONE,
    QUOTE,
    REPLY,
    RETWEET,
    START,
    hashtag_count,
)
from spillover.simulators.tweets.verdicts import VARIANTS, Verdicts

_SNOWFLAKE_EPOCH_MS = 1_288_834_974_657
_CLASSIC_LENGTH = 140


def _template(fields: dict[str, Any]) -> str:
    """JSON members for `%`. A value of "=" takes raw JSON; "%s" takes a string's content."""
    return json.dumps(fields, separators=(",", ":"))[1:-1].replace('"="', "%s")


def _all(value: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), value)


_IMAGES = "images.example.com/themes/theme1"
_USER = _template(
    {"id": "=", "id_str": "%s", "name": "User %s", "screen_name": "user%s", "location": "="}
    | {"url": None, "description": "A simulated account that follows the general election."}
    | {"translator_type": "none", "protected": False}
    | _all("=", "verified followers_count friends_count listed_count favourites_count")
    | {"statuses_count": "=", "created_at": "%s", "lang": "en"}
    | _all(None, "utc_offset time_zone following follow_request_sent notifications")
    | _all(False, "geo_enabled contributors_enabled is_translator profile_background_tile")
    | _all("C0DEED", "profile_background_color profile_link_color profile_sidebar_border_color")
    | _all("333333", "profile_sidebar_fill_color profile_text_color")
    | _all(f"http://{_IMAGES}/normal.png", "profile_background_image_url profile_image_url")
    | _all(f"https://{_IMAGES}/normal.png", "profile_background_image_url_https profile_banner_url")
    | {"profile_image_url_https": f"https://{_IMAGES}/normal.png"}
    | _all(True, "profile_use_background_image default_profile default_profile_image")
)
_REPLY_FIELDS = (
    "in_reply_to_status_id in_reply_to_status_id_str in_reply_to_user_id in_reply_to_user_id_str "
    "in_reply_to_screen_name"
)
_NO_REPLY = _template(_all(None, _REPLY_FIELDS))
_REPLY = _template(dict(zip(_REPLY_FIELDS.split(), ["=", "%s", "=", "%s", "user%s"], strict=True)))
_STATUS = _template(
    {"created_at": "%s", "id": "=", "id_str": "%s", "source": "=", "lang": "%s"}
    | _all(None, "geo coordinates place contributors")
    | _all(0, "quote_count reply_count retweet_count favorite_count")
    | _all(False, "favorited retweeted")
    | {"filter_level": "low", "timestamp_ms": "%s000", "is_quote_status": "="}
)
_MENTION = _template(
    {"screen_name": "user%s", "name": "User %s", "id": "=", "id_str": "%s", "indices": "="}
)
_CLIENTS = [
    quoted(f'<a href="https://example.com/{index}" rel="nofollow">Twitter {client}</a>')
    for index, client in enumerate(("for Android", "for iPhone", "Web Client", "Lite"))
]
_LOCATIONS = [quoted(location) if location else "null" for location in LOCATIONS]
_FRAMES, _HINDI_FRAMES = (
    [re.sub(r"\{(\w+)\}", r"%(\1)s", escape(frame, quote=False)) for frame in frames]
    for frames in (wording.FRAMES, wording.HINDI_FRAMES)
)


def user_id(user: Any) -> Any:
    return 100_000_000 + 7_919 * user


def _stamp(seconds: float) -> str:
    return time.strftime("%a %b %d %H:%M:%S +0000 %Y", time.gmtime(seconds))


class Records:
    """Writes any rows of a study's timeline, the same wherever they are embedded."""

    def __init__(
        self,
        accounts: Accounts,
        study: Study,
        verdicts: Verdicts,
        rng: np.random.Generator,
        retweets: np.ndarray | None = None,
    ) -> None:
        """With `retweets` [tweets], they are as a later fetch gives them, with those counts."""
        self.retweets = retweets
        self.accounts, self.timeline, self.verdicts = accounts, study.timeline, verdicts
        self.level = study.level
        self.dice = rng.integers(240, size=(len(self.timeline), 5), dtype=np.uint8)
        self.hashtags = wording.hashtag_names(hashtag_count(len(accounts)))
        row = np.arange(len(self.timeline))
        self.ids = (self.timeline.at * 1000 - _SNOWFLAKE_EPOCH_MS) << 22 | row % (1 << 22)

    def lines(self, rows: np.ndarray) -> list[str]:
        timeline = self.timeline
        kind, parent = timeline.kind[rows], timeline.parent[rows]
        shown = np.unique(parent[(kind == RETWEET) | (kind == QUOTE)])
        embedded = dict(zip(shown.tolist(), self.lines(shown), strict=True)) if len(shown) else {}
        worded = np.where(kind == RETWEET, parent, rows)
        user = timeline.user[rows]
        columns = (
            *(kind, parent, self.ids[parent], timeline.user[parent], self.ids[rows]),
            *(timeline.at[rows], self.accounts.client[user], timeline.hindi[worded]),
        )
        lines: list[str] = []
        for what, source, source_id, author, tweet_id, at, client, hindi, (
            text,
            tags,
        ), profile in zip(
            *(column.tolist() for column in columns),
            self._texts(worded),
            self._profiles(user),
            strict=True,
        ):
            reply, extra = _NO_REPLY, ""
            if what == RETWEET:
                content = _content(f"RT @user{author}: {text}", tags, author, extend=False)
                extra = f',"retweeted_status":{embedded[source]}'
            elif what == REPLY:
                content = _content(f"@user{author} {text}", tags, author)
                reply = _REPLY % (source_id, source_id, user_id(author), user_id(author), author)
            else:
                content = _content(text, tags, NONE)
                if what == QUOTE:
                    extra = f',"quoted_status_id":{source_id},"quoted_status_id_str":"{source_id}"'
                    extra += f',"quoted_status":{embedded[source]}'
            lang, quotes = "hi" if hindi else "en", "true" if what == QUOTE else "false"
            status = _STATUS % (_stamp(at), tweet_id, tweet_id, _CLIENTS[client], lang, at, quotes)
            if self.retweets is not None:
                count = f'"retweet_count":{self.retweets[rows[len(lines)]]}'
                status = status.replace('"retweet_count":0', count)
                status = status.replace(f'"timestamp_ms":"{at}000",', "")
            lines.append(f'{{{status},{content},{reply},"user":{{{profile}}}{extra}}}')
        return lines

    def _texts(self, rows: np.ndarray) -> list[tuple[str, list[str]]]:
        """Each tweet's text, which ends with its hashtags, and those hashtags."""
        columns = self.timeline.tags, self.timeline.hindi, self.level, self.dice
        texts = []
        for tags, hindi, level, (frame, a, b, c, variant) in zip(
            *(column[rows].tolist() for column in columns), strict=True
        ):
            theme = wording.theme_of(variant if tags[0] == NONE else tags[0])
            frames, words = (_HINDI_FRAMES, theme.hindi) if hindi else (_FRAMES, theme.subjects)
            size, step = len(words), len(words) // 2
            text = frames[frame % len(frames)] % {
                "a": words[a % size],
                "b": words[(a + 1 + b % step) % size],
                "c": words[(a - 1 - c % (step - 1)) % size],
                "verdict": self.verdicts.phrases[level][variant % VARIANTS],
            }
            names = [self.hashtags[tag] for tag in tags if tag != NONE]
            texts.append((" #".join([text[0].upper() + text[1:], *names]), names))
        return texts

    def _profiles(self, users: np.ndarray) -> list[str]:
        accounts = self.accounts
        columns = accounts.location, accounts.followers, accounts.friends, accounts.statuses
        made = START - accounts.age_days[users] * DAY
        return [
            _USER
            % (
                *(number, number, user, user, _LOCATIONS[location]),
                *("true" if followers > 50_000 else "false", followers, friends),
                *(followers // 120, statuses // 2, statuses, _stamp(made_at)),
            )
            for user, number, made_at, location, followers, friends, statuses in zip(
                *(column.tolist() for column in (users, user_id(users), made)),
                *(column[users].tolist() for column in columns),
                strict=True,
            )
        ]


def _content(text: str, tags: list[str], mentioned: int, extend: bool = True) -> str:
    """The text and entities; past 140 characters they are cut, and whole in `extended_tweet`."""
    if len(text) <= _CLASSIC_LENGTH:
        return f'"text":{quoted(text)},"truncated":false,{_entities(text, tags, mentioned)}'
    cut = text[: text.rindex(" ", 0, _CLASSIC_LENGTH)] + " …"
    content = f'"text":{quoted(cut)},{_entities(cut, tags, mentioned)},"truncated":'
    if not extend:
        return f"{content}false"
    whole = f'"full_text":{quoted(text)},"display_text_range":[0,{len(text)}]'
    return f'{content}true,"extended_tweet":{{{whole},{_entities(text, tags, mentioned)}}}'


def _entities(text: str, tags: list[str], mentioned: int) -> str:
    hashtags, end = [], 0
    for tag in tags:
        if (start := text.find("#", end)) >= 0:
            end = start + 1 + len(tag)
            hashtags.append(f'{{"text":{quoted(tag)},"indices":[{start},{end}]}}')
    mention = ""
    if mentioned != NONE:
        start, number = text.index("@"), user_id(mentioned)
        indices = f"[{start},{start + len(f'@user{mentioned}')}]"
        mention = f"{{{_MENTION % (mentioned, mentioned, number, number, indices)}}}"
    found = f'"hashtags":[{",".join(hashtags)}],"user_mentions":[{mention}]'
    return f'"entities":{{{found},"urls":[],"symbols":[]}}'
