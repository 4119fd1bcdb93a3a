"""Simulators that write their truth beside their data."""
