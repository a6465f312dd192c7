"""What a model is: atomic data, components, ties, regions and default limits. Nothing here is compiled."""
