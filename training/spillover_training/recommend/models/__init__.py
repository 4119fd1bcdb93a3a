"""The recommenders. `registry.MODELS` names them all."""
