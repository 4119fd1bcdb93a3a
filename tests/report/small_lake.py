"""A lake small enough to check by eye, written without Spark, whose users type awkward things.

Accounts 1 to 3 retweet account 0 and each other; 4 retweets 3, 5 retweets 4, and 6 nobody.
"""

from datetime import UTC, datetime, timedelta

from spillover_graphlib.lake import step
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.settings import Settings

START = datetime(2019, 4, 1, tzinfo=UTC)
CUTOFF = START + timedelta(days=3)
IDS = ["9000000000000000001", "007", '@a"<&', "3", "4", "5", "6"]
HANDLES = ["$AAPL_$x^2", "<script>alert(1)</script>", None, "user3", "user4", "user5", "user6"]
LOCATIONS = ["=1+1", "गुवाहाटी, असम", "bell\x07</td>", None, None, None, None]
RETWEETS = [(1, 0), (1, 0), (2, 0), (3, 0), (2, 1), (3, 1), (3, 2), (4, 3), (5, 4)]
"""Retweeter and author, one a day."""


def day(number):
    return START + timedelta(days=number)


def _commit(lake, command, tables, settings=None):
    with step.begin(lake, command, settings or Settings()) as work:
        if command == "build":
            work.open("ingest")
            work.facts["cutoff"] = CUTOFF.isoformat()
        for name, rows in tables.items():
            work.replace(TABLES[name], rows)
        work.commit("")


def _rows(columns, rows):
    return [dict(zip(columns.split(), row, strict=True)) for row in rows]


def ingest(lake, kept=slice(None)):
    tweets = [("original", day(0), ["चुनाव", "$a$"], False), ("original", day(-900), ["old"], True)]
    tweets += [("retweet", day(number), ["चुनाव"], False) for number in range(len(RETWEETS))]
    users = zip(IDS, HANDLES, LOCATIONS, [5000, 10, None, 3, 2, 1, 0], strict=True)
    rejects = [("/dumps/a.json", 7, "not JSON"), ("/dumps/a.json", 3, "not JSON")]
    tables = {
        "tweets": _rows("kind created_at hashtags embedded", tweets[kept]),
        "users": _rows("user_id screen_name location followers", users),
        "dump_files": _rows("path records format", [("a.json", 13, "v1"), ("README", 0, None)]),
        "rejects": _rows("path record reason", rejects),
    }
    _commit(lake, "ingest", tables)


def build(lake, retweets=RETWEETS):
    nodes = [("user", node, key) for node, key in enumerate(IDS)][::-1]
    nodes.append(("hashtag", 0, "चुनाव"))
    events = [("retweeted_account", *pair, day(number)) for number, pair in enumerate(retweets)]
    events += [("used", 2, 0, day(5)), ("used", 0, 0, day(0))]
    covariates = [
        (node, CUTOFF, node < 3, [99, 9, 0][node] if node < 3 else None) for node in range(7)
    ]
    topics = [(0, ["वोट", "poll"], 0.25, 1, 1.0)]
    phrases = [("all", "all", 2, 1, "exit poll", 4, 10), ("party", "-A", 3, 1, "a b c", 2, 5)]
    tables = {
        "nodes": _rows("type node key", nodes),
        "events": _rows("relation src dst at", events),
        "user_covariates": _rows("node as_of has_history followers", covariates[::-1]),
        "topics": _rows("topic keywords coherence tweets share", topics),
        "phrases": _rows("attribute group words rank phrase tweets tweets_read", phrases),
    }
    _commit(lake, "build", tables, Settings().updated({"build.cutoff_quantile": 0.4}))
