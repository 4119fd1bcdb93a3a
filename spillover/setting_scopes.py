"""Which settings each command can honour. It refuses the others, so that none is ignored.

A settings file may serve all commands, and each takes its own part. A setting that is given for
one call must be one that the call uses, or must describe the lake as it is.
"""

import functools
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ParamSpec, TypeVar

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.kept_settings import keep_settings, shaping_values
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings, flatten, read_config

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer", bound=Result)

_QUESTIONS = ("effects", "recommend", "policy")
_EVERYWHERE = ("seed", "lake.wait_seconds", "lake.lease_seconds")
"""A command that draws nothing or takes no lock honours these too."""
_USED = {
    "ingest": ("read.", "ingest.", "spark."),
    "build": ("build.", "spark."),
    "effects": ("effects.", "training.", "spark."),
    "recommend": ("recommend.", "bounds.", "training.", "spark."),
    "policy": ("policy.", "training.", "spark."),
    "bounds": ("bounds.gamma", "bounds.confidence", "bounds.outcome_range"),
    "maintain": ("lake.keep",),
    "forget": ("read.", "spark."),
}
_USED["run"] = tuple(key for step in ("ingest", "build", *_QUESTIONS) for key in _USED[step])
_RESTS_ON = {"build": ("ingest",)} | dict.fromkeys(_QUESTIONS, ("ingest", "build"))
_ON_OWN_TABLES = {"recommend": ("read.", "build.paths_per_edge")}
_SHAPE_EVERY_ROW = ("build.", "ingest.sentiment", "ingest.languages")
"""What a file must agree with the lake on. How dumps are read may differ from one to the next."""
_TRAIN_A_RECOMMENDER = tuple(
    f"recommend.{name}"
    for name in ("models", "serve", "valid_", "test_", "evaluation_", "fair", "accuracy_", "steps")
)


def with_checked_settings(command: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """The command, called with its `config` merged into its `settings` once they are checked."""

    @functools.wraps(command)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
        call = inspect.signature(command).bind(*args, **kwargs)
        shared = dict(flatten(read_config(call.arguments.pop("config", None))))
        own = dict(flatten(call.arguments.get("settings") or {}))
        _check(command.__name__, call.arguments, Settings().updated(shared | own), shared, own)
        call.arguments["settings"] = shared | own
        return command(*call.args, **call.kwargs)

    return checked


def _check(
    command: str,
    arguments: Mapping[str, Any],
    settings: Settings,
    shared: Mapping[str, Any],
    own: Mapping[str, Any],
) -> None:
    has_tables = any(arguments.get(key) is not None for key in ("units", "interactions"))
    used = _EVERYWHERE + _USED.get(command, ())
    if has_tables:
        used += _ON_OWN_TABLES.get(command, ("read.",))
    if command in ("ingest", "build", "run"):
        step = "build" if command == "build" else "ingest"
        settings = keep_settings(Lake(arguments["lake"]), step, settings).settings
        used += ("read.",) if settings.build.labels else ()

    foreign = {key for key in own if not key.startswith(used)}
    about_rows = {k for k in shared if k.startswith(_SHAPE_EVERY_ROW) and not k.startswith(used)}
    for step in () if has_tables else _RESTS_ON.get(command, ()):
        asked = (foreign | about_rows).intersection(shaping_values(settings, step))
        values = {key: own.get(key, shared.get(key)) for key in asked}
        _check_lake(Lake(arguments["lake"]), step, command, values)
        foreign -= asked
    if key := min(foreign, default=None):
        users = [f"`{name}`" for name, keys in _USED.items() if key.startswith(keys)]
        where = " on your own tables" if has_tables else ""
        raise InputError(
            f"`{command}`{where} does not use the setting {key}. Give it to {' or '.join(users)}, "
            "or put it in a --config file, which all commands may share."
        )
    given = sorted(key for key in own if key.startswith(used) and own[key] is not None)
    for idle, reason in _idle(settings, has_tables):
        if key := next((key for key in given if key.startswith(idle)), None):
            raise InputError(f"The setting {key} has no effect {reason}.")


def _check_lake(lake: Lake, step: str, command: str, asked: Mapping[str, Any]) -> None:
    """Refuse to answer from tables that were made under other settings than those asked for."""
    if not asked or (commit := lake.last(step)) is None:
        return
    held = shaping_values(commit.chosen("read", step), step)
    wanted = shaping_values(keep_settings(lake, step, Settings().updated(asked)).settings, step)
    for key in sorted(held):
        if key != "seed" and wanted[key] != held[key]:
            raise InputError(
                f"`{command}` cannot apply the setting {key}: the lake's last {step} was made with "
                f"{held[key]!r}, not {wanted[key]!r}. Run `spillover {step}` with it first."
            )


def _idle(settings: Settings, has_tables: bool) -> Iterator[tuple[tuple[str, ...], str]]:
    """The settings that others, or the kind of input, leave without effect, and why."""
    if has_tables:
        yield ("policy.hashtag", "recommend.items"), "on your own tables"
    if settings.spark.remote or {"SPARK_REMOTE", "PYSPARK_GATEWAY_PORT"} & os.environ.keys():
        yield ("spark.cores", "spark.memory_gb", "spark.conf"), "on a cluster, which has its own"
    if settings.ingest.sentiment != "model":
        yield ("ingest.sentiment_model",), "unless ingest.sentiment is model"
    if settings.build.cutoff is not None:
        yield ("build.cutoff_quantile",), "together with build.cutoff"
    if settings.recommend.saved:
        yield _TRAIN_A_RECOMMENDER, "with recommend.saved, which trains nothing"
    if settings.policy.budget is None:
        yield ("policy.goal",), "without policy.budget"
    if "deep" not in settings.policy.estimators:
        yield ("policy.deep.",), "unless policy.estimators includes deep"
