"""Each table against a slow, obvious version."""

from collections import Counter, defaultdict
from statistics import fmean, multimode

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components

from spillover_graphlib.schemas.build import RELATIONS, TABLES


def rows(world, table):
    return world.result.tables.read(table).to_pylist()


def seen(world):
    return [tweet for tweet in world.tweets if not tweet["embedded"]]


def original_of(tweet):
    return tweet["retweeted_tweet_id"] or tweet["tweet_id"]


def is_own(tweet):
    return tweet["kind"] != "retweet" and "RT @" not in tweet["text"]


def pairs(tweets):
    return [
        (tweet["user_id"], tweet["retweeted_user_id"])
        for tweet in tweets
        if tweet["retweeted_user_id"] not in (None, tweet["user_id"])
    ]


def past(world):
    return [tweet for tweet in seen(world) if tweet["created_at"] < world.cutoff]


def first_copies(world):
    latest_first = sorted(seen(world), key=lambda tweet: tweet["created_at"], reverse=True)
    return {original_of(tweet): tweet for tweet in latest_first}


def events_by_key(world):
    def key(event, end, index):
        return world.keys[RELATIONS[event["relation"]][index], event[end]]

    return Counter(
        (event["relation"], key(event, "src", 0), key(event, "dst", 1), event["at"])
        for event in rows(world, "events")
    )


def paths_by_key(world):
    return Counter(
        (
            path["metapath"],
            *(
                world.keys[kind, path[place]]
                for kind, place in zip(
                    path["metapath"].split("-"), ("src", "via", "dst"), strict=True
                )
            ),
            path["at"],
            path["choices"],
        )
        for path in rows(world, "metapath_instances")
    )


def test_retweet_edges(world):
    times = defaultdict(list)
    for tweet in world.tweets:
        for pair in pairs([tweet]):
            times[pair].append(tweet["created_at"])
    expected = sorted((*pair, len(at), min(at), max(at)) for pair, at in times.items())
    assert sorted(tuple(row.values()) for row in rows(world, "retweet_edges")) == expected
    assert world.result.facts["edges"] == len(expected)


def test_nodes_are_dense_and_complete(world):
    users = {row["user_id"] for row in world.tweets + world.profiles}
    expected = {
        "user": users | {author for _, author in pairs(world.tweets)},
        "tweet": set(first_copies(world)),
        "hashtag": {hashtag for tweet in seen(world) for hashtag in tweet["hashtags"]},
        "topic": {"0", "1", "2"},
        "label": {"function=attack", "policy=0", "policy=1"},
    }
    for kind, nodes in world.result["nodes"].groupby("type"):
        assert sorted(nodes["node"]) == list(range(len(expected[kind])))
        assert set(nodes["key"]) == expected[kind]
    assert world.result.facts["nodes"] == {kind: len(keys) for kind, keys in expected.items()}


def test_events(world):
    expected, labelled = [], {}
    topics = {row["tweet_id"]: row["topic"] for row in rows(world, "tweet_topics")}
    for tweet in seen(world):
        user, at = tweet["user_id"], tweet["created_at"]
        expected += [("used", user, hashtag, at) for hashtag in tweet["hashtags"]]
        expected += [("retweeted_account", *pair, at) for pair in pairs([tweet])]
        if tweet["kind"] == "retweet":
            expected.append(("retweeted", user, original_of(tweet), at))
        for number in {int(tweet["tweet_id"][1:]), int(original_of(tweet)[1:])} & {*range(200)}:
            for label in [f"policy={number % 2}"] + ["function=attack"] * (number % 3 > 0):
                edge = ("labelled", original_of(tweet), label)
                labelled[edge] = min(at, labelled.get(edge, at))
    for key, tweet in first_copies(world).items():
        at = tweet["created_at"]
        expected.append(("posted", tweet["retweeted_user_id"] or tweet["user_id"], key, at))
        expected += [("tagged", key, hashtag, at) for hashtag in tweet["hashtags"]]
        expected.append(("about", key, str(topics[key]), max(at, world.cutoff)))
    expected += [(*edge, at) for edge, at in labelled.items()]
    assert events_by_key(world) == Counter(expected)


def test_paths_follow_events_and_every_first_edge_draws_its_share(world):
    steps = defaultdict(dict)
    for relation, src, dst, at in sorted(events_by_key(world), key=lambda e: e[3], reverse=True):
        kinds = RELATIONS[relation]
        steps[kinds, src][dst] = at
        if kinds[0] != kinds[1]:
            steps[kinds[::-1], dst][src] = at
    possible, wanted = set(), Counter()
    for metapath in world.result.facts["metapaths"]:
        one, two, three = metapath.split("-")
        starts = [(src, ends) for (kinds, src), ends in steps.items() if kinds == (one, two)]
        for src, via, since in ((src, *end) for src, ends in starts for end in ends.items()):
            partners = dict(steps.get(((two, three), via), {}))
            if one == three:
                partners.pop(src, None)
            at = max(since, min(partners.values(), default=since))
            known = [dst for dst in partners if partners[dst] <= at]
            possible |= {(metapath, src, via, dst, at, len(known)) for dst in known}
            wanted[metapath, src, via] = min(3, len(known))
    paths = paths_by_key(world)
    assert set(paths) <= possible
    assert paths.total() == len(paths)
    assert Counter(path[:3] for path in paths) == wanted
    assert len({path[0] for path in paths}) == 7


