"""A dump of JSON records, each known by its own fields."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from io import BytesIO
from itertools import chain, islice
from operator import methodcaller
from typing import Any

import msgspec

from spillover_graphlib.packing.streams import (
    LARGEST_RECORD,
    Chunks,
    Damaged,
    failing,
    peek,
    whole_lines,
)
from spillover_graphlib.settings import Settings
from spillover_jobs.readers.findings import Findings
from spillover_jobs.readers.json.formats import ENVELOPES, FORMATS, contents
from spillover_jobs.readers.json.mending import mended, parsed
from spillover_jobs.readers.platforms import telegram
from spillover_jobs.readers.records import Items, JsonFormat, NotADump, Records, Tweet
from spillover_jobs.readers.tweets import is_withheld
from spillover_jobs.readers.twitter import archive
from spillover_jobs.readers.values import own_sentiment

NO_FORMAT = "JSON of no known tweet format"

_PATIENCE = 1_000
"""So many unknown records at the start of a file show that it is no dump."""
_SCRIPT = re.compile(rb"\s*(?:window\.YTD\.(\w+)\.part\d+|Grailbird\.data\.\w+)\s*=")
_OBJECT_ON_A_LINE = re.compile(rb'^\{ ?"[^\n]*\}[ \t\r]*$', re.MULTILINE)
_ARRAY_UNDER_A_LINE = re.compile(rb'[^\n]*\n\s*\[\s*\{\s*"\w+"\s*:')
_TWEET_FIELD = re.compile(
    rb'"(?:created_(?:at|utc)|id_str|author_id|postedTime|full_text|time_us|rkey|indexedAt)"'
)
_ENVELOPE = re.compile(rb'\s*\{[^\[]*?"(%b)"\s*:\s*\[\s*\{' % "|".join(ENVELOPES).encode())
_FAULTS = (ValueError, OverflowError, RecursionError)


class _Unknown(ValueError):
    """A record that shows no sign of being a tweet, though it may be an envelope for some."""

    def __init__(self, record: Any = None) -> None:
        super().__init__("it is no tweet, profile or notice of a known format")
        self.contents = contents(record)


def _refuse_all(record: object, items: Items) -> None:
    raise _Unknown


_UNSETTLED = JsonFormat("json", lambda _: False, msgspec.json.Decoder(msgspec.Raw), _refuse_all)
"""Makes the next record be identified, which is what notes the file's format."""


def is_json(head: bytes) -> bool:
    """Whether it starts as JSON does, perhaps under a line that a collector logged."""
    starts_so = re.match(rb'[\s\[]*\{\s*["}]|\s*\[\s*\]\s*$', head) or _SCRIPT.match(head)
    return bool(starts_so or _ARRAY_UNDER_A_LINE.match(head)) or is_json_lines(head)


def is_json_lines(head: bytes) -> bool:
    """Whether records keep to a line each. The first may be a log message, or the end of one."""
    if re.match(rb"[\s]*\[[\s\[]*\{", head) or _SCRIPT.match(head):
        return False
    found = _OBJECT_ON_A_LINE.search(head)
    if found is None or found.end() == len(head):  # Perhaps objects run together, without end.
        return found is not None and len(head) < 1 << 18
    return head.lstrip()[:1] == b"{" or _TWEET_FIELD.search(found[0]) is not None


