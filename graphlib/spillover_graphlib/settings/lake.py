"""How a lake is shared and looked after."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from spillover_graphlib.settings.section import Section


class LakeSettings(Section):
    """How a lake is shared and looked after."""

    wait_seconds: NonNegativeFloat = 0
    """How long a command waits for another writer to finish before it stops."""
    lease_seconds: PositiveFloat = 120
    """On S3, how long a writer may stay silent before its lock counts as abandoned."""
    keep: PositiveInt = 7
    """How many ingests, builds, and runs of each name `maintain` keeps readable."""
