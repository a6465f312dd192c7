"""Stored draws, summaries, plots and the report."""