def test_profile_and_activity_covariates(world):
    def mean(tweets):
        scores = [tweet["sentiment"] for tweet in tweets if tweet["sentiment"] is not None]
        return pytest.approx(fmean(scores), abs=1e-8) if scores else None

    def commonest(values):
        return min(multimode(value for value in values if value), default=None)

    counts = ("followers", "friends", "listed", "statuses", "verified")
    mixtures = {row["tweet_id"]: row["mixture"] for row in rows(world, "tweet_topics")}
    edges = pairs(past(world))
    for row in rows(world, "user_covariates"):
        user = row["user_id"]
        tweets = [tweet for tweet in past(world) if tweet["user_id"] == user]
        own = list(filter(is_own, tweets))
        retweets = [tweet for tweet in tweets if tweet["kind"] == "retweet"]
        profiles = [profile for profile in world.profiles if profile["user_id"] == user]
        dated = [
            (profile["profile_at"], *(profile[name] for name in counts))
            for profile in profiles
            if (profile["profile_at"] or world.cutoff) < world.cutoff
        ]
        has_history = bool(tweets or dated or any(user in edge for edge in edges))
        activity = {
            "tweets": len(own),
            "retweets": len(retweets),
            "hashtags": sum(len(tweet["hashtags"]) for tweet in tweets),
            "times_retweeted": sum(author == user for _, author in edges),
            "in_degree": sum(author == user for _, author in set(edges)),
            "out_degree": sum(retweeter == user for retweeter, _ in set(edges)),
        }
        shares = [mixtures[original_of(tweet)] for tweet in tweets]
        expected = {
            "as_of": world.cutoff,
            "has_history": has_history,
            "lang": commonest(tweet["lang"] for tweet in tweets),
            "source": commonest(tweet["source"] for tweet in tweets),
            "mean_sentiment": mean(own),
            "retweeted_sentiment": mean(retweets),
            "topics": pytest.approx(list(np.mean(shares, axis=0))) if shares else None,
        }
        expected |= activity if has_history else dict.fromkeys(activity)
        expected |= zip(counts, max(dated, default=[None] * 6)[1:], strict=True)
        for profile in profiles[:1]:
            regions = {"Guwahati, Assam": "India: north-east", "Chennai": "India: south"}
            age = (world.cutoff - profile["account_created_at"]) / pd.Timedelta(days=1)
            expected["region"] = regions.get(profile["location"])
            expected["account_age_days"] = pytest.approx(age)
        assert {name: row[name] for name in expected} == expected
        assert world.keys["user", row["node"]] == user
    assert len(rows(world, "user_covariates")) == world.result.facts["nodes"]["user"]


def test_pagerank_and_components(world):
    edges = set(pairs(past(world)))
    users = sorted({user for edge in edges for user in edge})
    linked = np.array([[(src, dst) in edges for dst in users] for src in users], dtype=float)
    rank = np.ones(len(users))
    for _ in range(10):
        rank = 0.15 + 0.85 * rank @ (linked / linked.sum(axis=1, keepdims=True).clip(1))
    count, labels = connected_components(linked, directed=False)
    found = world.result["user_covariates"].dropna(subset="pagerank").sort_values("user_id")
    assert count > 1
    assert list(found["user_id"]) == users
    assert list(found["pagerank"]) == pytest.approx(rank / rank.mean(), abs=1e-6)
    assert list(found["component"]) == [users[list(labels).index(label)] for label in labels]
    assert list(found["component_size"]) == list(np.bincount(labels)[labels])


