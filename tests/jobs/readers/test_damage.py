"""Damage never alters a tweet, costs only the part that holds it, and is always reported."""

import bz2
import gzip
import io
import lzma
import random
import struct
import tarfile
import zipfile
import zlib

import inflate64
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

import spillover
from spillover_graphlib.errors import InputError
from tests.jobs.readers.samples import lines, status
from tests.jobs.readers.test_containers import tarred, zipped

CODECS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": zstandard.ZstdCompressor(write_checksum=True).compress,
}
KEEP_THE_REST = {"ingest.max_rejected_share": 1}
HEADER = b"id,created,screenName,text\n"


def text_of(number):
    return f"tweet {number**7:x} of the day"


def tweets(numbers):
    return lines(*(status(number, text=text_of(number)) for number in numbers))


def rows(numbers):
    return "".join(f"{n},2019-04-11,ann,{text_of(n)}\n" for n in numbers).encode()


def flipped(content, at, bit=3):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


def unaltered(found):
    """The tweets' numbers."""
    assert all(tweet.text == text_of(int(tweet.tweet_id)) for tweet in found.tweets)
    return [int(tweet.tweet_id) for tweet in found.tweets]


def ingested(tmp_path, content, settings=KEEP_THE_REST):
    (tmp_path / "dump").write_bytes(content)
    spillover.ingest([tmp_path / "dump"], lake=tmp_path / "lake", settings=settings)
    lake = spillover.open_lake(tmp_path / "lake")
    stored = lake.read("tweets").to_pylist()
    assert all(row["text"] == text_of(int(row["tweet_id"])) for row in stored)
    return sorted(int(row["tweet_id"]) for row in stored), lake.read("rejects").to_pylist()


class Unseekable(io.BytesIO):
    def seek(self, *_):
        raise OSError


def zip_of(parts, method=zipfile.ZIP_DEFLATED, buffer=io.BytesIO, long=False):
    with zipfile.ZipFile(target := buffer(), "w", method) as archive:
        for at, part in enumerate(parts):
            with archive.open(f"part{at}", "w", force_zip64=long) as entry:
                entry.write(part)
    return target.getvalue()


def deflate64_zip(content):
    deflater = inflate64.Deflater()
    data = deflater.deflate(content) + deflater.flush()
    facts = struct.pack(
        "<5H3L2H", 21, 0, 9, 0, 33, zlib.crc32(content), len(data), len(content), 1, 0
    )
    entry = b"PK\3\4" + facts + b"a" + data
    index = b"PK\1\2\x15\0" + facts + bytes(14) + b"a"
    return entry + index + b"PK\5\6" + struct.pack("<4x2H2L2x", 1, 1, len(index), len(entry))


