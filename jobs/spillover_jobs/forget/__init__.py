"""Removing accounts from the ingest tables."""
