"""How hot loops are compiled."""
