"""A setting is applied or refused, never ignored."""

import pytest

import spillover
from spillover.setting_scopes import with_checked_settings
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.step import begin
from spillover_graphlib.settings import Settings, documented_fields

SHARED = {
    "ingest": {"sentiment_column": "score"},
    "build": {"hashtags": ["vote"], "cutoff": "2019-04-11"},
    "effects.folds": 2,
    "lake.keep": 3,
}


@pytest.fixture
def made(lake):
    """A lake whose ingest and build were made with the shared settings."""
    for command in ("ingest", "build"):
        with begin(lake, command, Settings().updated(SHARED)) as step:
            step._record({})
    return lake.uri


def accepted(name, lake, **options):
    """The settings with which a command of this name would run."""

    def command(lake, *, units=None, interactions=None, config=None, settings=None):
        return Settings().updated(settings)

    command.__name__ = name
    return with_checked_settings(command)(lake, **options)


@pytest.mark.parametrize(
    ("command", "options", "settings", "message"),
    [
        ("effects", {}, {"build.hashtags": ["x"]}, "Run `spillover build` with it first"),
        ("policy", {}, {"build": {"cutoff_quantile": 0.5}}, "last build was made with"),
        ("build", {}, {"ingest.sentiment": "vader"}, "Run `spillover ingest` with it first"),
        ("build", {}, {"read.timezone": "Asia/Kolkata"}, "Run `spillover ingest` with it first"),
        ("ingest", {"dumps": "a"}, {"build.topics": 5}, "Give it to `build` or `run`"),
        ("recommend", {}, {"effects.folds": 3}, "does not use the setting effects.folds"),
        ("effects", {"units": "a"}, {"build.hashtags": "vote"}, "on your own tables does not use"),
        ("policy", {"units": "a"}, {"policy.hashtag": "x"}, "no effect on your own tables"),
        ("policy", {}, {"policy.deep.epochs": 3}, "unless policy.estimators includes deep"),
        ("bounds", {"items": ["a", "b"]}, {"bounds.top_items": 3}, "Give it to `recommend`"),
        ("forget", {"users": ["1"]}, {"build.topics": 5}, "does not use"),
        ("run", {"dumps": "a"}, {"lake.keep": 1}, "Give it to `maintain`"),
        ("build", {}, {"spark": {"remote": "sc://127.0.0.1:1", "cores": 2}}, "on a cluster"),
        ("report", {}, {"training.workers": 2}, "does not use"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(made, command, options, settings, message):
    with pytest.raises(InputError, match=message):
        getattr(spillover, command)(lake=made, settings=settings, **options)


@pytest.mark.parametrize("command", ["ingest", "build", "effects", "report", "maintain", "forget"])
def test_one_file_serves_every_command(made, command):
    chosen = accepted(command, made, config=SHARED, settings={"lake.wait_seconds": 9})
    assert (chosen.effects.folds, chosen.lake.wait_seconds) == (2, 9)


def test_a_question_takes_build_settings_only_as_the_lake_has_them(made):
    assert accepted("effects", made, settings={"build.hashtags": "vote"})
    other = {"build.hashtags": ["other"]}
    with pytest.raises(InputError, match=r"made with \['vote'\], not \['other'\]"):
        accepted("effects", made, config=other)
    assert accepted("effects", made, config=other, units="own.csv")


def test_every_setting_has_a_command_that_uses_it():
    from spillover.setting_scopes import _EVERYWHERE, _USED

    used = sum(_USED.values(), _EVERYWHERE)
    assert [key for key, _ in documented_fields() if not key.startswith(used)] == []
