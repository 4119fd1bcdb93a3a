"""Settings of the recommender."""

from spillover_graphlib.settings.section import Section


class RecommendSettings(Section):
    """Settings of the recommender."""
