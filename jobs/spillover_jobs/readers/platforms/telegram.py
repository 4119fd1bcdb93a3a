"""Telegram Desktop's `result.json`, for one chat or for all of an account's.

The export is a single object that can outgrow memory, so its messages are read one at a time.
"""

import json
import re
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import regex
from msgspec import UNSET, UnsetType, field
from msgspec.json import Decoder

from spillover_graphlib.errors import InputError
from spillover_jobs.readers.records import Items, JsonFormat, Profile, Records
from spillover_jobs.readers.tweets import TAG_LETTERS, hashtags_in, new_post
from spillover_jobs.readers.values import Count, Shape, moment

LISTING = b"messages"

_CHAT = re.compile(
    rb'"type"\s*:\s*"(?:(?:public|private)_(?:channel|supergroup|group)|(?:personal|bot)_chat'
    rb'|saved_messages)"|"date_unixtime"\s*:\s*"\d+",\s*"(?:from|actor|edited)"'
)
_WITH_A_PERSON = re.compile(rb'"type"\s*:\s*"personal_chat"')
_CHAT_ID = re.compile(rb'"id"\s*:\s*"?-?(\d+)')
_CHAT_NAME = re.compile(rb'"name"\s*:\s*("(?:[^"\\]|\\.)*"|null)')
_TAG_PART = regex.compile(rf"[{TAG_LETTERS}]+")


class Piece(Shape):
    """A stretch of formatted text."""

    type: str
    text: str = ""
    href: str | None = None
    user_id: int | None = None


class Reaction(Shape):
    count: Count = None


class Message(Shape):
    id: int
    type: str
    date: str = ""
    date_unixtime: int | float | None = None
    sender: str | None = field(default=None, name="from")
    from_id: str | int | None = None
    forwarded_from: str | UnsetType | None = UNSET
    """Null where the account has been deleted."""
    forwarded_from_id: str | int | None = None
    reply_to_message_id: int | None = None
    reply_to_peer_id: str | None = None
    text: str | list[str | Piece] | None = None
    rich_message: Any = None
    """In place of `text`, for a post with headings, lists or tables."""
    reactions: list[Reaction] | None = None


def is_export(head: bytes) -> bool:
    is_listed = re.search(rb'"messages"\s*:\s*\[', head[: 1 << 16])
    is_whole_account = re.match(rb'\s*\{\s*"about"\s*:\s*"[^"]*Telegram', head)
    return bool(is_whole_account or (is_listed and _CHAT.search(head)))


def _account(peer: str | int) -> str:
    """Exports from before 2021 give the number alone."""
    return f"telegram:user{peer}" if isinstance(peer, int) else f"telegram:{peer}"


def _words(node: Any, key: str = "") -> str:
    """The text within a rich message, with a line for each of its blocks."""
    if isinstance(node, dict):
        return "".join(_words(value, name) for name, value in node.items())
    if isinstance(node, list):
        return ("" if key == "text" else "\n").join(_words(each, key) for each in node)
    return node if key == "text" and isinstance(node, str) else ""


class Export:
    """Reads the messages of one file, in order, each as part of the chat that was opened last."""

    def __init__(self, timezone: str) -> None:
        self._zone = ZoneInfo(timezone)
        self._chat, self._tags = "", list[str]()
        self.format = JsonFormat(
            "telegram", lambda record: "id" in record, Decoder(Message, strict=False), self._read
        )

    def messages(self, parts: Records) -> Records:
        """`parts` are the messages, and between them what the export says of each chat."""
        for line, raw in parts:
            if raw[:1] != b"{":
                continue
            if b'"messages"' not in raw or not re.search(rb'[{,]\s*"messages"\s*(\]|$)', raw):
                yield line, raw
            elif ids := _CHAT_ID.findall(raw):
                name = json.loads([b"null", *_CHAT_NAME.findall(raw)][-1].decode(errors="replace"))
                is_topic = name and not _WITH_A_PERSON.search(raw)
                self._chat = ids[-1].decode()
                self._tags = ["_".join(_TAG_PART.findall(name))] if is_topic else []
            else:
                raise InputError("A chat has no id before its messages. Export it again.")

    def _local_time(self, message: Message) -> int:
        """Exports from before 2022 have only the clock of the computer that made them."""
        return moment(datetime.fromisoformat(message.date).replace(tzinfo=self._zone).timestamp())

    def _read(self, message: Message, items: Items) -> None:
        if message.type != "message":
            return
        if (
            text := _words(rich).strip() if (rich := message.rich_message) else message.text
        ) is None:
            raise ValueError("it has no text")
        urls, tags = [], []
        mentions: dict[str, str | None] = {}
        if not isinstance(text, str):
            parts = []
            for piece in text:
                if isinstance(piece, str):
                    parts.append(piece)
                    continue
                parts.append(piece.text)
                if piece.type == "hashtag":
                    tags.append(piece.text.partition("@")[0])  # It may name a chat to search in.
                elif piece.type in ("link", "text_link"):
                    urls.append(piece.href or piece.text)
                elif piece.type in ("mention", "mention_name"):
                    name = f"tg/{piece.text.lstrip('@').lower()}"
                    mentions[name] = _account(piece.user_id) if piece.user_id else None
            text = "".join(parts)
        user_id = _account(message.from_id or f"channel{self._chat}")
        tweet = new_post(
            "telegram",
            f"telegram:{self._chat}/{message.id}",
            user_id,
            self._local_time(message) if (at := message.date_unixtime) is None else moment(at),
            "original",
            text,
            None,
            self._tags + (tags or hashtags_in(text)),
            mentions,
            urls,
        )
        if (origin := message.forwarded_from) is not UNSET or message.forwarded_from_id:
            tweet.kind = "retweet"
            source = f"tg/{origin}" if origin else None
            if peer := message.forwarded_from_id:
                tweet.retweeted_user_id = _account(peer)
                items.append(Profile(_account(peer), source))
            elif source:  # Older exports give only the name, which ingest looks up like a handle.
                tweet.retweeted_user_id = f"@{source.lower()}"
        elif parent := message.reply_to_message_id:
            other = message.reply_to_peer_id
            chat = re.sub(r"\D", "", other) if other else self._chat
            tweet.kind, tweet.replied_tweet_id = "reply", f"telegram:{chat}/{parent}"
        if message.reactions is not None:
            tweet.likes = min(sum(each.count or 0 for each in message.reactions), 2**62)
        items += tweet, Profile(user_id, message.sender and f"tg/{message.sender}")
