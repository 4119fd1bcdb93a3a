"""Settings of the build job."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, field_validator

from spillover_graphlib.settings.section import Section


def _as_list(value: Any) -> Any:
    """Let `a,b` and a lone value stand for lists."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Interactions = Annotated[
    tuple[Literal["reply", "quote", "mention"], ...], BeforeValidator(_as_list)
]
TopicCount = Annotated[int, Field(ge=2, le=200)]


class Question(Section):
    """A study of the lake's posts, in Spark SQL. What is left out keeps the default's meaning."""

    treatment: str | None = None
    outcome: str | None = None
    exposure: str | None = None
    where: str | None = None
    by: str | None = None


class BuildSettings(Section):
    """The study's design, the graph and the text mining."""

    cutoff: datetime | None = None
    """Covariates come from before this time, and study units from it onwards. An ISO 8601 date or
    time, in UTC unless it names an offset. Unset, `build.cutoff_quantile` decides."""
    cutoff_quantile: float = Field(default=0.3, gt=0, lt=1)
    """The share of tweets that come before the default cutoff when it is chosen. It then stays
    with the lake, until this changes or `build --new-cutoff` chooses again."""
    interactions: Interactions | None = None
    """Which of `reply`, `quote` and `mention` link accounts as a retweet does; `[]` for none. A
    reply or quote then also exposes its author to the other post's hashtags. Unset, all three if
    some platform has no more retweets than replies and quotes before the cutoff, and else none."""
    exposure: Literal["own_retweet", "source_post"] = "own_retweet"
    """What treats a unit, between the cutoff and its tweet. `own_retweet`: its author retweeted the
    hashtag. `source_post`: an account that its author retweeted before the cutoff posted it."""
    hashtags: Names = ()
    """Study only these hashtags, in any letter case and with or without `#`. Empty, all of them."""
    studies: dict[str, Question] = {}  # noqa: RUF012
    """Questions to prepare for `effects --study NAME`, each with any of `treatment`, `outcome`,
    `exposure`, `where` and `by`: `{tags: {treatment: "size(hashtags) > 0", outcome: likes}}`."""
    regions: dict[str, Names] | None = None
    """Your own regions, each with the place names that mean it, in place of the built-in ones:
    `{coast: [Mombasa, Lamu], capital: [Nairobi]}`."""
    pagerank_rounds: int = Field(default=10, ge=1, le=100)
    """Rounds of PageRank."""
    small_graph_edges: NonNegativeInt = 10_000_000
    """A pre-cutoff graph with fewer edges is measured on the driver, which is far quicker
    than GraphFrames' many rounds. The results are the same."""
    metapaths: Annotated[Names, Field(min_length=1)] = (
        "user-tweet-hashtag",
        "user-tweet-user",
        "user-hashtag-user",
        "user-tweet-topic",
    )
    """The meta-paths to sample: three node types, each related to the next. With `build.labels`,
    `user-tweet-label` is added unless another holds `label`."""
    paths_per_edge: int = Field(default=3, ge=1, le=32)
    """The most instances of a meta-path that start with any one edge."""
    labels: str | None = None
    """A table of your own tweet labels: `tweet_id` and a column for each kind of label. Each
    column and value becomes a node of type `label`."""
    topics: Annotated[tuple[TopicCount, ...], BeforeValidator(_as_list)] = (5, 10, 15, 20, 25)
    """The numbers of topics to try; the most coherent is kept. `[]` fits no topics."""
    topic_tweets: int = Field(default=20_000, ge=100)
    """The most pre-cutoff tweets that topics are fitted on."""
    stop_words: Names = ()
    """Words to leave out of topics and phrases, beside the common English and Hindi ones."""
    phrase_group: str | None = None
    """Whose phrases to compare: a column of `--accounts`, or `region`. Unset, the first that
    exists of `party`, `group` and `region`."""
    phrase_tweets: PositiveInt = 20_000
    """About the most tweets of a group that phrases are counted in."""

    @field_validator("cutoff", mode="before")
    @classmethod
    def _read_time(cls, value: Any) -> datetime | None:
        if value is None:
            return None
        if not isinstance(value, date):
            try:
                value = datetime.fromisoformat(str(value).strip())
            except ValueError:
                raise ValueError(
                    "write a date as 2019-04-11 or a time as 2019-04-11T08:00:00+05:30; "
                    "for a share of the tweets, set build.cutoff_quantile"
                ) from None
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
