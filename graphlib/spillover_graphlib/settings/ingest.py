"""Settings of the ingest job."""

from spillover_graphlib.settings.section import Section


class IngestSettings(Section):
    """Settings of the ingest job."""
