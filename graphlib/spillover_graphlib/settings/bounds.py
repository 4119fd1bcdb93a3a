"""Settings of the bounds between items."""

from spillover_graphlib.settings.section import Section


class BoundsSettings(Section):
    """Settings of the bounds between items."""
