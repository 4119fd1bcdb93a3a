"""What a user asks of `effects`: the command's options, and which of them go together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.build import Question
from spillover_graphlib.tabular import Source

_OF_TABLES = (
    "edges",
    "covariates",
    "directed",
    "cluster",
    "weights",
    "probability",
    "peer_treatment",
)
_OF_LAKES = ("exposure", "study")


@dataclass(frozen=True, kw_only=True)
class Request:
    units: "Source | None" = None
    edges: "Source | None" = None
    treatment: str | None = None
    outcome: str | None = None
    exposure: str | None = None
    where: str | None = None
    by: str | None = None
    study: str | None = None
    covariates: Sequence[str] | None = None
    directed: bool = False
    cluster: str | None = None
    weights: str | None = None
    probability: str | None = None
    peer_treatment: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        """All that sets the question apart, other than its tables."""
        return {name: value for name, value in vars(self).items() if name not in ("units", "edges")}

    @property
    def question(self) -> Question:
        return Question(**{name: getattr(self, name) for name in Question.model_fields})

    def check(self) -> None:
        given = [
            name for name, value in vars(self).items() if not (value is None or value is False)
        ]
        if self.units is None:
            if wrong := [name.replace("_", "-") for name in given if name in _OF_TABLES]:
                raise InputError(
                    f"--{wrong[0]} describes your own table. Name that with --units, or leave "
                    f"--{wrong[0]} out to study the lake's tweets."
                )
            if self.study is not None and self.question != Question():
                raise InputError("--study names a whole question, so it takes no further SQL.")
        elif wrong := [name for name in given if name in _OF_LAKES]:
            raise InputError(f"--{wrong[0]} is for the lake's tweets, and cannot go with --units.")
        elif not (self.treatment and self.outcome):
            raise InputError("With --units, name its columns with --treatment and --outcome.")
        elif self.directed and self.edges is None:
            raise InputError(
                "--directed describes the edges. Name them with --edges, or leave it out."
            )
        elif self.peer_treatment and self.edges is None:
            raise InputError("--peer-treatment is what neighbours pass on, so it needs --edges.")
