"""Causal effects, fair recommendations and network policies from raw tweet dumps.

Names are imported on first use, so that `import spillover` loads neither Spark nor torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import spillover_graphlib  # noqa: F401 - It prepares the thread pools before any is loaded.

if TYPE_CHECKING:
    from spillover.api import (
        bounds,
        build,
        effects,
        forget,
        ingest,
        maintain,
        open_lake,
        policy,
        recommend,
        report,
        run,
        simulate,
        status,
    )
    from spillover.graphs import to_data, to_hetero_data, write_graphml
    from spillover.results.effects import EffectsResult
    from spillover.results.regression_table import effects_table
    from spillover_graphlib.errors import InputError, OperationError, Unanswerable
    from spillover_graphlib.lake.result import Result
    from spillover_training.data.loader import neighbor_loader

__all__ = [
    "EffectsResult",
    "InputError",
    "OperationError",
    "Result",
    "Unanswerable",
    "bounds",
    "build",
    "effects",
    "effects_table",
    "forget",
    "ingest",
    "maintain",
    "neighbor_loader",
    "open_lake",
    "policy",
    "recommend",
    "report",
    "run",
    "simulate",
    "status",
    "to_data",
    "to_hetero_data",
    "write_graphml",
]

_HOMES = (
    "spillover_graphlib.errors",
    "spillover.api",
    "spillover.results.regression_table",
    "spillover.graphs",
    "spillover_training.data.loader",
)
"""Lightest first: the search stops at the first that has the name."""


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'spillover' has no attribute '{name}'")
    return next(getattr(home, name) for home in map(import_module, _HOMES) if hasattr(home, name))


def __dir__() -> list[str]:
    return __all__
