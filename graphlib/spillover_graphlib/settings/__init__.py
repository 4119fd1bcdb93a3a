"""All settings, from defaults, a YAML file and `key=value` overrides, in that order."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import yaml
from pydantic import NonNegativeInt, ValidationError
from pydantic.fields import FieldInfo

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.bounds import BoundsSettings
from spillover_graphlib.settings.build import BuildSettings
from spillover_graphlib.settings.effects import EffectsSettings
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_graphlib.settings.lake import LakeSettings
from spillover_graphlib.settings.policy import PolicySettings
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.settings.recommend import RecommendSettings
from spillover_graphlib.settings.section import Section
from spillover_graphlib.settings.spark import SparkSettings
from spillover_graphlib.settings.training import TrainingSettings

Config: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None
"""Settings that all commands may share: a YAML file, or what it would hold."""

_SECRET = re.compile(r"secret|passw|token|credential|[._]key", re.IGNORECASE)


class Settings(Section):
    """Everything that can be set."""

    seed: NonNegativeInt = 0
    """Seeds every random choice."""
    lake: LakeSettings = LakeSettings()
    read: ReadSettings = ReadSettings()
    spark: SparkSettings = SparkSettings()
    ingest: IngestSettings = IngestSettings()
    build: BuildSettings = BuildSettings()
    training: TrainingSettings = TrainingSettings()
    effects: EffectsSettings = EffectsSettings()
    recommend: RecommendSettings = RecommendSettings()
    bounds: BoundsSettings = BoundsSettings()
    policy: PolicySettings = PolicySettings()

    def without_secrets(self) -> dict[str, Any]:
        """As JSON values, with Spark properties that may be credentials masked."""
        values = self.model_dump(mode="json")
        conf = values["spark"]["conf"]
        conf |= {key: "(hidden)" for key, value in conf.items() if _SECRET.search(f"{key} {value}")}
        if address := self.spark.remote:
            values["spark"]["remote"] = address.partition(";")[0]  # A token would follow.
        return values

    def updated(self, overrides: Mapping[str, Any]) -> "Settings":
        """A copy with overrides, given nested or by dotted key: `{"training.workers": 2}`."""
        values = self.model_dump(exclude_unset=True)
        for key, value in flatten(overrides):
            _place(values, key, value)
        try:
            return Settings.model_validate(values)
        except ValidationError as error:
            raise InputError(_explain(error.errors()[0])) from None


def load_settings(config: Config = None, assignments: Iterable[str] = ()) -> Settings:
    """Settings from a YAML file, then from `key=value` strings."""
    return Settings().updated(dict(flatten(read_config(config))) | parse_assignments(assignments))


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """The keys and values of `key=value` strings, whose values are YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes key=value, as in --set seed=1; got '{assignment}'.")
        # YAML would read a hashtag as a comment.
        is_hashtag = value.lstrip().startswith("#")
        overrides[key.strip()] = value if is_hashtag else _parse_yaml(value, f"The value of {key}")
    return overrides


def documented_fields(
    section: type[Section] = Settings, prefix: str = ""
) -> Iterator[tuple[str, FieldInfo]]:
    """Every setting by its dotted key."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from documented_fields(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def read_config(config: Config) -> Mapping[str, Any]:
    if not config or isinstance(config, Mapping):
        return config if isinstance(config, Mapping) else {}
    try:
        values = _parse_yaml(Path(config).read_bytes(), str(config))
    except OSError as error:
        raise InputError(f"Cannot read the settings file {config}: {error.strerror}.") from None
    if not isinstance(values, dict | None):
        raise InputError(f"{config} must hold `key: value` lines, as in `seed: 1`.")
    return values or {}


def _parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys for nested sections; a setting whose value is a mapping stays whole."""
    keys = [key for key, _ in documented_fields()]
    for name, value in values.items():
        key = f"{prefix}{name}"
        is_section = any(known.startswith(f"{key}.") for known in keys)
        if is_section and isinstance(value, Mapping | None):
            yield from flatten(value or {}, f"{key}.")
        else:
            yield key, value


def _place(values: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        if not isinstance(values.get(section), dict):
            values[section] = {}
        values = values[section]
    values[name] = value


def _explain(error: Mapping[str, Any]) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        reason = error["msg"].removeprefix("Value error, ").rstrip(".")
        return f"Setting {key}: {reason} (got {error['input']!r})."
    value = error["input"]
    while isinstance(value, dict) and value:
        name, value = next(iter(value.items()))
        key = f"{key}.{name}"
    close = difflib.get_close_matches(key, [known for known, _ in documented_fields()], n=1)
    hint = f"Did you mean {close[0]}?" if close else "docs/settings.md lists them all."
    return f"Unknown setting {key}. {hint}"
