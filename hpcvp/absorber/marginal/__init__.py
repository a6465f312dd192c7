"""The model in which the clouds, the continuum and the noise are not known, and the moves that sample it."""
