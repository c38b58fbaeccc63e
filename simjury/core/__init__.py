"""The shared types: variables, counts, distributions, worlds, estimands and results."""