THIRDS = [range(1, 31), range(31, 61), range(61, 91)]
PARTS = list(map(tweets, THIRDS))
CONTAINERS = {
    **{name: b"".join(map(compress, PARTS)) for name, compress in CODECS.items()},
    "zip": zip_of(PARTS),
    "stored zip": zip_of(PARTS, zipfile.ZIP_STORED),
    "streamed zip": zip_of(PARTS, buffer=Unseekable),
    "zip64": zip_of(PARTS, long=True),
    "bz2 zip": zip_of(PARTS, zipfile.ZIP_BZIP2),
    "lzma zip": zip_of(PARTS, zipfile.ZIP_LZMA),
    "joined zips": b"".join(zip_of([part]) for part in PARTS),
    "joined deflate64": b"".join(map(deflate64_zip, PARTS)),
    "joined tgz": b"".join(gzip.compress(tarred(a=part)) for part in PARTS),
    "tar of gzip": tarred(**{f"n{at}": gzip.compress(part) for at, part in enumerate(PARTS)}),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_sound_containers_give_everything(read, name):
    found = read(CONTAINERS[name])
    assert (unaltered(found), found.rejects) == (list(range(1, 91)), [])


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_flipped_bit_costs_at_most_its_own_part(read, name):
    content, rng = CONTAINERS[name], random.Random(0)
    near_the_end = range(len(content) - 12, len(content))
    for at in [*range(4), *rng.sample(range(4, len(content)), 30), *near_the_end]:
        found = read(flipped(content, at, rng.randrange(8)))
        kept = set(unaltered(found))
        assert sum(kept.issuperset(third) for third in THIRDS) >= 2, at
        assert len(kept) == 90 or found.rejects, at


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_cut_keeps_all_that_came_before_it(read, name):
    content, most = CONTAINERS[name].rstrip(b"\0"), 0
    for at in range(50, len(content), len(content) // 23):
        kept = unaltered(read(content[:at]))
        assert kept == list(range(1, len(kept) + 1))
        assert len(kept) >= most, at
        most = len(kept)
    assert most >= 60


@pytest.mark.parametrize("after", [b"", bytes(5000), gzip.compress(tweets([5000]))])
def test_a_collector_that_was_killed_keeps_what_it_wrote(read, after):
    cut = gzip.compress(tweets(range(1, 900)))[:9000]
    sound = zlib.decompressobj(31).decompress(cut).count(b"\n")
    found = read(cut + after)
    assert unaltered(found) == [*range(1, sound + 1), *([5000] if any(after) else [])]
    assert (len(found.rejects), found.tally.unread_bytes) == (1, 0)


def test_a_compressed_file_within_a_damaged_one_is_not_taken_for_its_end(read):
    inner = tarred(a=PARTS[0], b=gzip.compress(PARTS[1]))
    outer = gzip.compress(inner, compresslevel=0)
    assert 1 not in unaltered(read(flipped(outer, outer.index(b"of the day"))))
    assert unaltered(read(outer[:-3000])) == list(range(1, 61))


@pytest.mark.parametrize(
    "content",
    [
        tweets(range(1, 401)),
        HEADER + rows(range(1, 401)),
        tarred(**{f"n{n}": HEADER + rows(range(n, n + 10)) for n in range(1, 401, 10)}),
    ],
    ids=["json", "csv", "tar"],
)
def test_blocks_that_end_anywhere_are_read_on_after_a_damaged_one(read, content):
    step = len(content) // 10 + 1
    blocks = [gzip.compress(content[at : at + step]) for at in range(0, len(content), step)]
    blocks[4] = flipped(blocks[4], len(blocks[4]) - 6)
    found = read(b"".join(blocks))
    assert 345 <= len(unaltered(found)) <= 361
    assert found.tally.cut


@pytest.mark.parametrize("header", [b"", HEADER], ids=["json", "csv"])
def test_damage_at_the_start_is_not_taken_for_another_kind_of_file(read, header):
    content = header + (rows if header else tweets)(range(1, 9000))
    packed = gzip.compress(content, compresslevel=0)
    found = read(packed[:15] + bytes(300_000) + packed[300_015:])
    assert (found.tweets, found.tally.cut, found.tally.skipped) == ([], 1, [])


def test_ingest_keeps_nothing_under_a_failed_checksum(tmp_path):
    """The damaged member gives several batches before its checksum is reached."""
    large = gzip.compress(HEADER + rows(range(100, 40_000)), compresslevel=0)
    damaged = flipped(large, large.index(b"of the day"))
    content = b"".join((gzip.compress(HEADER + rows([1])), damaged, gzip.compress(rows([2]))))
    with pytest.raises(InputError, match="unreadable"):
        ingested(tmp_path, content, {})
    kept, [reject] = ingested(tmp_path, content)
    assert kept == [1, 2]
    assert "damaged" in reject["reason"]


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("bad", [0, 1, 2])
def test_a_bad_tar_header_costs_one_member(read, form, bad):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", format=form) as archive:
        for at, part in enumerate(PARTS):
            entry = tarfile.TarInfo(f"{'long/' * 30}{at}")
            entry.size = len(part) + 2
            archive.addfile(entry, io.BytesIO(part + b"{\n"))
    content = buffer.getvalue()
    start = content.index(PARTS[bad]) - 512
    for header in (b"x" * 512, bytes(512), b"x" * 100):
        found = read(content[:start] + header + content[start + 512 :])
        assert unaltered(found) == [n for at in {0, 1, 2} - {bad} for n in THIRDS[at]]
        assert found.tally.unread_bytes >= len(PARTS[bad])
        named = [f"{'long/' * 30}{at}" if at != bad else None for at in range(3)]
        assert [reject.member for reject in found.rejects] == named


def test_a_row_that_a_cut_tar_leaves_unfinished_is_rejected(read):
    content = tarred(a=HEADER + rows([1, 2]))
    found = read(content[: content.rindex(b" of the day")])
    assert (unaltered(found), found.tally.cut) == ([1], 1)


def test_ingest_reads_joined_tars_past_a_bad_header(tmp_path):
    first = tarred(a=PARTS[0], b=PARTS[1], c=PARTS[2])
    first = flipped(first, first.index(PARTS[1]) - 512)
    kept, rejects = ingested(tmp_path, gzip.compress(first) + gzip.compress(tarred(d=tweets([99]))))
    assert (kept, len(rejects)) == ([*THIRDS[0], *THIRDS[2], 99], 1)


def test_ingest_reads_deflate64(tmp_path):
    assert ingested(tmp_path, deflate64_zip(tweets(range(1, 2000)))) == (list(range(1, 2000)), [])


def test_ingest_keeps_the_start_of_a_cut_zip(tmp_path):
    content = zipped(a=PARTS[0], b=tweets(range(100, 2000)))
    kept, [reject] = ingested(tmp_path, content[: len(content) // 2], {})
    assert kept[:31] == [*THIRDS[0], 100]
    assert (len(kept) > 800, reject["member"]) == (True, "b")


def test_a_damaged_row_group_is_left_out(read):
    numbers = range(1, 301)
    columns = {"id": list(map(str, numbers)), "text": list(map(text_of, numbers))}
    table = pa.table(columns | {"created": ["2019-04-11"] * 300, "screenName": ["ann"] * 300})
    options = {"compression": "none", "write_page_checksum": True, "row_group_size": 100}
    pq.write_table(table, buffer := io.BytesIO(), **options)
    content = buffer.getvalue()
    found = read(flipped(content, content.index(text_of(151).encode())))
    assert unaltered(found) == [*range(1, 101), *range(201, 301)]
    assert [reject.record for reject in found.rejects] == [101]
    assert found.tally.unread_bytes == len(content) // 3
