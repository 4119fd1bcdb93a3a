"""The comparisons that estimate an effect."""
