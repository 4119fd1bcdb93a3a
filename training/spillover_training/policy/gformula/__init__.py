"""The sequential g-formula, for panels."""
