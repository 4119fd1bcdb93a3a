"""A simulated election as API v1.1 dumps, with a planted hashtag effect."""

from spillover.simulators.tweets.dumps import simulate_tweets

__all__ = ["simulate_tweets"]
