"""The rows of a table dump as tweets and their authors' profiles, a batch at a time."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from spillover_graphlib.tabular.cells import blank_out, count
from spillover_jobs.readers.findings import Findings
from spillover_jobs.readers.records import Profile, Tweet
from spillover_jobs.readers.tables import words
from spillover_jobs.readers.tables.addresses import (
    account_id,
    address_of,
    handle_on,
    is_elsewhere,
    post_id,
    tweets_at,
)
from spillover_jobs.readers.tables.columns import COUNTS, Fields
from spillover_jobs.readers.tables.quirks import undo_quirks
from spillover_jobs.readers.tweets import (
    CUT_SHORT,
    LONGEST_TEXT,
    RETWEET,
    client_name,
    is_placeholder,
    versions,
)
from spillover_jobs.readers.values import own_sentiment

_ACCOUNTS = ("", "retweeted_", "replied_", "quoted_")
_THREAD = ("replied_tweet_id", "replied_user_id", "quoted_tweet_id", "quoted_user_id")
_NOT_OF_RETWEETS = (*_THREAD, "conversation_id", *COUNTS, "counts_at")
_LISTS = pa.list_(pa.string())


class RowReader:
    """Reads the batches of one file, in order."""

    def __init__(self, dialect: str, findings: Findings) -> None:
        self._dialect, self._findings = dialect, findings
        self._seen: dict[int, int] = {}

    def read(self, fields: Fields, reject: Callable[[int, str], None]) -> None:
        """`reject` is given the number and the fault of each unreadable row."""
        _identify(fields)
        undo_quirks(self._dialect, fields)
        faults = _faults(fields)
        for row, reason in sorted(faults.items()):
            reject(row, reason)
        if faults:
            fields = fields.take(np.setdiff1d(np.arange(fields.rows), list(faults)))
        if fields.rows:
            self._derive_ids(fields)
            _mark_retweets(fields)
            tweets = pa.concat_tables([_tweets(fields), *_originals(fields)])
            self._findings.add_columns(tweets, _profiles(fields), fields.rows)

    def _derive_ids(self, fields: Fields) -> None:
        """The same wherever the file is read. Rows that are alike are numbered, so all are kept."""
        if not (ids := fields["tweet_id"]).null_count:
            return
        lacks, derived = ids.is_null(), []
        parts = (fields[name].cast(pa.string()) for name in ("user_id", "created_at", "text"))
        for content in pc.binary_join_element_wise(*parts, " ").filter(lacks).to_pylist():
            digest = xxhash.xxh3_64_intdigest(content.encode())
            self._seen[digest] = number = self._seen.get(digest, 0) + 1
            derived.append(f"~{digest:016x}-{number}")
        fields["tweet_id"] = pc.replace_with_mask(ids, lacks, pa.array(derived))
        self._findings.tally.derived_ids += len(derived)


def _at(handles: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise("@", pc.utf8_lower(handles), "")


def _identify(fields: Fields) -> None:
    """Give each row its platform and its ids, from links and handles where it has nothing else."""
    fields["platform"] = pa.repeat("twitter", fields.rows)
    if "url" in fields and (fields["tweet_id"].null_count or fields["screen_name"].null_count):
        handle, key = tweets_at(fields["url"])
        fields["tweet_id"] = pc.coalesce(fields["tweet_id"], key)
        fields["screen_name"] = pc.coalesce(fields["screen_name"], handle)
    for role in _ACCOUNTS[1:]:
        if f"{role}tweet_id" in fields:
            handle, key = tweets_at(fields[f"{role}tweet_id"])
            fields[f"{role}tweet_id"] = pc.coalesce(key, fields[f"{role}tweet_id"])
            fields[f"{role}screen_name"] = pc.coalesce(fields[f"{role}screen_name"], handle)
    for role in _ACCOUNTS:
        known, handle = fields[f"{role}user_id"], fields[f"{role}screen_name"]
        fields[f"{role}user_id"] = pc.coalesce(known, _at(handle)) if known.null_count else known
    if "display_name" in fields:
        # Many accounts share a display name, but hardly the second at which they were made too.
        made = pc.divide(pc.fill_null(fields["account_created_at"], 0), 10**6).cast(pa.string())
        stand_in = pc.binary_join_element_wise(fields["display_name"], made, "/")
        fields["user_id"] = pc.coalesce(fields["user_id"], _at(stand_in))
    if "url" in fields or "community" in fields:
        # A table of subreddits may give ids alone.
        on_reddit = pc.binary_join_element_wise("/r/", fields["community"], "/", "")
        fields["url"] = pc.coalesce(fields["url"], on_reddit)
        if count(elsewhere := is_elsewhere(fields["url"])):
            _mark_platforms(fields, elsewhere)
    if "conversation_id" in fields:
        is_within = pc.not_equal(fields["conversation_id"], fields["tweet_id"])
        is_within = pc.and_(is_within, pc.equal(fields["platform"], "twitter"))
        is_within = pc.and_(is_within, pc.ascii_is_decimal(fields["conversation_id"]))
        fields["is_reply"] = pc.or_(fields["is_reply"], pc.fill_null(is_within, False))


def _mark_platforms(fields: Fields, elsewhere: pa.Array) -> None:
    """Rows from other sites get ids and handles that cannot be taken for Twitter's."""

    def put(name: str, values: list[str | None]) -> None:
        fields[name] = pc.replace_with_mask(fields[name], elsewhere, pa.array(values, pa.string()))

    def given(name: str) -> list[str | None]:
        return fields[name].filter(elsewhere).to_pylist()

    found = [address_of(str(link)) for link in given("url")]
    platforms = [each.platform for each in found]
    put("platform", list(platforms))
    put("user_id", [own or each.author for own, each in zip(given("user_id"), found, strict=True)])
    own_ids = map(post_id, platforms, given("tweet_id"))
    put("tweet_id", [each.tweet_id or own for own, each in zip(own_ids, found, strict=True)])
    put("conversation_id", list(map(post_id, platforms, given("conversation_id"))))
    for role in _ACCOUNTS:
        if role:
            put(f"{role}tweet_id", list(map(post_id, platforms, given(f"{role}tweet_id"))))
        put(f"{role}user_id", list(map(account_id, platforms, given(f"{role}user_id"))))
        put(f"{role}screen_name", list(map(handle_on, platforms, given(f"{role}screen_name"))))


