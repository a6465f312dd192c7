"""The radial velocity of a star with one planet: a second target for the samplers."""
