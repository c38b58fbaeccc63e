"""The Estimator and Generator protocols, and how their implementations are found."""

# Importing it notes simjury's source as it is now, so that a later edit under this process is seen.
from simjury.plugins import sources

__all__ = ["sources"]
