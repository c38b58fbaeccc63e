"""How well an estimator did: performance measures, and the parts of its error."""
