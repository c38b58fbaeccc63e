"""The Python function behind each command, and the results that they return."""
