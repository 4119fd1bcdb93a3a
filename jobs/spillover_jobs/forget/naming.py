"""The ways in which a text, a link or a post's id names an account, on each platform."""

import re
from collections.abc import Collection

HIDDEN = "…"
MAY_NAME = r"(?i)[@＠]|u/|r/u_|did:|\.com/|\.me/|/users/|/profile/"
"""A quick first test, for Arrow."""

_HOST = r"[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}"
_POST = r"(?:/(?:status/|statuses/)?\d+|/post/\w+)?"
"""What follows the name in the address of a post, and would lead to it."""
_TWITTER = r"(?:twitter|\bx|fix[uv]p?x)\.com/(?:#!/)?"
_BARE = re.compile(r"[@＠](?!(?<=\w.)[\w-]+\.\w)(?P<name>\w+)", re.ASCII)
"""Not the host in `name@example.org`."""
_FORMS = tuple(
    (re.compile(pattern, re.ASCII | re.IGNORECASE), spelling)
    for pattern, spelling in (
        (rf"{_TWITTER}(?:intent/\w+\?screen_name=)?(?P<hide>(?P<name>\w+){_POST})", "{name}"),
        (rf"{_TWITTER}(?:i/user/|intent/\w+\?user_id=)(?P<hide>(?P<name>\d+))", "id:{name}"),
        (rf"{_TWITTER}\w+/(?:web/)?status(?:es)?/(?P<hide>(?P<name>\d+))", "id:tweet:{name}"),
        (rf"(?:(?<!\w)[@＠]|\bbsky\.app/profile/)(?P<hide>(?P<name>{_HOST}){_POST})", "{name}"),
        (rf"\b(?P<hide>(?P<name>did:[a-z]+:[\w.%-]*\w){_POST})", "{name}"),
        (rf"[@＠](?P<hide>(?P<name>[\w.-]+@{_HOST}))", "{name}"),
        (rf"//(?P<host>{_HOST})/(?:@|users/)(?P<hide>(?P<name>\w+){_POST})", "{name}@{host}"),
        (r"\b(?:u/|r/u_|reddit\.com/user/)(?P<hide>(?P<name>[\w-]+))", "u/{name}"),
        (rf"\bt\.me/(?P<hide>(?P<name>\w+){_POST})", "tg/{name}"),
    )
)
"""Each with the handle that it stands for, as `mentions` has it, or with `id:` and an id."""
_PASTED = re.compile(
    r"""
      (?: \b(?:[mpq]?rt|mt|qt|via|re-?tweet(?:ing|ed)?|repost(?:ing|ed)?) | [♻♺🔁]\ufe0f? )
      (?:[\s\xa0]+(?:from|of))? [\s\xa0:.,/"'“”„«‘(\[-]* [@＠](\w+)     # rt @name, via @name
    | ["'“”„«‘「] [\s\xa0.]* [@＠](\w+) [\s\xa0]* [:：]                  # “@name: words”
    | ["”»」] [\s\xa0]* [-–—~]+ [\s\xa0]* [@＠](\w+)                    # “words” - @name
    | — [^—@＠]{1,60} \([@＠](\w+)\)                                    # words — Name (@name)
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
"""The ways in which people and apps credit a tweet whose words they paste."""


def handles_in(text: str, on_twitter: bool = True) -> set[str]:
    """The handles, without `@`, and the ids. Elsewhere, a bare `@name` is not Twitter's."""
    return {
        spelling.format_map(at.groupdict()).lower()
        for form, spelling in (*_FORMS, (_BARE, "{name}"))
        if on_twitter or form is not _BARE
        for at in form.finditer(text)
    }


def hidden(text: str, handles: Collection[str], mentioned: Collection[str] = ()) -> str:
    """The text without these handles. Those `mentioned` in it may be written in short."""
    for form, spelling in _FORMS:
        for at in reversed(list(form.finditer(text))):
            if spelling.format_map(at.groupdict()).lower() in handles:
                text = text[: at.start("hide")] + HIDDEN + text[at.end("hide") :]
    for handle in mentioned:
        if handle.startswith("tg/"):  # Telegram may mention an account by its full name.
            text = re.sub(rf"(?i)(?<!\w){re.escape(handle[3:])}(?!\w)", HIDDEN, text)
    bare = {*handles, *(handle.partition("@")[0] for handle in mentioned)}
    return _BARE.sub(lambda at: at[0][0] + HIDDEN if at["name"].lower() in bare else at[0], text)


def is_pasted_from(text: str, handles: Collection[str]) -> bool:
    """Whether the text says that its words are pasted from one of these accounts."""
    first_words = {re.split("[.@-]", handle.removeprefix("tg/"))[0] for handle in handles}
    return any("".join(credit).lower() in first_words for credit in _PASTED.findall(text))
