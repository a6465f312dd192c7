"""How time and ESS grow with components, pixels and ranks, measured by real runs on the machine at hand."""
