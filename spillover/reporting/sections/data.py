"""What the dumps hold: how much, when, what was unreadable, and what it is about."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib import dates

from spillover.reporting.blocks import Chart, Grid, Part, Tally, new_figure
from spillover.reporting.figures import INK, PALE, PALETTE
from spillover.reporting.sections import network, topics
from spillover.reporting.text import counted
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import INTERACTIONS
from spillover_graphlib.schemas.ingest import DUMP_FILES, REJECTS, TWEETS, USERS

_TOP = 12
_MOST_BARS = 200
_PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_PERIODS |= {"30 days": 30 * 86_400, "365 days": 365 * 86_400}
_EXPOSURES = {
    "own_retweet": "its author had retweeted a tweet with that hashtag",
    "source_post": "an account that its author retweeted before the cutoff had posted that hashtag",
}


def part(snapshot: Snapshot, ingest: Commit, build: Commit | None, seed: int) -> Part:
    """Tweets seen only inside other records are counted apart."""
    tweets = snapshot.read(TWEETS, ["created_at", "kind", "hashtags"], ~pc.field("embedded"))
    is_retweet = pc.equal(tweets["kind"], "retweet").fill_null(False).to_numpy()
    hashtags = _hashtag_uses(tweets["hashtags"], is_retweet)
    counts = {
        "tweets": len(tweets),
        "of them retweets": int(is_retweet.sum()),
        "accounts": snapshot.dataset(USERS).count_rows(),
        "hashtags": len(hashtags),
    }
    embedded = snapshot.dataset(TWEETS).count_rows() - len(tweets)
    cutoff = datetime.fromisoformat(build.facts["cutoff"]) if build else None
    blocks: list[str | Chart | Grid | Tally] = [
        Tally(counts),
        *_reading(snapshot, embedded),
        *_volume(tweets["created_at"], is_retweet, cutoff),
        *_top_hashtags(hashtags),
    ]
    methods = [_sentiment_method(ingest)]
    if build:
        kinds = build.facts["interactions"] if build.facts.get("interaction_edges") else []
        blocks += [*network.blocks(snapshot, seed, not kinds), *topics.blocks(snapshot)]
        methods += [
            "Accounts and their retweet graph are described as of the cutoff, "
            f"{cutoff:%Y-%m-%d %H:%M} UTC. A unit of the study is a tweet from then on, in its "
            "author's own words, with one of its hashtags. It is treated if, between the cutoff "
            "and the tweet, "
            f"{_EXPOSURES[build.settings['build']['exposure']]}.{_interactions(kinds)}",
            topics.methods(snapshot),
        ]
    return Part("The data", blocks, methods=" ".join(methods).strip())


def _interactions(kinds: list[str]) -> str:
    if not kinds:
        return ""
    acts = ", ".join(INTERACTIONS[kind].made for kind in kinds)
    text = f" These link accounts as retweets do: {acts}."
    if answers := " or ".join(kind for kind in kinds if kind != "mention"):
        text += f" A {answers} exposes its author as a retweet of the other post would."
    return text


def _sentiment_method(ingest: Commit) -> str:
    settings = ingest.settings["ingest"]
    if column := settings["sentiment_column"]:
        source = f"the dumps' own field `{column}`"
    elif settings["sentiment"] == "model":
        name = "/".join(settings["sentiment_model"].split("/")[-2:])
        source = f"the chance of positive less that of negative, by the classifier `{name}`"
    else:
        source = (
            "the compound score of VADER, an English lexicon (Hutto and Gilbert, “VADER: A "
            "Parsimonious Rule-based Model for Sentiment Analysis of Social Media Text”)"
        )
    return f"Sentiment runs from −1 to 1, and is {source}."


def _reading(snapshot: Snapshot, embedded: int) -> Iterator[str | Grid]:
    files = snapshot.read(DUMP_FILES, ["records"], pc.field("format").is_valid())
    rejects = snapshot.read(REJECTS, ["reason", "path", "record"])
    records = pc.sum(files["records"]).as_py() or 0
    yield (
        f"The tweets come from {counted(records, 'record')} in {counted(len(files), 'file')}; one "
        "that came twice counts once. "
        + (
            f"Of the records, {len(rejects):,} could not be read."
            if len(rejects)
            else "Every record was readable."
        )
        + (
            f" The counts leave out {counted(embedded, 'tweet')} seen only inside a retweet or "
            "quote, but include the authors."
            if embedded
            else ""
        )
    )
    if len(rejects):
        ordered = rejects.sort_by([("path", "ascending"), ("record", "ascending")])
        reasons = ordered.group_by("reason", use_threads=False).aggregate(
            [([], "count_all"), ("path", "first"), ("record", "first")]
        )
        rows = reasons.sort_by([("count_all", "descending")]).slice(0, _TOP).to_pandas()
        shown = {
            "Reason": rows["reason"],
            "Records": rows["count_all"],
            "First in file": rows["path_first"].str.rpartition("/")[2],
            "On line": rows["record_first"],
        }
        caption = "The commonest reasons. The table `rejects` holds every one."
        yield Grid("Unreadable records", caption, pd.DataFrame(shown))


def _volume(
    created_at: pa.ChunkedArray, is_retweet: np.ndarray, cutoff: datetime | None
) -> Iterator[Chart]:
    seconds = created_at.drop_null().cast(pa.int64()).to_numpy() // 1_000_000
    if not len(seconds):
        return
    is_retweet = is_retweet[created_at.is_valid().to_numpy()]
    fitting = [name for name, size in _PERIODS.items() if np.ptp(seconds) <= size * _MOST_BARS]
    period = fitting[0] if fitting else "365 days"
    bar = seconds // _PERIODS[period]
    first, bar = bar.min(), bar - bar.min()
    every = np.bincount(bar)
    own = np.bincount(bar[~is_retweet], minlength=len(every))
    edges = ((first + np.arange(len(every) + 1)) * _PERIODS[period]).astype("datetime64[s]")

    figure = new_figure(2.6)
    axes = figure.subplots()
    axes.stairs(every, edges, fill=True, color=PALE, label="Retweets")
    axes.stairs(own, edges, fill=True, color=PALETTE[0], label="Other tweets")
    caption = "Times are in UTC."
    if cutoff:
        axes.axvline(dates.date2num(cutoff), color=INK, linestyle="--", linewidth=1, label="Cutoff")
        caption = (
            f"The study of effects describes accounts by what came before the cutoff, "
            f"{cutoff:%Y-%m-%d %H:%M} UTC, and measures tweets from then on."
        )
    axes.xaxis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=8))
    axes.set(ylabel=f"Tweets per {period}", xlim=(edges[0], edges[-1]))
    formats = ["%Y", "%b %Y", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
    offsets = ["", "", "%Y", *["%d %b %Y"] * 3]
    axes.xaxis.set_major_formatter(
        dates.ConciseDateFormatter(
            axes.xaxis.get_major_locator(),
            formats=formats,
            zero_formats=[*formats[:3], "%d %b", *formats[4:]],
            offset_formats=offsets,
        )
    )
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.locator_params(axis="y", integer=True, nbins=5)
    axes.grid(axis="y")
    figure.legend(loc="outside upper right", ncols=3)
    yield Chart("Volume over time", caption, figure)


def _hashtag_uses(hashtags: pa.ChunkedArray, is_retweet: np.ndarray) -> pa.Table:
    lengths = pc.list_value_length(hashtags).fill_null(0).to_numpy()
    uses = pa.table({"tag": pc.list_flatten(hashtags), "retweet": is_retweet.repeat(lengths)})
    return uses.group_by("tag").aggregate([([], "count_all"), ("retweet", "sum")])


def _top_hashtags(uses: pa.Table) -> Iterator[Chart]:
    top = uses.sort_by([("count_all", "descending"), ("tag", "ascending")]).slice(0, _TOP)
    if not len(top):
        return
    every, retweets = top["count_all"].to_numpy(), top["retweet_sum"].to_numpy().astype(np.int64)
    figure = new_figure(0.6 + 0.22 * len(top))
    axes = figure.subplots()
    rows = np.arange(len(top))
    bars = axes.barh(rows, every, 0.7, color=PALE, label="Retweets")
    axes.barh(rows, every - retweets, 0.7, color=PALETTE[0], label="Other tweets")
    axes.bar_label(bars, fmt="{:,.0f}", padding=4)
    names = [f"#{tag if len(tag) <= 32 else tag[:31] + '…'}" for tag in top["tag"].to_pylist()]
    axes.set_yticks(rows, names, color=INK)
    axes.set(ylim=(len(top) - 0.5, -0.5), xticks=[], xmargin=0.1)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2)
    yield Chart("Top hashtags", "The tweets that carry each, in any letter case.", figure)
