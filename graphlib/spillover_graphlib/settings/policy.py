"""Settings of the policy study."""

from spillover_graphlib.settings.section import Section


class PolicySettings(Section):
    """Settings of the policy study."""
