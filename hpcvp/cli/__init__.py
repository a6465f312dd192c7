"""Thin commands over the public functions. Each imports what it needs when it runs."""
