"""The paper's three absorbers: its findings tested on their results, as a table and a figure."""
