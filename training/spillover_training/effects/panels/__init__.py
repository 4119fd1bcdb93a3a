"""Difference in differences, for tables that follow units over time."""
