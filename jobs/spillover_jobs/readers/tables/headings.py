"""What vendors, scrapers and researchers usually call each field, in lower-case letters alone."""

from itertools import product


def _joined(*parts: str) -> str:
    """Every way to take one word from each part, in which `-` is no word."""
    words = product(*(part.replace("-", "").split(" ") for part in parts))
    return " ".join(filter(None, map("".join, words)))


_POST = "tweet post status message"
_OWN = f"{_POST} -"
_AUTHOR = (
    "user author account fromuser sender poster owner creator twitter twitterauthor twitteruser "
    "tweetauthor postauthor x xauthor extraauthorattributes"
)
_ID = "idstr id"
_HANDLE = "screenname handle username shortname"
_COUNT = "count - total"
_SHARED = "retweetedstatus retweetedtweet retweeted retweet retweetof reposted repost repostof rt"
_QUOTED = "quotedstatus quotedtweet quotedpost quoted quote"
_PARENT = "inreplyto replyto repliedto replied replyingto parent"


def _counted(names: str) -> tuple[str, ...]:
    before = "- publicmetrics metrics stats engagement tweet post twitter x num n numberof total"
    return (_joined(before, names, _COUNT),)


def _of_author(names: str) -> tuple[str, ...]:
    return (_joined(f"{_AUTHOR} -", names, "count -"),)


_NAMES = {
    "text": (
        _joined(_OWN, "fulltext rawcontent originaltext"),
        _joined(_OWN, "text content body") + " tweet tweets message contents",
        "hitsentence renderedcontent embeddedtext caption post snippet",
    ),
    "created_at": (
        _joined(_OWN, "createdat created date datetime timestamp time -", "utc gmt")
        + " unixtimestamp unixtime dateunixtime",
        _joined(_OWN, "created published posted publish creation", "- at on date time")
        + " "
        + _joined(_POST, "date time datetime timestamp")
        + " pubdate datecreated dateposted datepublished publicationdate createtime timeparsed",
        "datetime date timestamp time",
    ),
    "url": (
        _joined(f"{_POST} twitter", "url link permalink") + " permalink permanenturl uri",
        "url link",
    ),
    "tweet_id": (_joined(_POST, _ID), "idstr restid", "id guid"),
    "user_id": (_joined(_AUTHOR, f"{_ID} restid did"),),
    "screen_name": (
        _joined(f"{_AUTHOR} -", _HANDLE),
        "author user fromuser account influencer sender poster",
    ),
    "lang": (_joined(_OWN, "lang language languagecode langs languages"),),
    "kind": (_joined(f"{_OWN} engagement threadentry interaction", "type kind"),),
    "is_retweet": ("isretweet isrepost isrt isretweeted", "retweet repost rt"),
    "retweeted_tweet_id": (
        _joined(_SHARED, "- tweet status post", f"{_ID} url uri"),
        _joined("twitter x -", "retweetof repostof"),
    ),
    "retweeted_user_id": (_joined(_SHARED, "user author", _ID),),
    "retweeted_screen_name": (_joined(_SHARED, "- user author", _HANDLE), _joined(_SHARED, "user")),
    "retweeted_text": (_joined(_SHARED, "fulltext text"),),
    "is_quote": ("isquote isquoted isquotestatus isquotetweet",),
    "quoted_tweet_id": (_joined(_QUOTED, f"{_ID} url uri") + " quotedpost",),
    "quoted_user_id": (_joined(_QUOTED, "user author", _ID),),
    "quoted_screen_name": (_joined(_QUOTED, "- user author", _HANDLE), _joined(_QUOTED, "user")),
    "is_reply": ("isreply",),
    "replied_tweet_id": (
        _joined("twitter x", "replyto") + " repliedtopost",
        _joined(_PARENT, "status tweet post -", f"{_ID} url uri"),
    ),
    "replied_user_id": (_joined(_PARENT, "user author account", _ID),),
    "replied_screen_name": (_joined(_PARENT, "- user", _HANDLE), _joined(_PARENT, "user")),
    "conversation_id": (_joined("conversation thread", _ID),),
    "community": ("subreddit",),
    "urls": ("expandedurls", "urls links outlinks"),
    "retweets": _counted("retweet retweets repost reposts share shares"),
    "likes": _counted("like likes favorite favorites favourite favourites"),
    "replies": _counted("reply replies comment comments"),
    "quotes": _counted("quote quotes"),
    "location": (_joined("user author", "location"),),
    "followers": _of_author("followers follower"),
    "friends": _of_author("following friends"),
    "verified": _of_author("verified isverified"),
}

HEADINGS = {field: [rank.split() for rank in ranks] for field, ranks in _NAMES.items()}
"""For each field, ranks of names, with the surest first."""
