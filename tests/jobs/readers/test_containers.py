import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile
import zlib

import pytest
import zstandard

from tests.jobs.readers.samples import lines, status

CONTENT = lines(*(status(number, text=f"tweet {number**5}") for number in range(1, 4001)))
CODECS = [
    gzip.compress,
    bz2.compress,
    lambda data: lzma.compress(data, preset=0),
    zstandard.compress,
]


def zipped(method=zipfile.ZIP_DEFLATED, /, **members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(**members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize("compress", CODECS)
def test_compressed_streams_may_be_joined(read, compress):
    found = read(compress(CONTENT[:1000]) + compress(CONTENT[1000:]))
    assert (found.tweets, found.rejects) == (read(CONTENT).tweets, [])


@pytest.mark.parametrize("compress", CODECS)
def test_a_stream_that_ends_early_is_reported(read, compress):
    tally = read(compress(CONTENT) + compress(CONTENT)[:40]).tally
    assert (tally.read, tally.rejected, tally.cut) == (4000, 1, 1)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_every_record_before_a_gzip_cut_is_kept(read, share):
    whole = gzip.compress(CONTENT)
    cut = whole[: int(share * len(whole))]
    sound = zlib.decompressobj(31).decompress(cut).count(b"\n")
    found = read(cut)
    [reject] = found.rejects
    assert (len(found.tweets), reject.record) == (sound, sound + 1)
    assert "ends early" in reject.reason


@pytest.mark.parametrize(
    "pack", [zipped, tarred, lambda **members: gzip.compress(tarred(**members))]
)
def test_archives_hold_mixed_members(read, pack):
    found = read(
        pack(
            README=b"About.\n",
            a=gzip.compress(lines(status(1), b"{oops")),
            b=zipped(c=lines(status(2))),
        )
    )
    assert [tweet.tweet_id for tweet in found.tweets] == ["1", "2"]
    assert [(each.member, each.record) for each in found.rejects] == [("a", 2)]
    assert found.tally.skipped == ["README: neither JSON nor a table of tweets"]


def test_a_cut_tar_keeps_its_earlier_members(read):
    found = read(tarred(a=lines(status(9000)), b=CONTENT)[:700_000])
    assert found.tweets[0].tweet_id == "9000"
    assert len(found.tweets) == CONTENT[: 700_000 - 3 * 512].count(b"\n") + 1
    assert found.tally.cut


def test_tables_and_a_personal_archive_are_read_within_nested_archives(read, data):
    samples = data / "formats"
    mine = {f"data/{path.name}": path.read_bytes() for path in (samples / "archive/data").iterdir()}
    table = gzip.compress((samples / "kaggle-style.csv").read_bytes())
    inner = zipped(**mine, **{"t.csv.gz": table, "__MACOSX/._t.csv.gz": b"\0\5\x16\7"})
    found = read(gzip.compress(tarred(all=inner, book=zipped(**{"xl/workbook.xml": b"<x/>"}))))
    assert (found.tally.formats, found.tally.tweets) == ({"archive", "kaggle"}, 20)
    [skip] = found.tally.skipped
    assert skip.startswith("book: a spreadsheet workbook")


def test_bytes_beyond_damage_are_counted(read):
    noise = random.Random(0).randbytes(8 << 20)
    assert read(gzip.compress(CONTENT) + noise).tally.unread_bytes == len(noise)
    assert read(gzip.compress(CONTENT)[:-100]).tally.unread_bytes == 0


def test_packing_has_a_limit(read):
    content = lines(status(1))
    for _ in range(5):
        content = gzip.compress(content)
    assert "more than 4 layers" in read(content).rejects[0].reason
