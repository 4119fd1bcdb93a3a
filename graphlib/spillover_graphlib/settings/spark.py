"""Settings of embedded Spark."""

from spillover_graphlib.settings.section import Section


class SparkSettings(Section):
    """Settings of embedded Spark."""