class JsonDump:
    """Reads one file. Each record is first tried as the format of the one before."""

    def __init__(self, findings: Findings, settings: Settings) -> None:
        self._findings, self._settings = findings, settings
        sentiment_field = settings.ingest.sentiment_column
        self._formats: Sequence[JsonFormat] = FORMATS
        self._format = FORMATS[0]
        self._own_score = sentiment_field and _field_decoder(sentiment_field)
        self._what = NO_FORMAT
        self._doubtful: list[tuple[int, str, bytes]] | None = []
        """Rejects that are held back until the file shows itself to be a dump."""

    def read(self, head: bytes, chunks: Chunks, companions: Callable[[], list[bytes]]) -> None:
        """`companions` gives the files that a personal archive's tweets need."""
        if script := _SCRIPT.match(head):
            if script[1] in (b"tweet", b"tweets", b"community_tweet"):
                self._formats = archive.tweet_formats(_script_records(companions()))
                self._format = self._formats[0]
            elif script[1] not in (None, b"account", b"note_tweet"):
                raise NotADump("a part of a personal archive without tweets")
            chunks = (chunk if at else chunk[script.end() :] for at, chunk in enumerate(chunks))
        if telegram.is_export(head):
            export = telegram.Export(self._settings.read.timezone)
            self._formats, self._format = [export.format], export.format
            self._settle(export.format.name)
            self._read(export.messages(_objects(chunks, 1, telegram.LISTING)))
            return
        opening, records = self._until_known(_records(head, chunks))
        if opening and self._formats is FORMATS and self._read_as_table(opening, records):
            return
        self._read(chain(opening, records))
        if self._doubtful is not None:
            raise NotADump(self._what if self._doubtful else "empty")

    def read_records(self, records: Records) -> None:
        """Records that are known to be part of a dump."""
        self._doubtful = None
        self._format = _UNSETTLED
        self._read(records)

    def knows(self, raw: bytes) -> bool:
        """Whether a record is a sound one of a known format."""
        with suppress(*_FAULTS):
            record, raw = parsed(raw)
            if known := self._fitting(record):
                self._mending_items(known, raw)
                return True
            return any(self.knows(msgspec.json.encode(each)) for each in contents(record)[:9])
        return False

    def holds_tweets(self, raw: bytes) -> bool:
        with suppress(*_FAULTS):
            return any(isinstance(item, Tweet) for item in self._identify_and_read(raw))
        return False

    def _until_known(self, records: Records) -> tuple[list[tuple[int, bytes]], Records]:
        """The first records if none of them is of a known format, and all the others."""
        opening, size = [], 0
        try:
            for line, raw in records:
                opening.append((line, raw))
                if self.knows(raw):
                    return [], chain(opening, records)
                if len(opening) >= _PATIENCE or (size := size + len(raw)) > LARGEST_RECORD:
                    break
        except Damaged as damage:
            records = failing(damage)  # type: ignore[assignment]
        return opening, records

    def _read_as_table(self, opening: list[tuple[int, bytes]], records: Records) -> bool:
        from spillover_jobs.readers.tables.dump import read_objects  # Slow to import.

        try:
            read_objects(opening, records, self._settings, self._findings)
        except NotADump as what:
            self._what = str(what)
            return False
        return True

    def _read(self, records: Records) -> None:
        add, line = self._findings.add, 0
        try:
            for line, raw in records:
                try:
                    items = self._items(self._format, raw)
                except _FAULTS:
                    self._read_slowly(line, raw)
                    continue
                if self._doubtful is not None:
                    self._read_slowly(line, raw)
                else:
                    add(items)
        except Damaged as damage:
            self._settle("json")
            rest = b"".join(damage.args[1:])
            with suppress(*_FAULTS):  # The last record may lack nothing but its line break.
                add(self._identify_and_read(rest))
                rest = b""
            self._findings.tally.cut += 1
            self._findings.reject(line + 1, damage.args[0], rest)

    def _items(self, known: JsonFormat, raw: bytes) -> Items:
        if len(raw) > LARGEST_RECORD:
            raise ValueError(f"it is larger than {LARGEST_RECORD >> 20} MB")
        items: Items = []
        known.read(known.decoder.decode(raw), items)
        if self._own_score:
            score = own_sentiment(self._own_score.decode(raw).value)
            for item in items:
                if isinstance(item, Tweet) and not item.embedded and not is_withheld(item):
                    item.sentiment = score
        return items

    def _read_slowly(self, line: int, raw: bytes, whole: bool = True) -> None:
        if not raw.strip():
            self._findings.tally.blank_lines += 1
            return
        try:
            items = self._identify_and_read(raw)
        except _FAULTS as error:
            if whole and getattr(error, "msg", "") == "Extra data":  # Several on one line.
                for _, part in _objects(iter([raw]), line):
                    self._read_slowly(line, part, whole=False)
            elif whole and isinstance(error, json.JSONDecodeError) and (start := _restart(raw)):
                self._refuse(line, error, raw[:start])
                self._read_slowly(line, raw[start:], whole=False)
            elif isinstance(error, _Unknown) and error.contents:
                for each in error.contents:
                    self._read_slowly(line, msgspec.json.encode(each), whole=False)
            elif not self._read_rest_of_page(line, raw):
                self._refuse(line, error, raw)
        else:
            self._settle(self._format.name)
            self._findings.add(items)

    def _read_rest_of_page(self, line: int, raw: bytes) -> bool:
        """A bad tweet costs only itself. Each tweet of its page then counts as a record."""
        known, key = self._format, self._format.listing
        if key is None or len(raw) > LARGEST_RECORD:
            return False
        sound, faults = [], []
        try:
            page = msgspec.json.decode(mended(raw), type=dict[str, Any])
            for post in msgspec.convert(page.get(key), list):
                try:
                    self._items(known, msgspec.json.encode({key: [post]}))
                    sound.append(post)
                except _FAULTS as error:
                    faults.append((error, msgspec.json.encode(post)))
            items = self._items(known, msgspec.json.encode(page | {key: sound}))
        except _FAULTS:
            return False
        if not sound or not faults:
            return False
        self._findings.add(items, len(sound))
        for fault in faults:
            self._refuse(line, *fault)
        return True

    def _identify_and_read(self, raw: bytes) -> Items:
        if len(raw) > LARGEST_RECORD:
            return self._items(self._format, raw)
        record, raw = parsed(raw)
        if (known := self._fitting(record)) is None:
            raise _Unknown(record)
        self._format = known
        self._settle(known.name)
        return self._mending_items(known, raw)

    def _fitting(self, record: Any) -> JsonFormat | None:
        if isinstance(record, dict):
            return next((known for known in self._formats if known.matches(record)), None)
        return None

    def _mending_items(self, known: JsonFormat, raw: bytes) -> Items:
        try:
            return self._items(known, raw)
        except msgspec.ValidationError:
            return self._items(known, mended(raw))

    def _refuse(self, line: int, error: Exception, raw: bytes) -> None:
        reason = reason_of(error)
        if (
            self._doubtful is not None
            and not isinstance(error, _Unknown)
            and _TWEET_FIELD.search(raw)
        ):
            self._settle("json")
        if self._doubtful is None:
            self._findings.reject(line, reason, raw)
        elif len(self._doubtful) < _PATIENCE:
            self._doubtful.append((line, reason, raw[: 1 << 16]))
        else:
            raise NotADump(self._what)

    def _settle(self, name: str) -> None:
        """The file is a dump, so what was unreadable before is a reject."""
        self._findings.tally.formats.add(name)
        for reject in self._doubtful or ():
            self._findings.reject(*reject)
        self._doubtful = None


