"""How large a study must be, and what else would serve."""
