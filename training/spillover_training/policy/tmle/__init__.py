"""Network TMLE."""