@pytest.mark.parametrize("name", ["world", "other_future"])
def test_exposures(name, request):
    world = request.getfixturevalue(name)
    edges = set(pairs(past(world)))
    later = [tweet for tweet in seen(world) if tweet["created_at"] >= world.cutoff]
    written = {tweet["tweet_id"]: tweet for tweet in world.tweets if tweet["kind"] != "retweet"}
    posts = [
        tweet
        for key, tweet in first_copies(world).items()
        if written.get(key, tweet)["created_at"] >= world.cutoff
    ]

    def earlier(tweets, hashtag, at):
        return [t for t in tweets if hashtag in t["hashtags"] and t["created_at"] < at]

    expected = {}
    expected_earlier = {}
    for tweet in (t for t in world.tweets if not t["embedded"]):
        user, at = tweet["user_id"], tweet["created_at"]
        sources = {author for retweeter, author in edges if retweeter == user}
        near = sources | {retweeter for retweeter, author in edges if author == user}
        for hashtag in tweet["hashtags"] * (is_own(tweet) and tweet["sentiment"] is not None):
            if name == "other_future" and hashtag not in ("vote", "चुनाव"):
                continue
            adopters = {t["user_id"] for t in earlier(later, hashtag, at) if t["kind"] == "retweet"}
            posters = {t["retweeted_user_id"] or t["user_id"] for t in earlier(posts, hashtag, at)}
            treated = user in adopters if name == "world" else bool(sources & posters)
            share = len(near & adopters) / len(near) if near else None
            unit = (tweet["tweet_id"], user, hashtag, at, treated, share, tweet["sentiment"])
            exposing = [t for t in later if t["kind"] == "retweet" and t["user_id"] == user]
            if name == "other_future":
                exposing = [t for t in posts if (t["retweeted_user_id"] or t["user_id"]) in sources]
            first = min(
                (t["created_at"] for t in exposing if hashtag in t["hashtags"]), default=None
            )
            if at >= world.cutoff:
                expected[f"{tweet['tweet_id']}#{hashtag}"] = (*unit, first)
            else:
                expected_earlier[tweet["tweet_id"], hashtag] = (user, at, tweet["sentiment"], first)

    found = rows(world, "exposures")
    assert all(world.keys["user", row.pop("node")] == row["user_id"] for row in found)
    assert len(found) == len(expected) == world.result.facts["units"]
    assert {row.pop("unit_id"): tuple(row.values()) for row in found} == expected
    earlier_posts = rows(world, "earlier_posts")
    assert all(world.keys["user", row.pop("node")] == row["user_id"] for row in earlier_posts)
    assert len(earlier_posts) == len(expected_earlier) > 20
    assert {
        (row.pop("tweet_id"), row.pop("hashtag")): tuple(row.values()) for row in earlier_posts
    } == expected_earlier
    treated = sum(unit[4] for unit in expected.values())
    assert 20 < treated == world.result.facts["treated_units"] < len(expected) - 20


def test_a_hashtag_without_units_is_named(other_future):
    assert "No unit has #absent;" in other_future.result.summary


def test_topic_tables_agree(world):
    topics = world.result["topics"].sort_values("topic")
    tweets, scores = world.result["tweet_topics"], world.result["topic_scores"]
    assert sorted({word[:4] for word in words}.pop() for words in topics["keywords"]) == [
        "army",
        "farm",
        "jobs",
    ]
    assert list(scores[scores["chosen"]]["coherence"]) == [
        scores.query("repeats == 0")["coherence"].max()
    ]
    assert list(topics["tweets"]) == list(np.bincount(tweets["topic"]))
    assert topics["share"].sum() == pytest.approx(1)
    assert list(tweets["topic"]) == list(tweets["mixture"].map(np.argmax))
    ranked = tweets.sort_values(["weight", "tweet_id"], ascending=[False, True])
    best = ranked.drop_duplicates(["topic", "weight"]).groupby("topic").head(5)
    found = world.result["representative_tweets"].sort_values(["topic", "rank"])
    assert list(found["tweet_id"]) == list(best.sort_values("topic", kind="stable")["tweet_id"])


def test_phrases(world):
    texts = defaultdict(list)
    for tweet in first_copies(world).values():
        party = world.parties.get(tweet["retweeted_user_id"] or tweet["user_id"])
        for group in {"all", party or "all"} if "RT @" not in tweet["text"] else ():
            texts[group].append(tweet["text"].split())
    found = world.result["phrases"].sort_values("rank")
    assert set(found["group"]) == {"all", "A", "B"}
    for (group, length), listed in found.groupby(["group", "words"]):
        counts = Counter(
            phrase
            for words in texts[group]
            for phrase in {" ".join(words[at : at + length]) for at in range(7 - length)}
        )
        expected = sorted((-count, phrase) for phrase, count in counts.items() if count > 1)[:20]
        assert list(zip(-listed["tweets"], listed["phrase"], strict=True)) == expected
        assert set(listed["tweets_read"]) == {len(texts[group])}


def test_later_activity_text_and_profiles_change_no_covariate(world, other_future):
    one, other = (
        each.result["user_covariates"].drop(columns="node").set_index("user_id").sort_index()
        for each in (world, other_future)
    )
    assert one["has_history"].sum() > 100
    pd.testing.assert_frame_equal(one, other, check_exact=True)


@pytest.mark.parametrize(("by_key", "time"), [(events_by_key, 3), (paths_by_key, 4)])
def test_the_past_does_not_depend_on_the_future(world, other_future, by_key, time):
    one, other = (
        sorted(row for row in by_key(each).elements() if row[time] < world.cutoff)
        for each in (world, other_future)
    )
    assert len(one) > 500
    assert one == other


def test_row_order_spark_and_graphframes_change_no_table(world, build_world, spark):
    again = build_world(1, order=-1, on_spark=True, small_graph_edges=0)
    for table in TABLES:
        assert sorted(map(repr, rows(again, table))) == sorted(map(repr, rows(world, table)))
