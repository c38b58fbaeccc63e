"""Bounds where a full table is too large to search: from votes, and from pairs of ratings."""
