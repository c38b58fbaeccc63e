"""The latent class model by EM, for any number of raters and classes, and what follows from it."""
