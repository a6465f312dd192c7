"""Many absorbers: their table, their folder, and the combination of their results."""
