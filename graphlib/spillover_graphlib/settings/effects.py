"""Settings of the causal study."""

from spillover_graphlib.settings.section import Section


class EffectsSettings(Section):
    """Settings of the causal study."""
