"""Items as columns, and filters."""
