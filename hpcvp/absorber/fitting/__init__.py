"""The best fit, and the checks that a model must pass."""
