"""The cutoff stays with the lake, and nothing later than it reaches a covariate."""

import json
from datetime import UTC, datetime, timedelta

import pytest

import spillover

START = datetime(2019, 4, 1, tzinfo=UTC)
QUICK = {"build.topics": []}


def write_dump(path, days, statuses=lambda day: 100 + day, users=range(1, 9), streamed=False):
    """Each user posts daily, and has 1,000 followers for each post in the profile."""
    lines = []
    for day in days:
        at = START + timedelta(days=day)
        for user in users:
            profile = {"statuses_count": statuses(day), "followers_count": 1000 * statuses(day)}
            tweet = {
                "id_str": str(1000 * (day + 1) + user),
                "created_at": f"{at:%a %b %d %H:%M:%S +0000 %Y}",
                "text": "a good day #vote",
                "user": {"id_str": str(user), "screen_name": f"u{user}"} | profile,
            }
            stamp = {"timestamp_ms": f"{at.timestamp():.0f}000"} if streamed else {}
            lines.append(json.dumps(tweet | stamp))
    path.write_text("\n".join(lines))
    return path


def test_the_default_cutoff_stays_until_it_is_chosen_again(tmp_path, lake):
    def cutoff_after(days, **options):
        spillover.ingest(write_dump(tmp_path / f"from-{days[0]}", days), lake.uri)
        built = spillover.build(lake.uri, settings=QUICK, **options)
        day = (datetime.fromisoformat(built.facts["cutoff"]) - START).days
        return day, "--new-cutoff" in built.summary

    assert cutoff_after(range(11)) == (3, False)
    assert cutoff_after(range(11, 15)) == (3, False)
    assert cutoff_after(range(15, 41)) == (3, True)
    spillover.forget(lake.uri, users=["1"])
    assert datetime.fromisoformat(lake.last("build").facts["cutoff"]) == START + timedelta(days=3)
    assert cutoff_after(range(15, 41), new_cutoff=True) == (12, False)
    assert spillover.build(lake.uri).summary.startswith("The last build is up to date.")
    with pytest.raises(spillover.InputError, match=r"build\.cutoff=null"):
        spillover.build(lake.uri, new_cutoff=True, settings={"build.cutoff": "2019-04-05"})


def test_only_profiles_that_were_fetched_later_are_left_out(tmp_path, lake):
    (dumps := tmp_path / "dumps").mkdir()
    write_dump(dumps / "honest", range(11))
    write_dump(dumps / "fetched", range(11), lambda _: 500, users=range(11, 19))
    write_dump(dumps / "stamped", range(11), lambda _: 7, users=range(21, 29), streamed=True)
    write_dump(dumps / "too small to judge", [0], lambda _: 500, users=[31])
    spillover.ingest(dumps, lake.uri)
    built = spillover.build(lake.uri, settings=QUICK | {"build.cutoff": "2019-04-04"})
    followers = built["user_covariates"].set_index("user_id")["followers"].dropna().to_dict()
    assert followers == {str(user): 102_000 for user in range(1, 9)} | {
        str(user): 7000 for user in range(21, 29)
    }
    assert "in 2 of the dumps were fetched long after" in built.summary
