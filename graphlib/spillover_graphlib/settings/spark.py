"""Settings of the engine that runs ingest, build and forget."""

from pydantic import Field, PositiveInt

from spillover_graphlib.settings.section import Section


class SparkSettings(Section):
    """The engine. A cluster's session, or any that is already active, is used as it is."""

    remote: str | None = Field(default=None, pattern="^sc://")
    """The address of a Spark Connect server to run on, such as `sc://host:15002`. Unset, that in
    the variable `SPARK_REMOTE`, which is also the place for an address with a token."""
    always: bool = False
    """Start Apache Spark even for work that Sail could do in the command's own process."""
    cores: PositiveInt | None = None
    """Tasks that run at once on this machine. Unset, one for each core."""
    memory_gb: float | None = Field(default=None, ge=0.5)
    """The engine's memory. Work that may need more on Sail goes to Apache Spark, with this as the
    JVM's heap. Unset, Sail may use what is free, and the heap is 2 GB for each core, but at most a
    third of the machine's or the container's memory."""
    conf: dict[str, str | bool] = Field(default={})
    """Further properties of Apache Spark, which win over Spillover's own. With any, Sail is not
    used. Commit rows keep a copy, so give credentials through the environment."""
