"""A text scores the same however it was typed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import spillover
from spillover_jobs.ingest.sentiment.plain_text import plain_text
from tests.jobs.readers.samples import status

TYPED = {
    "I don't like it": [f"I don{mark}t like it" for mark in "’‘ʼ´`′＇"],
    '"great" work': ["“great” work", "«great» work", "„great“ work"],
    "❤": ["❤\ufe0f", "❤\ufe0e"],
    "I ❤ NY": ["I ❤\ufe0fNY", "I❤NY"],
    "not 😀 but 👌": ["not 😀 but 👌🏿", "not 😀 but 👌🏻"],
    "never 🙋 happy": ["never 🙋🏽\u200d♀\ufe0f happy"],
    "so good": [
        *("ｓｏ ｇｏｏｄ", "𝐬𝐨 𝐠𝐨𝐨𝐝", "𝓼𝓸 𝓰𝓸𝓸𝓭", "ⓢⓞ ⓖⓞⓞⓓ", "ꜱᴏ ɢᴏᴏᴅ", "so g̲o̲o̲d̲"),
        *("so\u00a0good", "so\u2800good", "\ufeffso go\u00adod\u200b", "\u202aso good\u202c"),
    ],
    "GOOD day": ["🅶🅾\ufe0f🅾\ufe0f🅳 day", "ＧＯＯＤ day"],
    "awful...": ["awful…"],
    "awful-- and fine!!": ["awful— and ﬁne‼\ufe0f", "awful— and fine！！"],
    ":-(": [":–(", "：－（"],
}


@pytest.mark.parametrize("lang", ["en", None])
def test_each_way_of_typing_gets_the_score_of_the_plain_text(lake, write, lang):
    library = SentimentIntensityAnalyzer()
    expected = {
        way: library.polarity_scores(plain)["compound"]
        for plain, ways in TYPED.items()
        for way in ways
    }
    assert all(expected.values())
    dump = write("dump", *(status(n, text=way, lang=lang) for n, way in enumerate(expected, 1)))
    tweets = spillover.ingest(dump, lake.uri)["tweets"]
    assert dict(zip(tweets["text"], tweets["sentiment"], strict=True)) == expected


@given(st.text(st.characters(codec="ascii", exclude_characters="`")))
def test_a_typewriters_text_is_left_alone(text):
    assert plain_text(text + "é") == text + "é"
