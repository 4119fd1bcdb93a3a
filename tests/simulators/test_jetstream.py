import re

from spillover.simulators.tweets import simulate_tweets
from spillover_graphlib.settings import Settings
from spillover_jobs.readers.files import read_file
from spillover_jobs.readers.findings import Findings


def posts(folder):
    """What a study uses of each post, with accounts and posts numbered as they first come,
    and when each account was made."""
    found, numbers = Findings(), {None: None}
    for path in sorted(folder.glob("*.gz")):
        read_file(str(path), Settings(), found)
    assert found.tally.streamed == found.tally.tweets
    rows = []
    for post in found.tweets:
        if not post.embedded:
            ids = (post.tweet_id, post.user_id, post.retweeted_tweet_id, post.retweeted_user_id)
            ids += (post.replied_tweet_id, post.replied_user_id, post.quoted_tweet_id)
            words = post.text and (re.sub(r"^@\w+ ", "", post.text), post.lang, post.hashtags)
            numbered = [numbers.setdefault(key, len(numbers)) for key in ids]
            rows.append((numbered, post.created_at, post.kind, words))
    made = {each.user_id: each.account_created_at for each in found.profiles if each.screen_name}
    return rows, {numbers[account]: at for account, at in made.items()}


def test_events_hold_the_same_election_as_tweets(tmp_path):
    truth = simulate_tweets(tmp_path / "tweets", users=1000).facts
    assert simulate_tweets(tmp_path / "events", users=1000, platform="bluesky").facts == truth
    events, accounts = posts(tmp_path / "events")
    assert (len(events), len(accounts)) == (truth["records"], truth["users"])
    assert (events, accounts) == posts(tmp_path / "tweets")
