"""How a lake is shared and looked after."""

from pydantic import NonNegativeFloat

from spillover_graphlib.settings.section import Section


class LakeSettings(Section):
    """How a lake is shared and looked after."""

    wait_seconds: NonNegativeFloat = 0
    """How long a command waits for another writer to finish before it stops."""
