"""The election's accounts: where they live, whom they flock with and how large they are."""

from dataclasses import dataclass

import numpy as np

MINORITY_REGION = "India: north-east"
MINORITY_SHARE = 0.15
OLDEST_DAYS = 4000

# One community's home to a row. The first two rows are the north-east.
HOMES: tuple[dict[str, tuple[str, ...]], ...] = (
    {"Assam": ("Guwahati", "Dibrugarh", "Silchar"), "Meghalaya": ("Shillong",)},
    {
        "Manipur": ("Imphal",),
        "Tripura": ("Agartala",),
        "Mizoram": ("Aizawl",),
        "Nagaland": ("Kohima",),
    },
    {"Delhi": ("New Delhi",), "Haryana": ("Gurugram", "Faridabad")},
    {"Uttar Pradesh": ("Lucknow", "Kanpur", "Varanasi", "Noida")},
    {"Maharashtra": ("Mumbai", "Pune", "Nagpur")},
    {"Gujarat": ("Ahmedabad", "Surat"), "Rajasthan": ("Jaipur", "Jodhpur")},
    {"Karnataka": ("Bengaluru", "Bangalore", "Mysuru")},
    {"Tamil Nadu": ("Chennai", "Coimbatore"), "Kerala": ("Kochi", "Thiruvananthapuram")},
    {"West Bengal": ("Kolkata",), "Odisha": ("Bhubaneswar",)},
    {"Bihar": ("Patna",), "Jharkhand": ("Ranchi",), "Madhya Pradesh": ("Bhopal", "Indore")},
)
COMMUNITIES = len(HOMES)
_MINORITY_COMMUNITIES = 2
_NOWHERE = ("", "", "", "India", "Earth")
_UNPLACED_SHARE = 0.1
_MOVED_SHARE = 0.15


def _spellings(home: dict[str, tuple[str, ...]]) -> list[str]:
    return [
        spelling
        for state, cities in home.items()
        for city in cities
        for spelling in (
            f"{city}, {state}",
            f"{city}, {state}, India",
            f"{city},{state}".lower(),
            f"{city} - {state}".upper(),
            f"{state}, India",
        )
    ]


_BY_HOME = [*map(_spellings, HOMES), list(_NOWHERE)]
LOCATIONS = [location for home in _BY_HOME for location in home]


@dataclass(frozen=True)
class Accounts:
    """One entry for each account. `community` alone never shows in a dump."""

    community: np.ndarray
    location: np.ndarray
    """Index into `LOCATIONS`."""
    minority: np.ndarray
    """Whether its profile names a place in the north-east."""
    age_days: np.ndarray
    """Its age when the election starts."""
    followers: np.ndarray
    friends: np.ndarray
    statuses: np.ndarray
    client: np.ndarray

    def __len__(self) -> int:
        return len(self.community)

    @property
    def seniority(self) -> np.ndarray:
        """Account age from -1 to 1."""
        return 2 * self.age_days / OLDEST_DAYS - 1


def draw_accounts(users: int, rng: np.random.Generator) -> Accounts:
    small, large = _MINORITY_COMMUNITIES, COMMUNITIES - _MINORITY_COMMUNITIES
    share = MINORITY_SHARE / (1 - _UNPLACED_SHARE)
    sizes = [share / small] * small + [(1 - share) / large] * large
    community = rng.choice(COMMUNITIES, users, p=sizes)

    moved = (community >= small) & (rng.random(users) < _MOVED_SHARE)
    home = np.where(moved, rng.integers(small, COMMUNITIES, users), community)
    home[rng.random(users) < _UNPLACED_SHARE] = COMMUNITIES
    choices = np.array([len(spellings) for spellings in _BY_HOME])
    location = (np.cumsum(choices) - choices)[home] + rng.integers(choices[home])

    age_days = rng.uniform(10, OLDEST_DAYS, users)
    reach = rng.lognormal(4.2, 1.0, users) * (1 + rng.pareto(1.1, users))
    return Accounts(
        community=community,
        location=location,
        minority=home < small,
        age_days=age_days,
        followers=np.minimum(reach, 5e7).astype(np.int64),
        friends=rng.lognormal(5.3, 1.0, users).astype(np.int64),
        statuses=(age_days * rng.lognormal(0, 1.1, users)).astype(np.int64) + 1,
        client=rng.choice(4, users, p=[0.62, 0.18, 0.15, 0.05]),
    )
