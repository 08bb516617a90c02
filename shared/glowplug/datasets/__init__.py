"""Reads ratings and catalogues from files."""
