"""`spillover build`: from tweets and profiles to the graph, the study and the text's topics."""

from functools import partial

import polars as pl

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake, Snapshot
from spillover_graphlib.lake.step import Step, begin
from spillover_graphlib.schemas import build as schemas
from spillover_graphlib.schemas.ingest import BUILD_INPUTS
from spillover_graphlib.settings import Settings
from spillover_jobs.build import covariates, timeline
from spillover_jobs.build.cutoff import choose_cutoff, kept_cutoff
from spillover_jobs.build.graph import events, network
from spillover_jobs.build.graph.metapaths import write_instances
from spillover_jobs.build.graph.nodes import number_nodes, with_node
from spillover_jobs.build.plan import Plan, fingerprint, make_plan, read_labels
from spillover_jobs.build.summary import count_facts, summarise
from spillover_jobs.build.text import topics
from spillover_jobs.build.text.phrases import phrases
from spillover_jobs.build.writer import Keep, scratch
from spillover_jobs.ingest.handles import known_ids, with_ids
from spillover_jobs.scans import Scan
from spillover_jobs.studies.exposures import write_exposures


def build(lake: Lake, settings: Settings, *, new_cutoff: bool = False) -> Result:
    """Build every table from the last ingest, unless the last build has done just that."""
    wanted_topics = bool(settings.build.topics)
    with begin(lake, "build", settings) as step:
        ingested, _ = step.open("ingest")
        labels = read_labels(settings)
        last = lake.last("build")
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
        with scratch(step) as keep:
            _write_tables(step, ingested, plan, keep)
        versions = {table.name: lake.existing(table).version() for table in schemas.TABLES}
        step.facts |= count_facts(Snapshot(lake, versions), plan)
        return step.commit(summarise(step.facts, wanted_topics))


def _write_tables(step: Step, ingested: Snapshot, plan: Plan, keep: Keep) -> None:
    settings, seed, cutoff = step.settings.build, step.settings.seed, plan.cutoff.at
    tweets, users, profiles, accounts = (Scan.of(ingested, table) for table in BUILD_INPUTS)
    keep.tasks.expect(max(tweets.rows, profiles.rows))
    if plan.profiles_by_handle:
        profiles = profiles.then(partial(with_ids, known=known_ids(keep.tasks, ingested)))
    if plan.late_files:
        profiles = profiles.then(partial(covariates.undated, plan.late_files))

    with step.timed("nodes"):
        nodes = number_nodes(tweets, users, keep)
        with_user = partial(with_node, nodes=nodes["user"], key="user_id", name="user", keep=keep)
        with_author = partial(with_user, key="author_id", name="author")
        originals = timeline.originals(tweets, nodes["tweet"], keep)

    with step.timed("retweet graph"):
        retweets = keep.stacked(timeline.retweets_of_others(tweets))
        timeline.write_retweet_edges(retweets, keep)
        retweets = with_user(with_author(retweets.select("user_id", "author_id", "at")))
        edges = network.past_edges(retweets, cutoff, keep)
        links = network.neighbours(edges, keep)
        graph = network.graph_measures(edges, links, nodes["user"], settings, keep)

    with step.timed("topics"):
        model, scores = topics.fit_topics(originals, cutoff, settings, seed, keep.tasks)
        topic_count = model.topics if model else 0
        mixtures = keep.stacked(topics.tweet_topics(originals, model))
        described, representatives = topics.describe_topics(model, mixtures, keep.tasks)
        keep.stacked(mixtures, into=schemas.TWEET_TOPICS)
        step.replace(schemas.TOPIC_SCORES, scores)
        step.replace(schemas.TOPICS, described)
        step.replace(schemas.REPRESENTATIVE_TWEETS, representatives)

    with step.timed("events"):
        posts = timeline.activity(tweets, nodes["tweet"], mixtures, cutoff, keep)
        activity = with_user(posts.without("mixture", "lang", "source"))
        authored = with_author(originals.without("text", "pasted"))
        relations = events.relations(activity, originals, authored, retweets, nodes["hashtag"])
        relations["about"] = events.about(mixtures, topic_count, cutoff)
        numbers = pl.int_range(topic_count, eager=True)
        nodes["topic"] = keep.rows(pl.DataFrame({"key": numbers.cast(str), "node": numbers}))
        if plan.labels is not None:
            labels = pl.DataFrame(plan.labels.to_pydict()).cast({"label": pl.Int32})
            relations["labelled"] = events.labelled(labels, activity, originals, keep)
            nodes["label"] = keep.rows(labels.select("key", node="label").unique())
            labelled = relations["labelled"].rows.select("tweet").whole()
            step.facts["labelled_tweets"] = labelled.n_unique()
        events.write_graph(nodes, relations, keep)

    with step.timed("meta-paths"):
        per_edge = settings.paths_per_edge
        write_instances(relations, plan.metapaths, keep, per_edge=per_edge, seed=seed)

    with step.timed("covariates"):
        measured = covariates.write_covariates(
            nodes["user"],
            profiles,
            posts,
            graph,
            keep,
            cutoff=cutoff,
            topics=topic_count,
            regions=settings.regions,
        )

    with step.timed("exposures"):
        write_exposures(
            activity,
            authored,
            edges,
            links,
            cutoff=cutoff,
            definition=settings.exposure,
            hashtags=plan.hashtags,
            keep=keep,
        )

    with step.timed("phrases"):
        groups = _groups(accounts, measured, plan.phrase_group)
        found = phrases(originals, groups, plan.phrase_group, settings, seed, keep)
        step.replace(schemas.PHRASES, found)

    step.facts |= {
        "exposure": settings.exposure,
        "nodes": {kind: rows.rows for kind, rows in nodes.items()},
        "coherence": model and model.coherence.mean(),
        "perplexity": model and model.perplexity,
    }


def _groups(accounts: Scan, covariates: Scan, attribute: str) -> Scan:
    given = accounts.where(pl.Series([attribute]), "attribute")
    if attribute == "region" and given.select("attribute").whole().is_empty():
        return covariates.select("user_id", "region").then(
            lambda rows: rows.select("user_id", group="region")
        )
    return given.then(lambda rows: rows.select("user_id", group="value"))
