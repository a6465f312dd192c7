"""From a bare spectrum to a first model: which transitions to trust, over what range, with how many components."""
