"""`auto`: anneal to find the basins, and then sample with the moves that the posterior turns out to need."""
