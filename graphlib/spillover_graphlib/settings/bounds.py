"""Settings of the bounds between items."""

from pydantic import Field, field_validator

from spillover_graphlib.settings.section import Section


class BoundsSettings(Section):
    """Settings of the bounds between items."""

    gamma: float = Field(default=2, ge=1)
    """Γ, the largest factor by which hidden causes may change the odds of choosing an item."""
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    """The confidence of the limits that add sampling error to the bounds."""
    outcome_range: tuple[float, float] | None = None
    """The lowest and highest possible outcome, as in `[1, 5]`. Unset, those in the data."""
    top_items: int = Field(default=10, ge=2, le=100)
    """`recommend` stores bounds for every pair among this many of the most used items."""
    top_groups: int = Field(default=20, ge=0)
    """It does so for everyone, and within this many of the most active groups."""

    @field_validator("outcome_range")
    @classmethod
    def _rising(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends is not None and ends[0] >= ends[1]:
            raise ValueError("needs the lowest outcome and then the highest, as in [1, 5]")
        return ends
