"""All that happens before Spark starts."""

import gzip

import pandas as pd
import pytest

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings import Settings
from spillover_jobs.forget.forgotten import Forgotten, account_hash
from spillover_jobs.ingest import decode
from spillover_jobs.ingest.accounts import read_accounts
from spillover_jobs.ingest.inventory import Reading
from spillover_jobs.ingest.job import ingest
from spillover_jobs.ingest.listing import list_files
from spillover_jobs.readers.files import read_file
from spillover_jobs.readers.findings import Findings
from tests.jobs.readers.samples import status


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (gzip.compress(b"\n", mtime=0), "it is empty"),
        (b"Notes.\n", "neither JSON nor a table"),
        (b"who,when,body\nann,2020-01-01,hi\n", "text: 'body', created_at: 'when'"),
    ],
)
def test_input_without_tweets_gets_one_message(lake, dumps, content, message):
    (dumps / "a").write_bytes(content)
    for location in dumps / "a", dumps:
        with pytest.raises(InputError, match=message):
            ingest(lake, Settings(), dumps=[location])
    assert lake.commits() == []


def test_a_named_file_must_be_a_dump_even_beside_others(lake, write):
    with pytest.raises(InputError, match="notes holds no tweets"):
        ingest(lake, Settings(), dumps=[write("a", status(1)), write("notes", b"Hello.")])


@pytest.mark.parametrize(
    ("name", "message"),
    [("nope", "There is no file at"), ("*.gz", "no file at"), ("", "holds no files")],
)
def test_a_missing_path_gets_one_message(lake, dumps, name, message):
    with pytest.raises(InputError, match=message):
        ingest(lake, Settings(), dumps=[dumps / name])


def test_listing_leaves_out_the_lake_hidden_files_and_repeats(lake, tmp_path, dumps, write):
    (tmp_path / "lake").mkdir()
    (tmp_path / "lake" / "report.html").touch()
    (dumps / "loop").symlink_to(dumps)
    paths = [str(write(name, status(1))) for name in ("a[1].json", "b.json", ".b.json.swp")]
    files = list_files([str(tmp_path), paths[0], f"{dumps}/*.json"], lake)
    assert [(file.path, file.named) for file in files] == [(paths[0], True), (paths[1], False)]


def test_spans_of_a_large_file_give_the_same_rows_and_lines(lake, write, monkeypatch):
    monkeypatch.setattr(decode, "SPAN_BYTES", 1000)
    records = [
        b"{cut" if n % 7 == 0 else status(n, text="x" * (n % 5 * 400 + 1)) for n in range(1, 60)
    ]
    [file] = list_files([str(write("big", *records))], lake)
    pieces = decode.pieces_of(Reading(file, "", "{}"))
    whole, parts = Findings(), Findings()
    read_file(file.path, Settings(), whole)
    for piece in pieces:
        read_file(file.path, Settings(), parts, piece.span)
    assert len(pieces) > 20
    assert (parts.tweets, parts.rejects) == (whole.tweets, whole.rejects)
    tasks = decode.share_out(pieces, most=3)
    assert (len(tasks), sorted(piece for task in tasks for piece in task)) == (3, sorted(pieces))


@pytest.mark.parametrize(
    ("id_and_day", "is_split"),
    [("{},2019-04-11", True), ("8.0E+17,2019-04-11", False), ("{},04/{}/2019", False)],
)
def test_a_large_table_is_split_between_rows_unless_they_depend_on_each_other(
    lake, write, monkeypatch, id_and_day, is_split
):
    monkeypatch.setattr(decode, "SPAN_BYTES", 3000)
    lookalike = '"a\nb,7,2019-04-11,bob\nc"'
    rows = [
        f"{lookalike if n % 50 else ''},{id_and_day.format(n, n // 40 + 1)},ann".encode()
        for n in range(600)
    ]
    [file] = list_files([str(write("big", b"\xef\xbb\xbftext,id,created,screenName", *rows))], lake)
    pieces, whole, parts = decode.pieces_of(Reading(file, "", "{}")), Findings(), Findings()
    read_file(file.path, Settings(), whole)
    for piece in pieces:
        read_file(file.path, Settings(), parts, piece.span)
    assert (len(pieces) > 5, len(whole.tweets)) == (is_split, 588)
    assert (parts.tweets, parts.rejects) == (whole.tweets, whole.rejects)


def test_accounts_become_one_row_for_each_value(tmp_path):
    path = tmp_path / "accounts.csv"
    path.write_text("User ID;Party;rank;value\nx1;BJP;3;\n2;;;left\n2;;;left\n3;INC;1;right\n")
    rows = read_accounts(path, Settings().read, Forgotten([account_hash("3")]))[0].to_pylist()
    assert [tuple(row.values()) for row in rows] == [
        ("1", "party", "BJP", "category"),
        ("1", "rank", "3", "quantity"),
        ("2", "value", "left", "category"),
    ]


def test_accounts_may_not_contradict_themselves():
    frame = pd.DataFrame({"user_id": ["1", "1"], "party": ["a", "b"]})
    with pytest.raises(InputError, match="account 1 more than one party"):
        read_accounts(frame, Settings().read, Forgotten([]))
