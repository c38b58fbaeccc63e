"""Bundled data sets, usable by name; `catalogue.toml` gives their sources."""
