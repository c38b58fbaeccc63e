"""One engine for every latent class model: formula, design, starts and fits."""
