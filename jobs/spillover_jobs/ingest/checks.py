"""Input on which an ingest fails, since its tables would be wrong."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from spillover_graphlib.errors import InputError
from spillover_graphlib.step import Step
from spillover_jobs.ingest import raw_tables
from spillover_jobs.ingest.decode import Decoded

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_FEW_REJECTS = 10
_FEW_BYTES = 1 << 14


def check_rejects(step: Step, rows: Collection[dict[str, Any]], decoded: Decoded) -> None:
    """`rows` are the new ones of `dump_files`. Damage is one reject, so its bytes count too."""
    limit = step.settings.ingest.max_rejected_share
    rejected = {row["path"]: row["rejected"] for row in rows}
    unread = {path: tally.unread_bytes for path, tally in decoded.tallies.items()}
    for lost, unit, size, few in (
        (rejected, "records", "records", _FEW_REJECTS),
        (unread, "bytes", "size", _FEW_BYTES),
    ):
        part, whole = sum(lost.values()), sum(row[size] for row in rows if row["format"])
        if part > limit * whole and (part >= few or (lost is rejected and 2 * part > whole)):
            worst = max(lost, key=lost.__getitem__)
            raise InputError(
                f"{part:,} of {whole:,} new {unit} are unreadable, so nothing was ingested. The "
                f"most are in {worst}{raw_tables.first_reject(step, decoded.written, worst)}. "
                "Repair or remove the file, or keep the rest with "
                "--set ingest.max_rejected_share=1."
            )


def check_ids(sightings: "DataFrame") -> None:
    """Tweets that share an id would be collapsed as duplicates.

    Formats differ in how they name an author, cut a text and round a time, so only copies that
    name their author in the same way are compared, and only gross differences count.
    """
    from pyspark.sql import functions as F

    naming = F.expr("startswith(user_id, '@')"), F.expr("user_id RLIKE '^[0-9]+$'")
    spans = sightings.groupBy("tweet_id", *naming).agg(
        F.expr("min(xxhash64(text)) != max(xxhash64(text)) AS texts"),
        F.expr("min(xxhash64(user_id)) != max(xxhash64(user_id)) AS authors"),
        F.expr("unix_seconds(max(created_at)) - unix_seconds(min(created_at)) AS seconds"),
    )
    shared = spans.where("texts AND (authors AND seconds > 0 OR seconds > 86400)").first()
    if shared is not None:
        copies = sightings.where(F.col("tweet_id") == shared.tweet_id).select("path").distinct()
        paths = " and ".join(sorted(row.path for row in copies.limit(2).collect()))
        raise InputError(
            f"Different tweets have the id {shared.tweet_id} in {paths}, so nothing was ingested. "
            "If that column holds row numbers or rounded ids, empty it or leave tweet_id out of "
            "ingest.columns, and each tweet will get an id derived from its content."
        )
