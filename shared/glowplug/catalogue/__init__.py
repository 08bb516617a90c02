"""Items as columns."""
