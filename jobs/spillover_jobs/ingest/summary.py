"""An ingest's figures, and the few lines that tell them."""

from collections.abc import Collection
from typing import Any

from spillover_graphlib.tabular.wording import describe_columns

_SUMMED = ("records", "read", "notices", "rejected", "derived_ids", "cut")
_SKIPS_SHOWN = 5


def file_totals(rows: Collection[dict[str, Any]]) -> dict[str, Any]:
    """Sums over rows of `dump_files`."""
    dumps = [row for row in rows if row["format"]]
    return {
        "files": len(dumps),
        "skipped_files": len(rows) - len(dumps),
        "formats": sorted({name for row in dumps for name in row["format"].split("+")}),
        "top_level_sightings": sum(row["tweets"] for row in dumps),
    } | {name: sum(row[name] for row in dumps) for name in _SUMMED}


def summarise(facts: dict[str, Any], rows: Collection[dict[str, Any]]) -> str:
    """`rows` are those of `dump_files` for the files at this command's locations."""
    new = facts["new"]
    if new["files"]:
        lines = [
            f"Read {_some(new['records'], 'record')} from {_some(new['files'], 'file')} "
            f"({', '.join(new['formats'])}): {new['read']:,} read, "
            f"{_some(new['notices'], 'notice')}, {new['rejected']:,} rejected."
        ]
    elif facts.get("removed_files"):
        lines = [f"Took out the rows of {_some(facts['removed_files'], 'file')}."]
    else:
        lines = ["No new or changed dumps."]
    span = (
        f", from {facts['first_at'][:10]} to {facts['last_at'][:10]}" if facts["first_at"] else ""
    )
    lines.append(
        f"Lake: {_some(facts['tweets'], 'tweet')} ({_some(facts['retweets'], 'retweet')}) after "
        f"collapsing {_some(facts['duplicates'], 'duplicate')}, {facts['embedded']:,} more seen "
        f"only inside others, and {_some(facts['users'], 'account')}{span}."
    )
    if total := facts["tweets"] + facts["embedded"]:
        lines.append(
            f"Sentiment: {facts['scorer']}; {_some(facts['unscored'], 'tweet')} "
            f"({facts['unscored'] / total:.1%}) went unscored."
        )
    if facts["described_accounts"]:
        seen = facts.get("described_and_seen", 0)
        lines.append(
            f"Attributes: {_some(facts['described_accounts'], 'account')}, {seen:,} of them in the "
            f"dumps.{'' if seen else ' A user_id must be an id, or a handle with its @.'}"
        )
        lines += describe_columns(facts)
    if new["rejected"]:
        lines.append(
            "The table `rejects` has each rejected record, with its file, line and reason."
        )
    if lost := [row["path"] for row in rows if row["cut"] and not row["read"]]:
        lines.append(f"Too damaged to read: {_some(len(lost), 'file')}, such as {lost[0]}.")
    if cut := [row["path"] for row in rows if row["cut"] and row["read"]]:
        lines.append(
            f"Cut short or damaged: {_some(len(cut), 'file')}, such as {cut[0]}. "
            "What came before a cut is kept, and what failed its checksum is not."
        )
    if new["derived_ids"]:
        lines.append(
            f"{_some(new['derived_ids'], 'tweet')} had no id, or one that a spreadsheet had "
            "rounded, and got one derived from the author, time and text."
        )
    layouts = {row["columns"]: row["path"] for row in rows if row["columns"]}
    lines += [
        f"Recognised the columns of {path} as {{{columns}}}. If that is wrong, set ingest.columns."
        for columns, path in list(layouts.items())[:_SKIPS_SHOWN]
    ]
    skipped = [row for row in rows if row["skipped"]]
    skipped.sort(key=lambda row: "its columns in the settings" not in row["skipped"])
    lines += [
        f"Skipped {'within ' if row['format'] else ''}{row['path']}: {row['skipped']}."
        for row in skipped[:_SKIPS_SHOWN]
    ]
    if len(skipped) > _SKIPS_SHOWN:
        lines.append(f"Skipped {len(skipped) - _SKIPS_SHOWN:,} more; `dump_files` lists them.")
    return "\n".join(lines)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