def _faults(fields: Fields) -> dict[int, str]:
    """Why each unreadable row is so. The user's own scores become numbers on the way."""
    text, faults = fields["text"], {}
    if "sentiment" in fields:
        scores: list[float | None] = []
        for row, value in enumerate(fields["sentiment"].to_pylist()):
            scores.append(None)
            try:
                scores[row] = own_sentiment(value)
            except ValueError as error:
                faults[row] = str(error)
        fields["sentiment"] = pa.array(scores, pa.float64())
    is_long = pc.greater(pc.binary_length(text), LONGEST_TEXT)
    is_long = pc.greater(pc.utf8_length(text), LONGEST_TEXT) if count(is_long) else is_long
    for reason, is_faulty in (
        (f"its text is longer than {LONGEST_TEXT:,} characters", is_long),
        ("it has no author", fields["user_id"].is_null()),
        ("it has no text", pc.equal(pc.fill_null(text, ""), "")),
        ("its time is missing or unreadable", fields["created_at"].is_null()),
    ):
        faults |= dict.fromkeys(pc.indices_nonzero(is_faulty).to_pylist(), reason)
    return faults


def _mark_retweets(fields: Fields) -> None:
    """`RT @name:` marks one only in a table without a retweet field; elsewhere it may be pasted."""
    text = fields["text"]
    starts_so = pc.if_else(pc.starts_with(text, "RT @"), text, None)
    named = pc.struct_field(pc.extract_regex(starts_so, f"^{RETWEET.pattern}"), "handle")
    is_retweet = fields["is_retweet"] if "is_retweet" in fields else named.is_valid()
    fields["is_retweet"], named = is_retweet, pc.if_else(is_retweet, named, None)
    for name in fields.keys() & {"retweeted_tweet_id", "retweeted_user_id"}:
        fields[name] = pc.if_else(is_retweet, fields[name], None)
    fields["speaker"] = pc.coalesce(_at(named), fields["user_id"])
    if not count(is_retweet):
        return
    fields["retweeted_user_id"] = pc.coalesce(fields["retweeted_user_id"], _at(named))
    rest = pc.list_element(pc.split_pattern(text.filter(named.is_valid()), ":", max_splits=1), 1)
    rest = pc.if_else(pc.starts_with(rest, " "), pc.utf8_slice_codeunits(rest, 1), rest)
    whole = pc.if_else(is_retweet, fields["retweeted_text"], None)
    whole = blank_out(whole, pc.equal(whole, ""))
    fields["retweeted_text"] = whole
    fields["text"] = pc.coalesce(whole, pc.replace_with_mask(text, named.is_valid(), rest))
    for name in fields.keys() & set(_NOT_OF_RETWEETS):
        fields[name] = blank_out(fields[name], is_retweet)


