"""Scoring the sentiment of tweets."""
