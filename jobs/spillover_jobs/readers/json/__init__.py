"""Dumps that are JSON, of any format."""
