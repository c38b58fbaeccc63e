"""Bundled experiment configs, runnable by name."""
