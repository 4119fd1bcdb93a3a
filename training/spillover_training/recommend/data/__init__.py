"""Users, items and their interactions, from a build or from own tables."""