def _tweets(fields: Fields, embedded: bool = False) -> pa.Table:
    text = words.replaced(fields["text"], ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&"))
    is_withheld = _is_withheld(text, fields["speaker"])
    text = blank_out(text, is_withheld)
    tags, urls, mentions = words.hashtags(text), words.links(text), words.mentions(text)
    if "hashtags" in fields:
        tags = pc.coalesce(words.listed_hashtags(blank_out(fields["hashtags"], is_withheld)), tags)
    if "community" in fields:
        spelled = (pc.fill_null(fields["community"], ""), pc.binary_join(tags, " "))
        tags = words.listed_hashtags(pc.binary_join_element_wise(*spelled, " "))
    if "urls" in fields:
        listed = words.listed_links(blank_out(fields["urls"], is_withheld))
        urls = pc.if_else(
            pc.fill_null(pc.greater(pc.list_value_length(listed), 0), False), listed, urls
        )
    kind = pc.if_else(fields["is_reply"], "reply", "original")
    kind = pc.if_else(
        fields["is_retweet"], "retweet", pc.if_else(fields["is_quote"], "quote", kind)
    )
    is_cut = pc.fill_null(pc.match_substring_regex(text, CUT_SHORT.pattern), True)
    no_ids = pa.nulls(len(mentions.values), pa.string())
    made = {
        "kind": kind,
        "text": text,
        "lang": blank_out(fields["lang"], is_withheld),
        "source": words.each_distinct(fields["source"], client_name, pa.string()),
        "hashtags": tags,
        "mentions": mentions,
        "mention_ids": pa.ListArray.from_arrays(mentions.offsets, no_ids, mask=text.is_null()),
        "urls": urls,
        "sentiment": blank_out(fields["sentiment"].cast(pa.float64()), is_withheld),
        "embedded": pa.repeat(embedded, fields.rows),
        "truncated": is_cut,
        "edit_ids": _edit_ids(fields),
    }
    return pa.table({n: made[n] if n in made else fields[n] for n in Tweet.__struct_fields__})


def _is_withheld(text: pa.Array, speakers: pa.Array) -> pa.Array:
    suspect = pc.match_substring_regex(text, "has been withheld|temporarily unavailable")
    pairs = zip(text.filter(suspect).to_pylist(), speakers.filter(suspect).to_pylist(), strict=True)
    found = pa.array([is_placeholder(*pair, None) for pair in pairs], pa.bool_())
    return pc.replace_with_mask(suspect, suspect, found)


def _edit_ids(fields: Fields) -> pa.Array:
    found: list[list[str] | None] = [None] * fields.rows
    if "edit_ids" in fields:
        ids, history = fields["tweet_id"], fields["edit_ids"]
        is_other = pc.not_equal(pc.utf8_trim(history, "[]\"' "), ids)
        for row in pc.indices_nonzero(pc.and_not(is_other, fields["is_retweet"])).to_pylist():
            found[row] = versions(ids[row].as_py(), re.findall(r"[\w.+]+", history[row].as_py()))
    return pa.array(found, _LISTS)


def _originals(fields: Fields) -> list[pa.Table]:
    """The retweeted tweets, where the table says enough of them."""
    names = ("tweet_id", "user_id", "created_at", "text")
    if "retweeted_created_at" not in fields:
        return []
    given = pa.table({name: fields[f"retweeted_{name}"] for name in names}).drop_null()
    given = given.group_by(names, use_threads=False).aggregate([])
    if not len(given):
        return []
    found = Fields({name: given[name].combine_chunks() for name in names}, len(given))
    its_row = pc.index_in(found["tweet_id"], fields["retweeted_tweet_id"])
    for name in ("lang", "platform"):
        found[name] = fields[name].take(its_row)
    found["speaker"] = found["user_id"]
    return [_tweets(found, embedded=True)]


def _profiles(fields: Fields) -> pa.Table:
    names = list(Profile.__struct_fields__)
    named = pa.table({name: fields[f"retweeted_{name}"] for name in names[:2]})
    is_named = pc.or_(
        named["screen_name"].is_valid(), pc.invert(pc.starts_with(named["user_id"], "@"))
    )
    own = pa.table({name: fields[name] for name in names})
    found = pa.concat_tables([own, named.filter(is_named)], promote_options="default")
    return found.group_by(names, use_threads=False).aggregate([]).select(names)
