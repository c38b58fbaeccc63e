"""Experiments: the config, the runner and the store."""
