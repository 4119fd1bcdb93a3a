"""Scoring every user, and publishing the lists."""
