import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings import load_settings
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.layout import Layout, sniff

CLEAN = "user_id,city,score\n007,Köln,1.5\n12,São Paulo,-2\n13,Pune,0.25\n"
VALUES = {
    "user_id": ["007", "12", "13"],
    "city": ["Köln", "São Paulo", "Pune"],
    "score": [1.5, -2, 0.25],
}
ASKED = {"required": list(VALUES), "text": ["user_id"]}
HEADER, *ROWS = CLEAN.splitlines()


def lines(*rows):
    return "\n".join(rows) + "\n"


def zipped(**files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


SAVED = {
    "clean": CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=^\r\n" + CLEAN.replace(",", "^"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "titles": f"Survey, wave 2\n\nExported,2024-01-31,\n,,\n{CLEAN}",
    "empty rows": lines(HEADER, "", ROWS[0], ",,", "NA,NA,NA", "  ", *ROWS[1:], ""),
    "row of dashes": lines(HEADER, ",-,-", *ROWS),
    "empty columns": lines(*(f",{row},," for row in (HEADER, *ROWS))),
    "closing separator": lines(HEADER, *(f"{row}," for row in ROWS)),
    "pandas index": lines(f",{HEADER}", *(f"{at},{row}" for at, row in enumerate(ROWS))),
    "saved twice": lines(f",Unnamed: 0,{HEADER}", *(f"1,1,{row}" for row in ROWS)),
    "write.table": '"user_id" "city" "score"\n"1" "007" "Köln" 1.5\n"2" "12" "São Paulo" -2\n'
    '"5" "13" "Pune" 0.25\n',
    "worded header": lines(" User ID , CITY,Score\xa0", *ROWS),
    "spaces before quotes": CLEAN.replace(",Pune,", ', "Pune", '),
    "joined files": lines(HEADER, ROWS[0], f"\ufeff{HEADER}", *ROWS[1:]),
    "copied column": lines(*(f"{row},{row.split(',')[2]}" for row in (HEADER, *ROWS))),
    "gzip": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": zstandard.compress(CLEAN.encode()),
    "zip": zipped(**{"a.csv": CLEAN, "__MACOSX/._a.csv": ""}),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert read(SAVED[form], **ASKED).to_dict("list") == VALUES


@pytest.mark.parametrize("form", ["clean", "decimal commas", "pandas index", "empty columns"])
def test_the_header_is_found_with_no_names_to_look_for(read, form):
    assert read(f"Wave 2\n\n{SAVED[form]}")["score"].tolist() == VALUES["score"]


FAULTS = {
    "": "is empty",
    "user,city,score\n1,a,2\n": "no column 'user_id'.*Is it 'user'",
    f"{CLEAN}14,Delhi,NCR,3\n": "line 5 .* has 4 cells",
    f"{CLEAN}14,3\n": "line 5.*read.pad_short_rows",
    f"{HEADER}\n1,a,0,5\n2,b,1,5\n": "line 2.*has 4",
    f"{CLEAN}Total,,3\n": "line 5, holds totals",
    f'{CLEAN}14,a,"1\n15,b,2\n': "line 5 .* stray quote",
    f'Title\n\n{HEADER}\n1,"a\nb",1\n\n,,\n2,b,2\n3,c,lots\n': "line 9, column 'score': 'lots'",
    f"{HEADER},score\n1,a,2,3\n": "two columns called 'score'",
    "User ID,USER_ID,city,score\n1,2,a,3\n": "both 'User ID' and 'USER_ID'",
    f"{HEADER},\n1,a,2,check\n": "column 4 holds values, such as 'check'",
    CLEAN.encode("utf-16-le"): "read.encoding",
    gzip.compress(CLEAN.encode(), mtime=0)[:-12]: "cannot be unpacked",
    b"PAR1 and no more": "cannot be read",
    zipped(a=CLEAN, b=CLEAN): "holds several files",
    zipped(**{"xl/workbook.xml": "", "[Content_Types].xml": ""}): "workbook cannot be read",
}


@pytest.mark.parametrize(("content", "message"), FAULTS.items(), ids=FAULTS.values())
def test_a_fault_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, **ASKED)


def test_settings_override_what_is_found(read):
    frame = read(
        "a:b\nМосква:1\nТверь\n".encode("cp1251"),
        encoding="cp1251",
        separator=":",
        pad_short_rows=True,
    )
    assert frame["a"].tolist() == ["Москва", "Тверь"]
    assert frame["b"].isna().tolist() == [False, True]


def test_settings_take_words_as_typed():
    settings = load_settings(
        None, ["read.missing=-99", "read.text_columns=zip, code", "read.separator=tab"]
    ).read
    assert (settings.missing, settings.text_columns, settings.separator) == (
        ("-99",),
        ("zip", "code"),
        "\t",
    )


@pytest.mark.parametrize("setting", ["encoding=klingon", "separator=ab", "timezone=IST"])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=f"read.{setting.split('=')[0]}"):
        load_settings(None, [f"read.{setting}"])


def test_the_size_limit_applies_to_the_unpacked_text(read):
    with pytest.raises(InputError, match=r"read\.largest_gigabytes"):
        read(gzip.compress(b"a,b\n" * 100_000), largest_gigabytes=1e-4)


def test_a_value_that_is_also_a_name_is_not_the_header(read):
    assert read("user,lang\n1,en\n2,id\n3,en\n", text=["id"])["user"].tolist() == [1, 2, 3]


def test_one_column_with_spaces_stays_one_column(read):
    assert read("user id\nAnn Lee\nBo Wu\n", text=["user_id"]).shape == (2, 1)


def test_columns_can_be_left_unread(read):
    content = "id,junk,y\n1,2,3\n2,two,4\n"
    assert list(read(content, required=["id"], optional=["Y", "z"], rest=False)) == ["id", "Y"]
    assert list(read(content, ignore_columns="JUNK")) == ["id", "y"]


@pytest.mark.parametrize(("encoding", "codec"), [("utf-8", "utf-8"), ("utf-16", "utf-16le")])
def test_first_bytes_may_stop_within_a_character(encoding, codec):
    content = ("sep=;\nTweets\nid;text\n" + "1;नमस्ते\n" * 5).encode(encoding)
    for cut in range(1, 9):
        layout = sniff(content[:-cut], ReadSettings(), ["id"])
        assert layout == Layout(codec, ";", ("id", "text"), skip_lines=3)


def test_importing_needs_no_pandas():
    code = "import sys, spillover_graphlib.tabular; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


words = st.text('ab ,;|\t"\né😀', max_size=6).map(lambda text: f"<{text}>")


@given(
    st.lists(st.tuples(words, st.floats(-1e9, 1e9), st.integers(-(2**62), 2**62)), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_the_csv_module_writes_comes_back(read, rows, separator, quoting, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("id", "x", "n"), *rows])
    frame = read(text.getvalue().encode(encoding), required=["id", "x"], decimal="point")
    assert list(frame.itertuples(index=False, name=None)) == rows


@given(st.binary() | st.text('01.,;-/: "\n\r\teE+%aT').map(lambda text: f"a,t,x\n{text}"))
def test_any_bytes_give_a_table_or_a_message(read, content):
    with suppress(InputError):
        assert read(content, text=["a"], times=["t"]).columns.is_unique
