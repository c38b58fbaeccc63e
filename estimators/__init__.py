"""The built-in estimators. Each is a plug-in that uses only simjury's public API."""
