"""Users' files and DataFrames, read into counts."""
