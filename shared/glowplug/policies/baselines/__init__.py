"""Simple policies to compare the others with."""
