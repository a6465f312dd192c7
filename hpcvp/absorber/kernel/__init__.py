"""The compiled likelihood: line shapes, optical depth, the instrument, χ² and its derivatives."""
