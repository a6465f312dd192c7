"""Stages, pooling at the root, stopping and checkpoints."""
