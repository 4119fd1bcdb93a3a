"""Stream notices and compliance records. Those that delete a tweet are acted on; the rest, which
are about accounts, locations or the stream itself, are only counted."""

from collections.abc import Callable
from typing import Any

from msgspec import convert
from msgspec.json import Decoder

from spillover_jobs.readers.records import Deletion, Items, JsonFormat
from spillover_jobs.readers.twitter import v1
from spillover_jobs.readers.values import Id, Shape, required_id

_EVENTS = frozenset(
    (
        *("delete", "drop", "undrop", "withheld", "status_withheld", "scrub_geo"),
        *("tweet_edit", "post_edit", "limit", "disconnect", "warning"),
        *("user_delete", "user_undelete", "user_protect", "user_unprotect"),
        *("user_suspend", "user_unsuspend", "user_withheld", "user_profile_modification"),
    )
)


class Delete(Shape):
    """Each API has its own name for the tweet. A notice without one deletes a like."""

    status: v1.Post | None = None
    tweet: v1.Post | None = None
    post: v1.Post | None = None


class Verdict(Shape):
    """A line of a batch compliance job's results."""

    id: Id
    action: str
    reason: str | None = None


def _is_event(record: Any) -> bool:
    if not isinstance(record, dict) or len(record) > 3:
        return False
    return any(isinstance(record[key], dict) for key in record.keys() & _EVENTS)


def _read_event(event: dict[str, Any], items: Items) -> None:
    notice = convert(event.get("delete") or {}, Delete, strict=False)
    if deleted := notice.status or notice.tweet or notice.post:
        items.append(Deletion(required_id(v1.exact_id(deleted), "exact id")))


def _is_verdict(record: dict[str, Any]) -> bool:
    is_judged = record.get("action") in ("delete", "rehydrate")
    return is_judged and "id" in record and not record.keys().isdisjoint(("reason", "redacted_at"))


def _read_verdict(record: dict[str, Any], items: Items) -> None:
    verdict = convert(record, Verdict)
    if verdict.action == "delete" and verdict.reason != "scrub_geo":  # That takes only a location.
        items.append(Deletion(required_id(verdict.id, "id")))


def _format(
    name: str,
    matches: Callable[[dict[str, Any]], bool],
    read: Callable[[dict[str, Any], Items], None],
) -> JsonFormat:
    def checked(record: dict[str, Any], items: Items) -> None:
        if not matches(record):
            raise ValueError("it is no notice")
        read(record, items)

    return JsonFormat(name, matches, Decoder(dict), checked)


FORMATS = (
    _format("v1.1", _is_event, _read_event),
    _format(
        "v2",
        lambda record: _is_event(record.get("data")),
        lambda record, items: _read_event(record["data"], items),
    ),
    _format("v2", _is_verdict, _read_verdict),
)
