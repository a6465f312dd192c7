"""The absorber: atomic data, components and ties, the χ² kernel, the best fit and component moves."""
