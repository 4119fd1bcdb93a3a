"""Dumps that are tables."""
