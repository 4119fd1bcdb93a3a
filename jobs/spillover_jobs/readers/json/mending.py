"""Strict JSON with plain values, from what Python, MongoDB and R wrote."""

import json
import re
from typing import Any

import msgspec

_SURROGATE = re.compile("[\ud800-\udfff]")


def mended(raw: bytes) -> bytes:
    text = raw.decode("utf-8-sig", errors="replace")
    record = json.loads(text, object_hook=_plain, parse_constant=lambda _: None, strict=False)
    return encoded(record)


def parsed(raw: bytes) -> tuple[Any, bytes]:
    """A record's value, and its bytes as strict JSON. Raises ValueError if it is not JSON."""
    try:
        return msgspec.json.decode(raw), raw
    except ValueError:
        raw = mended(raw)
        return msgspec.json.decode(raw), raw


def encoded(record: Any) -> bytes:
    try:
        return msgspec.json.encode(record, enc_hook=str)
    except UnicodeError:
        return _SURROGATE.sub("\ufffd", json.dumps(record, ensure_ascii=False)).encode()


def _plain(value: dict[str, Any]) -> Any:
    match value:
        case {"$numberLong": str(digits)} | {"$numberInt": str(digits)}:
            return int(digits)
        case {"$date": time}:
            return time
    return value or None
