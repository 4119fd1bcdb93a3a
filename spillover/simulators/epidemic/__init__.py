"""A simulated epidemic under quarantine, with the true value of each policy."""

from spillover.simulators.epidemic.tables import simulate_epidemic

__all__ = ["simulate_epidemic"]
