"""Settings of embedded Spark."""

from pydantic import Field, PositiveInt

from spillover_graphlib.settings.section import Section


class SparkSettings(Section):
    """Embedded Spark. A cluster's session, or any that is already active, is used as it is."""

    always: bool = False
    """Start Spark even for work that is sooner done in the command's own process."""
    cores: PositiveInt | None = None
    """Tasks that run at once. Unset, one for each core."""
    memory_gb: float | None = Field(default=None, ge=0.5)
    """The JVM's heap. Unset, 2 GB for each core, but at most a third of the machine's memory."""
    conf: dict[str, str | bool] = Field(default={})
    """Further Spark properties, which win over Spillover's own. Commit rows keep a copy, so give
    credentials through the environment."""
