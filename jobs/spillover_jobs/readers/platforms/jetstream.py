"""Bluesky's streams of changes: both versions of Jetstream, and Tap."""

from typing import Any, Literal

from msgspec import Raw, field
from msgspec.json import Decoder

from spillover_jobs.readers.platforms.bluesky import (
    POST,
    REPOST,
    Record,
    post,
    repost,
    valid_handle,
)
from spillover_jobs.readers.records import STREAMED, Deletion, Items, JsonFormat, Profile
from spillover_jobs.readers.values import Shape, moment, optional_moment

_SECOND_VERSION = "network.bsky.jetstream."
_RECORD = Decoder(Record, strict=False)


class Identity(Shape):
    did: str = ""
    handle: str | None = None


class Commit(Shape):
    collection: str | None = None
    rkey: str = ""
    operation: str | None = None
    record: Raw = Raw()
    """Decoded only for posts and reposts, since any application may define records of its own."""


class Event(Shape):
    """Jetstream's first version."""

    did: str
    time_us: int
    kind: str
    commit: Commit | None = None
    identity: Identity | None = None


class Change(Commit, kw_only=True):
    """Jetstream's second version, which has a commit's fields at the top."""

    kind: str = field(name="$type")
    did: str = ""
    time: str | None = None
    identity: Identity | None = None


class Frame(Shape):
    payload: Change


class Action(Commit, kw_only=True):
    did: str
    action: str


class Tapped(Shape):
    """Tap replays an account's past as well, so it does not say when a record arrived."""

    type: Literal["record", "identity"]
    record: Action | None = None
    identity: Identity | None = None


def _read_commit(did: str, commit: Commit, received: int | None, items: Items) -> None:
    if (collection := commit.collection) != POST and collection != REPOST:
        if collection is None:
            raise ValueError("it names no collection")
        return
    if not did or not commit.rkey:
        raise ValueError("it has no author or no key")
    uri = f"at://{did}/{collection}/{commit.rkey}"
    if commit.operation == "delete":
        items.append(Deletion(uri))
    elif not commit.record:
        raise ValueError("it has no record")
    else:
        read = post if collection == POST else repost
        items += read(uri, did, _RECORD.decode(commit.record), received), Profile(did)
        if received:
            items.append(STREAMED)


def _read_identity(did: str, identity: Identity | None, at: int | None, items: Items) -> None:
    if did and identity and (handle := valid_handle(identity.handle)):
        items.append(Profile(did, handle, profile_at=at))


def _read_event(event: Event, items: Items) -> None:
    if event.commit is not None:
        _read_commit(event.did, event.commit, event.time_us, items)
    elif event.kind == "commit":
        raise ValueError("it has no commit")
    else:
        _read_identity(event.did, event.identity, moment(event.time_us / 1e3), items)


def _read_change(change: Change, items: Items) -> None:
    if not change.kind.startswith(_SECOND_VERSION):
        raise ValueError("it is no event")
    if change.kind.endswith("#commit"):
        _read_commit(change.did, change, optional_moment(change.time), items)
    else:
        _read_identity(change.did, change.identity, optional_moment(change.time), items)


def _read_tapped(event: Tapped, items: Items) -> None:
    if action := event.record:
        action.operation = action.action
        _read_commit(action.did, action, None, items)
    elif event.identity:
        _read_identity(event.identity.did, event.identity, None, items)
    else:
        raise ValueError("it has no record")


def _is_change(record: Any) -> bool:
    return isinstance(record, dict) and str(record.get("$type")).startswith(_SECOND_VERSION)


def _is_tapped(record: dict[str, Any]) -> bool:
    kind = record.get("type")
    return (
        kind in ("record", "identity") and isinstance(it := record.get(kind), dict) and "did" in it
    )


FORMATS = (
    JsonFormat(
        "jetstream",
        lambda record: record.keys() >= {"did", "time_us", "kind"},
        Decoder(Event, strict=False),
        _read_event,
    ),
    JsonFormat(
        "jetstream",
        lambda record: _is_change(record.get("payload")),
        Decoder(Frame),
        lambda frame, items: _read_change(frame.payload, items),
    ),
    JsonFormat("jetstream", _is_change, Decoder(Change), _read_change),
    JsonFormat("jetstream", _is_tapped, Decoder(Tapped), _read_tapped),
)
