"""Topics and phrases in the data part."""

from collections.abc import Iterator

import pandas as pd
import pyarrow.compute as pc

from spillover.reporting.blocks import Grid
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import PHRASES, TOPICS

_KEYWORDS = 8
_GROUPS = 6
_PHRASES = 3


def blocks(snapshot: Snapshot) -> Iterator[Grid]:
    topics = snapshot.read(TOPICS).to_pandas()
    if len(topics):
        topics = topics.sort_values(["tweets", "topic"], ascending=[False, True])
        rows = {
            "Topic": topics["topic"],
            "Most probable words": [", ".join(words[:_KEYWORDS]) for words in topics["keywords"]],
            "Tweets": topics["tweets"],
            "Share": topics["share"].map("{:.1%}".format),
            "Coherence": topics["coherence"].round(3),
        }
        caption = (
            "Fitted on tweets before the cutoff; each tweet other than a retweet counts under its "
            "dominant topic. Coherence (NPMI) runs from −1 to 1, and is 0 for unrelated words."
        )
        yield Grid("Topics", caption, pd.DataFrame(rows))

    phrases = snapshot.read(PHRASES, where=pc.field("rank") <= _PHRASES).to_pandas()
    if len(phrases):
        yield _phrases(phrases)


def _phrases(phrases: pd.DataFrame) -> Grid:
    rows = []
    for (attribute, group), own in phrases.sort_values("rank").groupby(["attribute", "group"]):
        said = own["phrase"] + own["tweets"].map("\N{NO-BREAK SPACE}({:,})".format)
        rows.append(
            {
                "Authors": "all" if attribute == "all" else group,
                "Tweets read": own["tweets_read"].max(),
                "Two words": "\n".join(said[own["words"] == 2]),
                "Three words": "\n".join(said[own["words"] == 3]),
            }
        )
    rows.sort(key=lambda row: (row["Authors"] != "all", -row["Tweets read"]))
    by = "".join(
        f", and those of the largest groups by {name}"
        for name in sorted(set(phrases["attribute"]) - {"all"})
    )
    caption = f"The commonest phrases{by}, with how many of the tweets read hold each."
    return Grid("Phrases", caption, pd.DataFrame(rows[: 1 + _GROUPS]))


def methods(snapshot: Snapshot) -> str:
    if not snapshot.dataset(TOPICS).count_rows():
        return ""
    return (
        "Topics come from latent Dirichlet allocation (Blei, Ng and Jordan, “Latent Dirichlet "
        "Allocation”), fitted on tweets before the cutoff; of the numbers of topics tried, the one "
        "with the highest mean normalised pointwise mutual information among keywords is kept, "
        "passing over any in which two topics share most of their keywords."
    )
