"""What particular tools do to their tables, undone."""

import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.tabular.cells import blank_out, count
from spillover_jobs.readers.tables.columns import Fields
from spillover_jobs.readers.tables.words import each_distinct, replaced

_R_ESCAPE = re.compile(r"<U\+((?:000[0-9A-F])?[0-9A-F]{4})>")
_R_SURROGATE = re.compile(r"<ed><U\+00([AB][0-9A-F])><U\+00([89AB][0-9A-F])>")
"""Half of an emoji, as R on Windows writes it."""
_ID_EPOCH_MS = 1_288_834_974_657
_MINUTE = 60_000_000


def undo_quirks(dialect: str, fields: Fields) -> None:
    for name in fields.keys() & {"text", "retweeted_text"}:
        text = fields[name]
        if dialect == "twarc-csv":
            text = replaced(text, ("\\n", "\n"))
        elif dialect in ("rtweet", "twitteR") and count(pc.match_substring(text, "<U+")):
            text = each_distinct(text, _without_r_escapes, pa.string())
        fields[name] = replaced(text, ("\r\n", "\n"))
    if "entities" in fields:
        expanded = r'"expanded_url":\s*("[^"]*")|"[^"]*"'
        fields["urls"] = pc.replace_substring_regex(fields["entities"], expanded, r"\1")
    if dialect == "hydrator":
        for name in ("replied_tweet_id", "replied_user_id"):
            fields[name] = each_distinct(fields[name], _unless_rounded, pa.string())
    elif dialect == "twitwi":
        _twitwi(fields)
    elif dialect == "twint":
        _twint(fields)
    if dialect in ("twint", "recognised"):
        fields["created_at"] = _in_utc(fields["created_at"], fields["tweet_id"])


def _without_r_escapes(text: str) -> str:
    text = _R_SURROGATE.sub(_surrogate, text)
    text = _R_ESCAPE.sub(lambda escape: chr(min(int(escape[1], 16), 0x10FFFF)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _surrogate(escape: re.Match[str]) -> str:
    return bytes.fromhex(f"ED{escape[1]}{escape[2]}").decode(errors="surrogatepass")


def _unless_rounded(key: str) -> str | None:
    """JavaScript writes a long number with as few digits as tell its float apart, then zeros."""
    is_long = key.isdecimal() and 16 <= len(key) < 30 and int(key) > 2**53
    return None if is_long and Decimal(repr(float(key))) == int(key) else key


def _twitwi(fields: Fields) -> None:
    """It appends a quoted tweet to the text, and gives the time of collection in local time."""
    own = pc.replace_substring_regex(fields["text"], r"(?s)^(.+?)\s*« \w+: .* — \S+ »$", r"\1")
    fields["text"] = pc.if_else(fields["is_quote"], own, fields["text"])
    ahead = pc.fill_null(pc.subtract(fields["local_time"], fields["created_at"]), 0)
    for name in ("counts_at", "profile_at"):
        fields[name] = pc.subtract(fields[name], ahead)
    if count(is_repost := fields["repost_user_id"].is_valid()):
        # A Bluesky repost is the row of its original, which says who reposted it and when.
        reposter = {"created_at": fields["repost_at"]}
        reposter |= {name: fields[f"repost_{name}"] for name in ("user_id", "screen_name")}
        for name in ("tweet_id", "text", *reposter):
            fields[f"retweeted_{name}"] = pc.if_else(is_repost, fields[name], None)
        for name in ("tweet_id", "account_created_at", *reposter):
            fields[name] = pc.if_else(is_repost, reposter.get(name), fields[name])
        fields["is_retweet"] = is_repost


def _twint(fields: Fields) -> None:
    """Older versions list the author first among a tweet's addressees, even if it is no reply."""
    pattern = r"""['"](?:user_)?id['"]:\s*['"]?(?P<id>\d+)"""
    listed = pc.replace_substring_regex(fields["addressees"], r"^\[\{.user_id.[^}]*\}", "")
    parent = pc.struct_field(pc.extract_regex(listed, pattern), "id")
    fields["replied_user_id"] = blank_out(parent, pc.invert(fields["is_reply"]))
    # They also hold the retweeter's name here.
    is_name = pc.invert(pc.match_substring(fields["retweeted_text"], " "))
    fields["retweeted_text"] = blank_out(fields["retweeted_text"], is_name)


def _in_utc(times: pa.Array, ids: pa.Array) -> pa.Array:
    """A tweet's id holds its time, which shows the zone of an export that does not state it."""
    is_timed = pc.match_substring_regex(ids, r"^(\d{16,18}|[1-8]\d{18})$")
    numbers = pc.if_else(is_timed, ids, None).cast(pa.int64())
    made = pc.multiply(pc.add(pc.shift_right(numbers, 22), _ID_EPOCH_MS), 1_000)
    ahead = pc.subtract(times, made)
    zone = pc.round_to_multiple(ahead, 15 * _MINUTE)
    is_zone = pc.and_(
        pc.less_equal(pc.abs(pc.subtract(ahead, zone)), _MINUTE),
        pc.less_equal(pc.abs(zone), 14 * 60 * _MINUTE),
    )
    return pc.if_else(pc.fill_null(is_zone, False), pc.subtract(times, zone), times)