def reason_of(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, json.JSONDecodeError):
        return f"it is cut short or not JSON ({error.msg.removesuffix(' at')} at {error.pos})"
    return str(error)


def _restart(raw: bytes) -> int | None:
    """Where a new record begins within a cut one, as when a collector restarts and appends."""
    if opening := re.match(rb'\{ ?"\w+" ?:', raw):
        starts = re.finditer(rb"(?<![:\[])(?<!: )(?<!\},)(?<!\}, )" + re.escape(opening[0]), raw)
        return max(start.start() for start in starts)
    return None


def lines_of(chunks: Chunks, line: int = 1) -> Records:
    # Unlike `bytes.split`, reading lines looks at many bytes at a time.
    lines = chain.from_iterable(map(BytesIO, whole_lines(chunks)))
    return enumerate(map(methodcaller("removesuffix", b"\n"), lines), line)


def _records(head: bytes, chunks: Chunks) -> Records:
    """An envelope that is too large to be one record gives those that it lists."""
    if is_json_lines(head):
        return lines_of(chunks)
    if envelope := _ENVELOPE.match(head[: 1 << 16]):
        start, chunks = peek(chunks, LARGEST_RECORD + 1)
        if len(start) > LARGEST_RECORD < len(next(_objects(iter([start]), 1))[1]):
            parts = islice(_objects(chunks, 1, envelope[1], 1), 1, None)
            return (part for part in parts if part[1][:1] == b"{")
    return _objects(chunks, 1)


def _objects(chunks: Chunks, line: int, listing: bytes = b"", lists: int = 0) -> Records:
    from spillover_jobs.readers.json.objects import objects, opened  # Numba is slow to import.

    return objects(opened(chunks, listing, lists) if listing else chunks, line)


def _script_records(contents: list[bytes]) -> Iterator[bytes]:
    for content in contents:
        text = content.decode(json.detect_encoding(content), "replace")
        for _, raw in _objects(iter([text.partition("=")[2].encode()]), 1):
            with suppress(*_FAULTS):
                yield mended(raw)


@cache
def _field_decoder(name: str) -> msgspec.json.Decoder:
    shape = msgspec.defstruct("Field", [("value", Any, None)], rename={"value": name})
    return msgspec.json.Decoder(shape)
