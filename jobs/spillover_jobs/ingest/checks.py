"""Input on which an ingest fails, since its tables would be wrong."""

from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_jobs.ingest.inventory import Row
from spillover_jobs.readers.findings import Tally

_FEW_REJECTS = 10
_FEW_BYTES = 1 << 14


def check_rejects(
    files: Collection[Row],
    tallies: dict[str, Tally],
    rejects: DataFrame | None,
    settings: IngestSettings,
) -> None:
    """Refuse files that are largely unreadable. Damage is one reject, so its bytes count too."""
    if rejects is None:
        return
    rejected = {row["path"]: row["rejected"] for row in files}
    unread = {path: tallies[path].unread_bytes for path in rejected}
    for lost, unit, size, few in (
        (rejected, "records", "records", _FEW_REJECTS),
        (unread, "bytes", "size", _FEW_BYTES),
    ):
        part, whole = sum(lost.values()), sum(row[size] for row in files if row["format"])
        is_many = part >= few or (lost is rejected and 2 * part > whole)
        if is_many and part > settings.max_rejected_share * whole:
            worst = max(lost, key=lost.__getitem__)
            its = rejects.where(rejects["path"] == worst).select("record", "reason")
            first = its.orderBy("record").take(1)
            place = "".join(f"; on line {line}, {reason}" for line, reason in first)
            raise InputError(
                f"{part:,} of {whole:,} new {unit} are unreadable, so nothing was ingested. The "
                f"most are in {worst}{place}. Repair or remove the file, or keep the rest with "
                "--set ingest.max_rejected_share=1."
            )


def check_ids(sightings: DataFrame, new: DataFrame | None) -> None:
    """Tweets that share an id would be collapsed as duplicates. `new` sightings narrow the search.

    Formats differ in how they name an author, cut a text and round a time, so only copies that
    name their author in the same way are compared, and only gross differences count.
    """
    copies = sightings.where("user_id IS NOT NULL")
    copies = copies.join(new.select("tweet_id"), "tweet_id", "semi") if new else copies
    author, text, time = F.col("user_id"), F.xxhash64("text"), F.unix_seconds("created_at")
    alike = copies.groupBy("tweet_id", author.startswith("@"), author.rlike("^[0-9]+$")).agg(
        (F.min(text) != F.max(text)).alias("other_text"),
        (F.min(author) != F.max(author)).alias("other_author"),
        (F.max(time) - F.min(time)).alias("seconds"),
    )
    shared = alike.where("other_text AND (other_author AND seconds > 0 OR seconds > 86400)")
    for (tweet_id,) in shared.select("tweet_id").orderBy("tweet_id").take(1):
        paths = sightings.where(F.col("tweet_id") == tweet_id).select("path").distinct()
        named = " and ".join(path for (path,) in paths.orderBy("path").take(2))
        raise InputError(
            f"Different tweets have the id {tweet_id} in {named}, so nothing was ingested. "
            "If that column holds row numbers or rounded ids, empty it or leave tweet_id out of "
            "ingest.columns, and each tweet will get an id derived from its content."
        )
