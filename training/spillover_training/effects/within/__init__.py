"""The design that compares each author with themselves."""
