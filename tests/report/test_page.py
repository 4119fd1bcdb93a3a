import html
import io
import re
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from spillover.reporting.page import report
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.lake import step, storage
from spillover_graphlib.settings import Settings
from tests.report import small_lake


def page_of(lake):
    return Path(report(lake, Settings()).facts["path"]).read_text("utf-8")


def words(page):
    body = page.partition("<body>")[2]
    return " ".join(
        html.unescape(re.sub("</?code>|(<[^>]+>)", lambda m: " " * bool(m[1]), body)).split()
    )


def saved(page, name):
    return b64decode(re.search(f'download="{name}" href="[^"]+base64,([^"]+)"', page)[1])


def table(page, name):
    return pd.read_csv(io.BytesIO(saved(page, f"{name}.csv")), keep_default_na=False)


def labels(page, name):
    svg = ElementTree.fromstring(saved(page, f"{name}.svg"))
    return [text.text for text in svg.iterfind(".//{*}text")]


@pytest.fixture(scope="module")
def page(pristine):
    return page_of(pristine)


def test_counts_are_those_of_the_lake(page):
    text = words(page)
    assert "tweets 10 of them retweets 9 accounts 7 hashtags 2" in text
    assert "13 records in 1 file" in text
    assert "1 tweet seen only inside" in text
    assert "The graph has 8 edges" in text
    assert "No question has been asked" in text
    assert table(page, "data-unreadable-records").values.tolist() == [["not JSON", 2, "a.json", 3]]
    hubs = table(page, "data-most-retweeted-accounts")
    assert hubs["Retweets"].tolist() == [4, 2, 1, 1, 1]
    assert hubs["Retweeters"].tolist() == [3, 2, 1, 1, 1]
    assert labels(page, "data-top-hashtags")[:4] == ["#चुनाव", "#$a$", "10", "1"]


def test_users_text_stays_text(page):
    assert "<script" not in page
    assert "<b>" not in page
    assert "<script>alert(1)</script>" in words(page)
    assert "$AAPL_$x^2" in labels(page, "data-the-graph-s-core")
    hubs = table(page, "data-most-retweeted-accounts")
    assert hubs["Account"][2] == "'@a\"<&"


def test_no_accounts_location_is_given(page):
    assert [place for place in ("=1+1", "गुवाहाटी", "bell") if place in words(page)] == []


def test_changed_settings_come_first(page):
    first = table(page, "settings-settings").iloc[0].tolist()
    assert first == ["build", "build.cutoff_quantile", "0.4", "0.3"]


def test_the_same_lake_gives_the_same_page(page, built):
    assert page_of(built) == page


def test_answers_come_first_from_the_last_run_of_each_name(built, ask):
    ask(built, "tweets", 1)
    ask(built, "tweets", 2)
    ask(built, "trial", 3)
    page = page_of(built)
    text = words(page)
    assert "Found 1" not in text
    order = ["Found 2 in tweets", "Found 3 in trial", "The data", "Effects of", "Table versions"]
    assert sorted(order, key=text.index) == order
    assert text.count("The method of effects.") == 1
    assert "Out of date" not in text
    assert "10,000" in labels(page, "effects-trial-a-chart")


def test_says_why_a_question_was_declined(built, ask):
    ask(built, "tweets", 1)
    for name in ("tweets", "trial"):
        with pytest.raises(Unanswerable):
            ask(built, name)
    text = words(page_of(built))
    assert "This is an earlier run; the last was declined. Too few authors. Found 1" in text
    assert "trial The data could not answer this question. Too few authors." in text


def test_says_when_a_run_is_out_of_date(built, ask):
    ask(built, "tweets", 1)
    ask(built, "own", 2, own_table=True)
    small_lake.ingest(built)
    assert "Run spillover build and spillover effects again. Found 1" in words(page_of(built))
    small_lake.build(built, retweets=[])
    text = words(page_of(built))
    assert "rebuilt since. Run spillover effects again. Found 1" in text
    assert "Effects: own Found 2" in text
    assert "ingested since" not in text
    assert "no network to show" in text


def test_shows_whichever_parts_have_run(lake, ask):
    with pytest.raises(InputError, match="nothing to report"):
        report(lake, Settings())
    ask(lake, "own", 2, own_table=True)
    assert report(lake, Settings()).facts["parts"] == ["Effects"]
    small_lake.ingest(lake)
    assert report(lake, Settings()).facts["parts"] == ["Data", "Effects"]


@pytest.mark.parametrize(("tweets", "edges"), [(0, 0), (1, 1)])
def test_the_least_data_still_makes_a_page(lake, tweets, edges):
    small_lake.ingest(lake, slice(tweets))
    small_lake.build(lake, small_lake.RETWEETS[:edges])
    text = words(page_of(lake))
    assert f"tweets {tweets} of them retweets 0" in text
    assert ("The 2 accounts in the largest piece" in text) == bool(edges)


def test_methods_define_the_outcome_and_the_treatment(page):
    methods = words(page).rpartition("Methods")[2]
    assert "compound score of VADER" in methods
    assert "cutoff, 2019-04-04 00:00 UTC" in methods
    assert "its author had retweeted a tweet with that hashtag" in methods


def test_a_step_stands_for_the_tables_that_it_wrote(built, ask):
    ask(built, "tweets", -0.5)
    page = page_of(built)
    assert table(page, "settings-table-versions")["Read"].tolist() == [
        "",
        "ingest",
        "ingest, build",
    ]
    assert "null" not in table(page, "settings-settings")["Value"].tolist()
    assert "Found −0.5 in" in words(page)


def test_a_page_that_overlapped_a_forget_is_written_again(built, monkeypatch):
    pages, write = [], storage.write_bytes

    def forget_meanwhile(path, content):
        if not pages:
            with step.begin(built, "forget", Settings()) as forgetting:
                forgetting.commit("")
        pages.append(content)
        write(path, content)

    monkeypatch.setattr(storage, "write_bytes", forget_meanwhile)
    report(built, Settings())
    assert len(pages) == 2
