"""`spillover build`: from tweets and profiles to the graph, the study and the text's topics."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake, Snapshot
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas import build as schemas
from spillover_graphlib.schemas.ingest import BUILD_INPUTS, DUMP_FILES, PROFILES, SIGHTINGS, TWEETS
from spillover_graphlib.settings import Settings
from spillover_jobs.build import covariates, late_profiles, timeline
from spillover_jobs.build.cutoff import choose_cutoff, kept_cutoff
from spillover_jobs.build.graph import events, interactions, metapaths, network
from spillover_jobs.build.graph.nodes import number_nodes
from spillover_jobs.build.plan import Plan, fingerprint, make_plan, read_labels
from spillover_jobs.build.summary import count_facts, summarise
from spillover_jobs.build.text import topics
from spillover_jobs.build.text.phrases import phrases
from spillover_jobs.ingest.handle_ids import known_ids, with_ids
from spillover_jobs.spark.engine import Engine, start_engine
from spillover_jobs.spark.sizes import extent
from spillover_jobs.spark.transforms import stack
from spillover_jobs.studies.exposures import exposures
from spillover_jobs.studies.questions import write_studies

_SAIL_BYTES = 1 << 30
_SAIL_BYTES_FOR_ROW = 600
_SAIL_BYTES_FOR_STORED_BYTE = 12
_FEW_ROWS_IN_FILE = 5_000
_NODES_IN_BUCKET = 100_000


def build(lake: Lake, settings: Settings, *, new_cutoff: bool = False) -> Result:
    """Build every table from the last ingest, unless the last build has done just that."""
    wanted_topics = bool(settings.build.topics)
    with begin(lake, "build", settings) as step:
        ingested, _ = step.open("ingest")
        labels = read_labels(settings)
        # A build that `forget` has emptied still holds the lake's cutoff.
        builds = (c for c in reversed(lake.commits()) if c.step == "build" and not c.declined)
        last = next(builds, None)
        if new_cutoff and settings.build.cutoff:
            raise InputError(
                "--new-cutoff chooses the cutoff from the data, but build.cutoff names one. "
                "Add --set build.cutoff=null, or leave --new-cutoff out."
            )
        kept = None if new_cutoff else kept_cutoff(last, settings.build)
        cutoff = choose_cutoff(ingested, settings.build, kept)
        step.facts["fingerprint"] = fingerprint(ingested, settings, labels, cutoff.at)
        if last and not last.expired and last.facts.get("fingerprint") == step.facts["fingerprint"]:
            summary = f"The last build is up to date.\n{summarise(last.facts, wanted_topics)}"
            return Result(summary, last.facts, lake.at(last))

        plan = make_plan(ingested, settings.build, labels, cutoff)
        with start_engine(step, memory_to_build(ingested)) as engine:
            _write_tables(engine, ingested, plan)
        versions = {table.name: lake.existing(table).version() for table in schemas.TABLES}
        step.facts |= count_facts(Snapshot(lake, versions), plan)
        return step.commit(summarise(step.facts, wanted_topics))


def memory_to_build(ingested: Snapshot) -> int:
    """About the most bytes that Sail holds, with a margin. Long posts count through their files."""
    tweets, profiles = extent(ingested, TWEETS), extent(ingested, PROFILES)
    by_rows = (tweets.rows + profiles.rows) * _SAIL_BYTES_FOR_ROW
    return _SAIL_BYTES + by_rows + tweets.bytes * _SAIL_BYTES_FOR_STORED_BYTE


def _write_tables(engine: Engine, ingested: Snapshot, plan: Plan) -> None:
    step, keep = engine.step, engine.keep
    settings, seed, cutoff = step.settings.build, step.settings.seed, plan.cutoff.at
    tweets, users, profiles, accounts = (engine.read(table, ingested) for table in BUILD_INPUTS)
    stored = extent(ingested, TWEETS)
    if stored.files > 1 and stored.rows < stored.files * _FEW_ROWS_IN_FILE:
        tweets = keep(tweets)  # Every scan would open a small file for each day again.
    if plan.profiles_by_handle:
        known = known_ids(profiles, engine.read(SIGHTINGS, ingested))
        profiles = keep(with_ids(profiles, known, "user_id"))
    posts = timeline.posts(tweets)

    with step.timed("interactions"):
        acts = interactions.find_acts(posts, ingested, engine)
        engine.replace(schemas.INTERACTION_EDGES, interactions.interaction_edges(acts))

    with step.timed("nodes"):
        account_ids = users.select("user_id")
        if plan.interactions:
            acts = acts.where(F.col("kind").isin(plan.interactions))
            account_ids = account_ids.union(acts.select("target_id"))
        nodes = number_nodes(posts, account_ids, engine)
        activity = keep(timeline.activity(posts, nodes["user"], nodes["tweet"]))
        originals = keep(timeline.originals(posts, nodes["user"], nodes["tweet"]))
        links = None
        if plan.interactions:
            links = keep(interactions.links(acts, posts, nodes["user"], originals))

    with step.timed("graph"):
        engine.replace(schemas.RETWEET_EDGES, timeline.retweet_edges(posts))
        edges = keep(network.past_edges(activity, links, cutoff))
        graph = keep(network.graph_measures(edges, nodes["user"], settings, engine))

    with step.timed("topics"):
        model, scores = topics.fit_topics(originals, cutoff, settings, seed)
        topic_count = model.topics if model else 0
        mixtures = keep(topics.tweet_topics(originals, model, engine))
        described, representatives = topics.describe_topics(model, mixtures)
        engine.replace(schemas.TWEET_TOPICS, mixtures.drop("tweet", "at"))
        step.replace(schemas.TOPIC_SCORES, scores)
        step.replace(schemas.TOPICS, described)
        step.replace(schemas.REPRESENTATIVE_TWEETS, representatives)

    with step.timed("events"):
        relations = events.relations(activity, originals, nodes["hashtag"])
        if links is not None:
            relations |= events.of_interactions(links, plan.interactions)
        relations["about"] = events.about(mixtures, cutoff)
        numbers = engine.spark.range(topic_count)
        nodes["topic"] = numbers.selectExpr("string(id) AS key", "int(id) AS node")
        if plan.labels is not None:
            labels = engine.frame(plan.labels)
            relations["labelled"] = keep(events.labelled(labels, activity, originals))
            nodes["label"] = labels.select("key", F.col("label").alias("node")).distinct()
            step.facts["labelled_tweets"] = relations["labelled"].select("src").distinct().count()
        sizes = {kind: rows.count() for kind, rows in nodes.items()}
        engine.replace(schemas.NODES, stack(nodes, "type"))
        engine.replace(schemas.EVENTS, stack(relations, "relation").drop("fingerprint"))

    with step.timed("meta-paths"):
        buckets = max(4 * engine.cores, sum(sizes.values()) // _NODES_IN_BUCKET)
        paths = metapaths.instances(
            relations, plan.metapaths, buckets=buckets, per_edge=settings.paths_per_edge, seed=seed
        )
        engine.replace(schemas.METAPATH_INSTANCES, paths)

    with step.timed("covariates"):
        late = late_profiles.late_files(tweets, profiles, engine.read(DUMP_FILES, ingested), cutoff)
        profiles = late_profiles.undated(profiles, late) if late else profiles
        regions = keep(covariates.regions(profiles, cutoff, settings.regions, engine))
        ages = covariates.account_ages(profiles, cutoff)
        traits = regions, ages, covariates.profile_counts(profiles, cutoff)
        past = [covariates.past_activity(activity, mixtures, topic_count, cutoff), graph]
        if links is not None:
            past.append(interactions.past_counts(links, plan.interactions, cutoff))
        measured = covariates.user_covariates(nodes["user"], traits, past, cutoff)
        engine.replace(schemas.USER_COVARIATES, measured)

    with step.timed("exposures"):
        units, earlier_posts = exposures(
            activity,
            originals,
            edges,
            links,
            cutoff=cutoff,
            definition=settings.exposure,
            hashtags=plan.hashtags,
            engine=engine,
        )
        engine.replace(schemas.EXPOSURES, units)
        engine.replace(schemas.EARLIER_POSTS, earlier_posts)

    with step.timed("studies"):
        write_studies(engine, ingested, cutoff, plan.interactions)

    with step.timed("phrases"):
        groups = _groups(accounts, regions, plan.phrase_group)
        found = phrases(originals, groups, plan.phrase_group, settings, seed)
        step.replace(schemas.PHRASES, found.toArrow())

    step.facts |= {
        "exposure": settings.exposure,
        "nodes": sizes,
        "late_files": len(late),
        "coherence": model and model.coherence.mean(),
        "perplexity": model and model.perplexity,
    }


def _groups(accounts: DataFrame, regions: DataFrame, attribute: str) -> DataFrame:
    given = accounts.where(F.col("attribute") == attribute).select("user_id", "value")
    return regions if attribute == "region" and given.isEmpty() else given
