"""`spillover build`: from tweets and profiles to the graph, the study and the text's topics."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spillover_graphlib.lake import Lake, Snapshot
from spillover_graphlib.result import Result
from spillover_graphlib.schemas import build as schemas
from spillover_graphlib.schemas.ingest import BUILD_INPUTS
from spillover_graphlib.settings import Settings
from spillover_graphlib.step import Step, begin
from spillover_jobs import tables
from spillover_jobs.build import covariates, events, network, timeline, topics
from spillover_jobs.build.exposures import exposures
from spillover_jobs.build.metapaths import write_instances
from spillover_jobs.build.nodes import number_nodes
from spillover_jobs.build.phrases import phrases
from spillover_jobs.build.plan import Plan, fingerprint, make_plan, read_labels
from spillover_jobs.build.summary import count_facts, summarise
from spillover_jobs.build.writer import Keep, commit_parts, publish, scratch
from spillover_jobs.ingest.handles import known_ids
from spillover_jobs.ingest.tasks import start_tasks
from spillover_jobs.session import spark_session


def build(lake: Lake, settings: Settings) -> Result:
    """Build every table from the last ingest, unless the last build has done just that."""
    wanted_topics = bool(settings.build.topics)
    with begin(lake, "build", settings) as step:
        ingested, _ = step.open("ingest")
        labels = read_labels(settings)
        step.facts["fingerprint"] = fingerprint(ingested, settings, labels)
        last = lake.last("build")
        if last and not last.expired and last.facts.get("fingerprint") == step.facts["fingerprint"]:
            summary = f"The last build is up to date.\n{summarise(last.facts, wanted_topics)}"
            return Result(summary, last.facts, lake.at(last))

        plan = make_plan(ingested, settings.build, labels)
        with spark_session(settings, lake) as spark, scratch(spark, step.checkpoints) as keep:
            _write_tables(spark, step, ingested, plan, keep)
        versions = {table.name: lake.existing(table).version() for table in schemas.TABLES}
        step.facts |= count_facts(Snapshot(lake, versions), plan)
        return step.commit(summarise(step.facts, wanted_topics))


def _write_tables(
    spark: SparkSession, step: Step, ingested: Snapshot, plan: Plan, keep: Keep
) -> None:
    settings, seed, cutoff = step.settings.build, step.settings.seed, plan.cutoff
    tweets, users, profiles, accounts = (
        tables.read(spark, ingested, table) for table in BUILD_INPUTS
    )
    if plan.profiles_by_handle:
        with start_tasks(step.settings, step.lake) as tasks:
            known = known_ids(tasks, ingested).to_arrow()
        ids = spark.createDataFrame(known).toDF("user_id", "account")
        named = profiles.join(ids, "user_id", "left")
        profiles = named.withColumn("user_id", F.coalesce("account", "user_id")).drop("account")
    posts = timeline.posts(tweets)

    with step.timed("retweet graph"):
        publish(step, schemas.RETWEET_EDGES, timeline.retweet_edges(posts))
        numbered = number_nodes(posts, users, keep)
        nodes = numbered.frames
        activity = keep(timeline.activity(posts, nodes["user"], nodes["tweet"]))
        originals = keep(timeline.originals(posts, nodes["user"], nodes["tweet"]))

    with step.timed("topics"):
        model, scores = topics.fit_topics(originals, cutoff, settings, seed)
        topic_count = model.topics if model else 0
        mixtures = keep(topics.tweet_topics(originals, model))
        described, representatives = topics.describe_topics(model, mixtures)
        publish(step, schemas.TWEET_TOPICS, mixtures.drop("tweet", "at"))
        step.replace(schemas.TOPIC_SCORES, scores)
        step.replace(schemas.TOPICS, described)
        step.replace(schemas.REPRESENTATIVE_TWEETS, representatives)

    with step.timed("events"):
        relations = events.relations(activity, originals, nodes["hashtag"])
        relations["about"] = events.about(mixtures, cutoff)
        nodes["topic"] = spark.range(topic_count).selectExpr("string(id) AS key", "id AS node")
        if plan.labels is not None:
            labels = spark.createDataFrame(plan.labels)
            relations["labelled"] = events.labelled(labels, activity, originals)
            nodes["label"] = labels.select("key", F.col("label").alias("node")).distinct()
        publish(step, schemas.NODES, events.stack(nodes, "type"))
        publish(step, schemas.EVENTS, events.stack(relations, "relation").drop("fingerprint"))

    with step.timed("meta-paths"):
        parts = write_instances(
            relations,
            plan.metapaths,
            step.prepare(schemas.METAPATH_INSTANCES),
            nodes=sum(numbered.counts.values()),
            per_edge=settings.paths_per_edge,
            seed=seed,
        )
        commit_parts(step, schemas.METAPATH_INSTANCES, parts)

    with step.timed("covariates"):
        edges = keep(network.past_edges(activity, cutoff))
        traits = keep(covariates.profile_traits(profiles, cutoff, settings.regions))
        past = covariates.past_activity(activity, mixtures, topic_count, cutoff)
        graph = network.graph_measures(edges, nodes["user"], settings, keep)
        measured = covariates.user_covariates(nodes["user"], traits, past, graph, cutoff)
        publish(step, schemas.USER_COVARIATES, measured)

    with step.timed("exposures"):
        units = exposures(
            activity,
            originals,
            edges,
            cutoff=cutoff,
            definition=settings.exposure,
            hashtags=plan.hashtags,
            keep=keep,
        )
        publish(step, schemas.EXPOSURES, units)

    with step.timed("phrases"):
        groups = _groups(accounts, traits, plan.phrase_group)
        step.replace(schemas.PHRASES, phrases(originals, groups, plan.phrase_group, settings, seed))

    step.facts |= {
        "exposure": settings.exposure,
        "nodes": numbered.counts | {"topic": topic_count},
        "coherence": model and model.coherence.mean(),
        "perplexity": model and model.perplexity,
    }
    if plan.labels is not None:
        step.facts["nodes"]["label"] = len(plan.labels["key"].unique())
        step.facts["labelled_tweets"] = relations["labelled"].select("src").distinct().count()


def _groups(accounts: DataFrame, traits: DataFrame, attribute: str) -> DataFrame:
    given = accounts.where(F.col("attribute") == attribute).select("user_id", "value")
    if attribute == "region" and given.isEmpty():
        return traits.select("user_id", "region")
    return given
