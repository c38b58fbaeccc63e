"""The Estimator and Generator protocols, and how their implementations are found."""
