"""How far hidden confounding could move the comparison of two items."""
