import numpy as np
import pandas as pd
import pytest

from spillover_graphlib.settings import Settings
from spillover_training.recommend.data.from_tables import read_tables

QUICK = {"steps": 25, "dimensions": 16, "heads": 2, "k": 5, "smallest_group": 5, "periods": 3}


@pytest.fixture(scope="session")
def quick():
    """Settings that train in a moment, with overrides of the recommender's."""
    return lambda **overrides: Settings().updated({"recommend": QUICK | overrides})


@pytest.fixture(scope="session")
def clubs():
    """Interactions and users: 150 users in three clubs, each keeping to its own 10 of 30 items."""
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user:03}", f"i{user % 3 * 10 + item:02}", rng.uniform(0, 100))
        for user in range(150)
        for item in rng.choice(10, 1 if user < 9 else 6, replace=False)
    ]
    users = pd.DataFrame({"user_id": [f"u{user:03}" for user in range(153)]})
    users = users.assign(side=np.where(users.index % 3, "many", "few"), age=rng.normal(size=153))
    return pd.DataFrame(rows, columns=["user_id", "item_id", "time"]), users


@pytest.fixture(scope="session")
def read(quick, clubs):
    """The corpus and keys of some interactions among the clubs' users."""
    return lambda rows: read_tables(quick(), rows, clubs[1], None, "side")[:2]
